#include "segment/cascade/refine.hpp"

#include <algorithm>
#include <cmath>

#include "color/pyramid.kernel.hpp"
#include "segment/cascade/refine.kernel.hpp"
#include "support/parallel.hpp"

namespace superpix {
namespace {

// The smoothness weight is scaled by a linear function that is 1 at kFittedCompactness.
constexpr float kMinSmoothnessFactor = 0.25f, kSmoothnessPerCompactness = 0.075f;

// Uses multiplication, because std::pow may round differently on other platforms.
float raise_to_power(float base, int exponent) {
  return exponent ? base * raise_to_power(base, exponent - 1) : 1;
}

// PositionScale maps a superpixel's side to about kSide << kPositionShift along each axis.
constexpr float kSide = 256;
PositionScale compute_position_scale(const Colors& colors, int count) {
  const float side = std::sqrt(
                  float(colors.compute_cross_section(float(colors.valid_pixels) / count))),
              stretch = std::sqrt(colors.aspect);
  const auto quantize = [&](float factor) {
    return uint32_t(std::max(factor * (kSide * (1 << kPositionShift)) / side + 0.5f, 1.f));
  };
  return {.x_scale = quantize(1 / stretch),
          .y_scale = quantize(stretch),
          .z_scale = quantize(colors.thickness / stretch)};
}

// Returns the quantized position of a centroid coordinate after `shift` upsampling steps.
int16_t quantize_position(float coordinate, int shift, uint32_t factor) {
  return int64_t(((coordinate + 0.5) * (1 << shift) - 0.5) * factor) >> kPositionShift;
}

// The scales are relative to that of the field with `max_weight` in a region of zero variance.
Buffer<RegionModel> make_models(const Colors& colors, const RegionSums& sums, const Tuning& tuning,
                                float max_weight, PositionScale scale) {
  const size_t size = size_t(sums.count()) * colors.group_count;
  const Buffer<RegionMoments> moments(size);
  sums.compute_moments(moments.data());
  Buffer<RegionModel> models(size);
  const auto field_weights = colors.get_field_weights(tuning.refine_chroma);
  const float tolerance = 1 / (tuning.refine_variance * colors.channel_weight());
  const DownsampleCounts level_difference = sums.downsample_counts() - colors.downsample_counts;
  for_each_index(size, [&](size_t i) {
    const RegionMoments& region = moments[i];
    int16_t means[kFields], scales[kFields];
    for (int k = 0; k < kFields; ++k) {
      means[k] = region.mean[k] * kMeanScale + 0.5f;
      scales[k] = 1 + (INT16_MAX - 1) *
                          std::sqrt(field_weights[k] /
                                    (max_weight + region.variance[k] *
                                                      (field_weights[k] * tolerance * max_weight)));
    }
    models[i] = {.outer_means = {means[0], means[2]},
                 .outer_scales = {scales[0], scales[2]},
                 .middle_mean = means[1],
                 .middle_scale = scales[1],
                 .x = quantize_position(region.x, level_difference.columns, scale.x_scale),
                 .y = quantize_position(region.y, level_difference.rows, scale.y_scale)};
  });
  return models;
}

// The weight of each neighbor is proportional to the size of the face between the two pixels.
SmoothnessWeights compute_smoothness_weights(const Colors& colors, float smoothness,
                                             float corner_fraction) {
  if (!colors.is_volume()) {
    return {
        .sides = {smoothness * std::sqrt(colors.aspect), smoothness / std::sqrt(colors.aspect), 0},
        .corners = {smoothness * corner_fraction, 0, 0}};
  }
  const float finest_spacing = colors.min_spacing();
  const float x = finest_spacing, y = finest_spacing / colors.aspect,
              z = finest_spacing / colors.thickness;
  const float xy = corner_fraction * std::min(x, y), xz = corner_fraction * std::min(x, z),
              yz = corner_fraction * std::min(y, z);
  // Normalize the total weight to that of a cubic voxel.
  const float unit = smoothness * (3 + 6 * corner_fraction) / (x + y + z + 2 * (xy + xz + yz));
  return {.sides = {unit * x, unit * y, unit * z}, .corners = {unit * xy, unit * xz, unit * yz}};
}

// Assigns the row blocks of a level to phases. Blocks of one phase are never adjacent, so they can
// run in parallel.
class RowBlockSchedule {
 public:
  explicit RowBlockSchedule(Extent extent)
      : extent_(extent),
        planes_(std::min(kMinSide, extent.depth)),
        rows_(std::min(std::max(kCachePixels / planes_ / extent.width / 2 * 2, kMinSide),
                       extent.height)) {}

  int phase_count() const { return extent_.is_volume() ? 4 : 2; }
  Extent get_max_extent() const { return {rows_, extent_.width, planes_}; }
  int get_phase(int z, int y) const { return z / planes_ % 2 * 2 + y / rows_ % 2; }

  std::vector<Block> list_blocks(int phase) const {
    std::vector<Block> blocks;
    for (int z = phase / 2 * planes_; z < extent_.depth; z += 2 * planes_) {
      for (int y = phase % 2 * rows_; y < extent_.height; y += 2 * rows_) {
        blocks.push_back({.planes = {z, std::min(z + planes_, extent_.depth)},
                          .rows = {y, std::min(y + rows_, extent_.height)},
                          .columns = {0, extent_.width}});
      }
    }
    return blocks;
  }

 private:
  static constexpr int kMinSide = 16;
  Extent extent_;
  int planes_, rows_;
};

}  // namespace

void refine_boundaries(Level level, float sweeps, const RegionSums& sums,
                       const CascadeOptions& options, const int32_t* coarse, int32_t* labels) {
  const Colors& colors = level.colors;
  const Tuning& tuning = options.tuning;
  const auto field_weights = colors.get_field_weights(tuning.refine_chroma);
  const float max_weight = std::ranges::max(field_weights);
  const auto compute_difference_scale = [&](int k) {
    return int32_t(INT16_MAX * std::sqrt(field_weights[k] / max_weight));
  };
  // Choosing candidate labels by contrast keeps boundaries on sharp edges. It is skipped for small
  // superpixels, where nearly every pixel would need the extra work.
  const int64_t full_size = colors.valid_pixels << colors.downsample_counts.total();
  const PositionScale scale = compute_position_scale(colors, sums.count());
  const Buffer<RegionModel> models = make_models(colors, sums, tuning, max_weight, scale);
  PooledVector<int32_t> planes(colors.is_volume() ? sums.count() : 0);
  for_each_index(planes.size(), [&](size_t i) {
    planes[i] = quantize_position(
        sums.plane(i), (sums.downsample_counts() - colors.downsample_counts).planes, scale.z_scale);
  });
  const float smoothness_factor =
      kMinSmoothnessFactor + kSmoothnessPerCompactness * options.compactness;
  const float smoothness = tuning.smoothness *
                           raise_to_power(tuning.smoothness_growth, colors.level()) *
                           smoothness_factor;
  constexpr float kBitsPerOctave = 1 << 23;  // in the bit pattern of a float
  const Refinement refinement = {
      .models = models.data(),
      .planes = planes.data(),
      .position_scale = scale,
      .color_weight = max_weight / (kMeanScale * kMeanScale),
      // The factor is 2 because a scale is the square root of a precision.
      .log_precision_weight = 2 * tuning.refine_log * colors.channel_weight() / kBitsPerOctave,
      .distance_weight = tuning.refine_spatial * options.spatial_factor() / (kSide * kSide),
      .step_scales = {compute_difference_scale(0), compute_difference_scale(1),
                      compute_difference_scale(2)},
      .contrasts = full_size >= tuning.contrast_pixels * sums.count(),
      .smoothness_weights =
          compute_smoothness_weights(colors, smoothness, tuning.diagonal_smoothness),
      .min_gain = coarse ? 0 : tuning.min_move_gain,
      .edge_floor = tuning.edge_floor * kFieldMax,
      .ridge_weight = tuning.ridge_weight * raise_to_power(tuning.ridge_growth, colors.level()),
      .passes = int(sweeps * (colors.is_volume() ? 8 : 4))};

  const int width = colors.width, pitch = colors.pitch, words_per_row = (pitch + 63) / 64;
  const RowBlockSchedule schedule(colors);
  // The copy of a row block has a border of one row, and in a volume also of one plane.
  const int outer_planes = colors.is_volume(), plane_rows = schedule.get_max_extent().height + 2;
  const size_t all_rows = size_t(schedule.get_max_extent().depth + 2 * outer_planes) * plane_rows,
               first_row = outer_planes * plane_rows + 1;
  const DownsampleCounts step = colors.choose_downsample_step();
  const Extent coarse_extent = step.downsample_extent(colors);

  for (int phase = 0; phase < schedule.phase_count(); ++phase) {
    const auto fetch_row = [&](int z, int y, int32_t* out) {
      out[-1] = out[width] = -1;
      const int row = z * colors.height + y;
      if (y < 0 || y == colors.height || z < 0 || z == colors.depth) {
        std::fill_n(out, width, -1);
      } else if (coarse && schedule.get_phase(z, y) >= phase) {
        const Offset coarse_row = (z >> step.planes) * coarse_extent.height + (y >> step.rows);
        kernel::upsample_label_row(coarse + coarse_row * coarse_extent.width, step, colors.row(row),
                                   width, out);
      } else {
        std::copy_n(labels + Offset{row} * width, width, out);
      }
    };
    const std::vector<Block> blocks = schedule.list_blocks(phase);
    run_parallel_tasks(blocks.size(), limit_thread_count(options.threads, colors.pixels()), [&] {
      return [&, copy = Buffer<int32_t>(all_rows * pitch + 2 * kVectorPadding),
              bits = Buffer<uint64_t>(2 * all_rows * words_per_row)](int task) {
        const auto [planes, rows, columns] = blocks[task];
        const int start = planes.begin * colors.height + rows.begin;
        RowBlock row_block = {.colors = colors,
                              .edge_map = level.edge_map ? level.edge_map->row(start) : nullptr,
                              .labels = &copy[kVectorPadding + first_row * pitch + 1],
                              .boundary = bits.data(),
                              .moved = &bits[(all_rows + first_row) * words_per_row],
                              .first_plane = planes.begin,
                              .planes = planes.size(),
                              .top = rows.begin,
                              .rows = rows.size(),
                              .plane_rows = plane_rows,
                              .words_per_row = words_per_row};
        row_block.colors.words = colors.row(start);
        std::fill_n(&bits[all_rows * words_per_row], all_rows * words_per_row, 0);
        const auto get_block_row = [&](int z, int y) {
          return row_block.labels +
                 (Offset{z - row_block.first_plane} * plane_rows + y - row_block.top) * pitch;
        };
        for (int z = planes.begin - outer_planes; z < planes.end + outer_planes; ++z) {
          for (int y = rows.begin - 1; y <= rows.end; ++y) fetch_row(z, y, get_block_row(z, y));
        }
        kernel::refine_row_block(row_block, refinement);
        for (Offset z = planes.begin; z < planes.end; ++z) {
          for (int y = rows.begin; y < rows.end; ++y)
            std::copy_n(get_block_row(z, y), width, labels + (z * colors.height + y) * width);
        }
      };
    });
  }
}

}  // namespace superpix
