#include "segment/cascade/cascade.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "color/denoise.hpp"
#include "regions/connectivity.hpp"
#include "segment/cascade/merge.hpp"
#include "segment/cascade/refine.hpp"
#include "segment/region_growing/grower.hpp"
#include "support/parallel.hpp"

namespace superpix {
namespace {

// These minima cost little time. Thumbnails need them, because every pixel holds detail.
constexpr double kMinLevelPixels = 256, kMinExtraSeeds = 64;

constexpr int64_t kLargeImage = 1 << 22;  // pixels

// A coarser level takes a smaller fraction of the time, so it can keep more pixels per superpixel.
bool should_downsample(const Colors& colors, int count, const Tuning& tuning) {
  // The minimum pixels per superpixel at 1/2, 1/4, 1/8 and smaller scales, relative to
  // Tuning::min_superpixel_pixels.
  constexpr double kMinFraction[] = {3 / 7.0, 1, 18 / 7.0, 36 / 7.0};
  const double min_pixels =
      tuning.min_superpixel_pixels * kMinFraction[std::min(colors.level(), 3)] * count;
  const DownsampleCounts step = colors.choose_downsample_step();
  return colors.valid_pixels >> step.total() >= std::max(min_pixels, kMinLevelPixels);
}

// Splits a 2-D image into row blocks, and a volume into cubes.
std::vector<Block> split_into_blocks(const Colors& colors) {
  constexpr int kMinRowBlockRows = 48, kVolumeBlockSize = 32;
  const auto count_blocks = [](int length) { return std::max(1, length / kVolumeBlockSize); };
  const int row_block_count = std::max<int64_t>(
      1, std::min<int64_t>(colors.pixels() / kCachePixels, colors.height / kMinRowBlockRows));
  const Extent parts = colors.is_volume()
                           ? Extent{count_blocks(colors.height), count_blocks(colors.width),
                                    count_blocks(colors.depth)}
                           : Extent{row_block_count, 1};
  std::vector<Block> blocks;
  for (int64_t i = 0; i < parts.pixels(); ++i) {
    blocks.push_back(
        {.planes = split_evenly(colors.depth, parts.depth, i / parts.width / parts.height),
         .rows = split_evenly(colors.height, parts.height, i / parts.width % parts.height),
         .columns = split_evenly(colors.width, parts.width, i % parts.width)});
  }
  return blocks;
}

// Grows at least `count` regions and returns their number. A large image is grown in blocks, which
// fit the cache and run in parallel. Block borders lie between two rows of seeds, where regions
// would meet anyway, and merging treats them like any other boundary.
int grow_oversegmentation(Level level, int64_t count, const CascadeOptions& options,
                          int32_t* labels) {
  const Colors& colors = level.colors;
  GrowOptions grow_options;
  grow_options.compactness =
      options.tuning.grow_compactness * options.compactness / kFittedCompactness;
  grow_options.chroma_weight = options.tuning.grow_chroma;
  grow_options.air = true;
  grow_options.bucket_width = options.tuning.grow_buckets;
  grow_options.edge_distance = options.tuning.grow_edge_distance;

  const auto grow_block = [&](const Colors& part, const Colors* edge_map, int32_t* out) -> int {
    const int block_seed_count =
        (count * part.valid_pixels + colors.valid_pixels - 1) / colors.valid_pixels;
    std::vector<Seed> seeds = generate_seeds(part, block_seed_count, true);
    if (edge_map) move_seeds_off_edges(*edge_map, seeds);
    GrowOptions block_options = grow_options;
    block_options.edge_map = edge_map;
    grow_regions(part, seeds, block_options, out);
    return seeds.size();
  };
  const std::vector<Block> blocks = split_into_blocks(colors);
  if (blocks.size() == 1) return grow_block(colors, level.edge_map, labels);
  const auto get_block_row = [&](const Block& block, Offset row) {
    return labels + row * colors.width + block.columns.begin;
  };
  std::vector<int32_t> counts(blocks.size());
  run_parallel_tasks(blocks.size(), options.threads, [&] {
    return [&](int index) {
      const Block& block = blocks[index];
      const Colors part = colors.copy_block(block);
      const auto edge_map =
          level.edge_map ? std::optional(level.edge_map->copy_block(block)) : std::nullopt;
      const Buffer<int32_t> block_labels(part.pixels());
      counts[index] = grow_block(part, edge_map ? &*edge_map : nullptr, block_labels.data());
      block.for_each_row(colors, [&](Offset row, int image_row) {
        std::copy_n(&block_labels[row * part.width], part.width, get_block_row(block, image_row));
      });
    };
  });
  int32_t label_offset = counts[0];
  for (size_t index = 1; index < blocks.size(); label_offset += counts[index++]) {
    check_interrupt();
    const Block& block = blocks[index];
    block.for_each_row(colors, [&, label_offset](int, int image_row) {
      std::for_each_n(get_block_row(block, image_row), block.columns.size(),
                      [=](int32_t& label) { label += label < 0 ? 0 : label_offset; });
    });
  }
  return label_offset;
}

// Returns the number of regions to grow on the `coarsest` level.
int compute_seed_count(const Colors& full, const Colors& coarsest, int count,
                       const CascadeOptions& options) {
  const Tuning& tuning = options.tuning;
  // The merge time is proportional to the region count, so small superpixels are oversegmented
  // less. Growing on a large level uses the same time budget, which keeps the total time continuous
  // where the number of levels changes.
  const double budget = std::sqrt(double(full.valid_pixels) / count) * tuning.seeds_per_side;
  const double growth_cost = coarsest.valid_pixels / (tuning.grown_pixels * count);
  const double max_ratio = std::clamp<double>(
      std::max(budget - growth_cost, 1 + kMinExtraSeeds / count), 1, tuning.seed_ratio);
  // Merged regions are less regular than hexagons, so a high compactness oversegments less.
  const double ratio = 1 + (max_ratio - 1) / std::max(1.f, options.spatial_factor());
  return std::max<int>(count,
                       std::min(ratio * count, coarsest.valid_pixels / double{tuning.seed_pixels}));
}

// Blurs a noisy volume, because its smoothness weight is too low to keep the boundaries regular.
// Sigma is limited to a fraction of a supervoxel's side. Returns nullopt if no blur is needed.
std::optional<Colors> denoise_volume(const Colors& colors, int count,
                                     const CascadeOptions& options) {
  constexpr float kCleanRoughness = 0.1f, kMinSigma = 0.4f, kMaxSigmaFraction = 0.25f, kMaxGain = 4;
  if (!options.tuning.blur) return std::nullopt;
  const float noise_sigma =
                  options.tuning.blur *
                  std::sqrt(std::max(measure_noise(colors).roughness - kCleanRoughness, 0.f)),
              side = std::sqrt(colors.compute_cross_section(double(colors.valid_pixels) / count) *
                               colors.aspect),
              sigma = std::min(noise_sigma, kMaxSigmaFraction * side / colors.min_spacing());
  if (sigma < kMinSigma) return std::nullopt;
  Colors denoised = blur_colors(colors, sigma, options.threads);
  // The normalization included the noise, so restore the contrast that the blur removed.
  denoised.unit *=
      std::clamp(options.tuning.min_contrast / std::max(measure_noise(denoised).contrast, 1e-3f),
                 1.f, kMaxGain);
  return denoised;
}

}  // namespace

Pyramid build_pyramid(const Colors& colors, int count, const CascadeOptions& options) {
  Pyramid pyramid(options.full_level(colors));
  while (should_downsample(pyramid.top().colors, count, options.tuning))
    pyramid.push(options.threads);
  return pyramid;
}

// Growing and merging use sharpened colors. Otherwise each blurred edge would get thin regions.
int grow_and_merge(const Pyramid& pyramid, int count, const CascadeOptions& options,
                   int32_t* labels) {
  const Level level = pyramid.top();
  const int seeds = compute_seed_count(pyramid.at(0).colors, level.colors, count, options);
  const Colors sharp = level.colors.sharpen(options.tuning.sharpening, options.threads);
  const Level sharpened = {sharp, level.edge_map};
  Merger merger(sharpened, pyramid.finer(), labels,
                grow_oversegmentation(sharpened, seeds, options, labels), options);
  merger.merge_to(count);
  merger.relabel(labels, labels);
  return merger.count();
}

void refine_coarse_to_fine(Pyramid& pyramid, Buffer<int32_t> top_labels, int count,
                           const CascadeOptions& options, const RefinementHooks& hooks,
                           int32_t* labels) {
  const Tuning& tuning = options.tuning;
  const Colors& full = pyramid.at(0).colors;
  const int coarsest = pyramid.height();
  RegionSums sums = hooks.measure(pyramid.top().colors, coarsest ? top_labels.data() : labels);
  Buffer<int32_t> coarse;
  for (int level = coarsest; level >= 0; --level) {
    const Colors& current = pyramid.top().colors;
    Buffer<int32_t> level_labels =
        level == coarsest ? std::move(top_labels) : Buffer<int32_t>(level ? current.pixels() : 0);
    int32_t* out = level ? level_labels.data() : labels;
    const bool large = current.valid_pixels >= tuning.one_sweep_pixels * count;
    const float sweeps = level ? tuning.coarse_sweeps : tuning.sweeps;
    refine_boundaries(pyramid.top(), large ? std::min(sweeps, 1.f) : sweeps, sums, options,
                      coarse.data(), out);
    if (hooks.on_refined) hooks.on_refined(current, out);
    if (0 < level && level < coarsest && current.valid_pixels < tuning.remeasure_pixels * count)
      sums = hooks.measure(current, out);
    coarse = std::move(level_labels);
    if (level) pyramid.pop();  // the next level's labels can reuse the memory
    // Memory peaks at full resolution, and the cached blocks would add a third to that peak.
    if (level == 1 && full.pixels() > kLargeImage) shrink_workspace(3 * full.pixels());
  }
}

void run_cascade(const Colors& colors, int count, const CascadeOptions& options, int32_t* labels) {
  if (count == 0) {
    std::fill_n(labels, colors.pixels(), -1);
    return;
  }
  std::optional<Colors> denoised = denoise_volume(colors, count, options);
  Pyramid pyramid = build_pyramid(denoised ? *denoised : colors, count, options);
  const bool has_levels = pyramid.height() > 0;
  Buffer<int32_t> top_labels(has_levels ? pyramid.top().colors.pixels() : 0);
  const int region_count =
      grow_and_merge(pyramid, count, options, has_levels ? top_labels.data() : labels);
  const auto measure = [&](const Colors& level, const int32_t* level_labels) {
    return RegionSums(level, level_labels, region_count, options.threads);
  };
  refine_coarse_to_fine(pyramid, std::move(top_labels), count, options,
                        {.measure = std::cref(measure), .on_refined = {}}, labels);
  denoised.reset();
  if (has_levels) enforce_connectivity(colors, region_count, labels);
}

}  // namespace superpix
