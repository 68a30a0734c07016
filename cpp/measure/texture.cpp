#include "measure/texture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "measure/texture_levels.hpp"
#include "regions/runs.hpp"

namespace superpix {
namespace {

PooledVector<TextureSums> sum_levels(TextureLevels full, LabelView labels,
                                     const int32_t* context_labels, int count) {
  std::vector<TextureLevels> levels;
  levels.push_back(std::move(full));
  while (levels.size() < kTextureScales) levels.push_back(levels.back().downsample());
  const auto get_row = [&](int scale, int y) -> TextureRow {
    const TextureLevels& level = levels[scale];
    return {level.rows(y), level.pitch, level.width, y + 1 < level.height};
  };
  const size_t capacity = labels.width + kVectorPadding;
  PooledVector<TextureSums> sums = make_vector<TextureSums>(count);
  const Buffer<TextureCode> all_codes(2 * labels.width + kTextureScales * kVectorPadding);
  TextureCode* codes[kTextureScales] = {all_codes.data()};
  for (int scale = 1; scale < kTextureScales; ++scale)
    codes[scale] = codes[scale - 1] + levels[scale - 1].width + kVectorPadding;
  const Buffer<FloatQuad> pairs(capacity);
  const Buffer<int32_t> starts(capacity);
  PooledVector<float> scratch(kTextureScales * 9 * capacity, 0);
  InterruptCounter interrupts;
  for (Offset y = 0; y < labels.height; ++y) {
    interrupts.add_work(labels.width);
    for (int scale = 0; scale < kTextureScales && y % (1 << scale) == 0; ++scale)
      kernel::encode_texture(get_row(scale, y >> scale), y >> scale, &scratch[scale * 9 * capacity],
                             codes[scale]);
    const int32_t* context_row = context_labels + y * labels.width;
    kernel::compare_pairs(get_row(0, y), context_row, y ? context_row - labels.width : nullptr,
                          pairs.data());
    kernel::sum_texture(labels.data + y * labels.width, labels.width, codes, pairs.data(),
                        starts.data(), sums.data());
  }
  return sums;
}

// A region without co-occurrence pairs gets the values of a constant region.
void write_measures(const TextureSums& region, double* out) {
  for (const TextureSums::Scale& sums : region.scales) {
    const double area = std::accumulate(sums.patterns, sums.patterns + kPatterns, 0.0);
    const double total = std::accumulate(sums.directions, sums.directions + kDirections, 0.0);
    const double mean = sums.magnitude / area;
    *out++ = mean;
    *out++ = std::sqrt(std::max(sums.squared_magnitude / area - mean * mean, 0.0));
    for (const double sum : sums.averaged) *out++ = sum / area;
    for (const double sum : sums.directions) *out++ = total > 0 ? sum / total : 1.0 / kDirections;
    for (int pattern = 0; pattern < kPatterns; ++pattern) *out++ = sums.patterns[pattern] / area;
  }
  *out++ = region.pairs ? region.contrast / region.pairs : 0;
  *out++ = region.pairs ? region.homogeneity / region.pairs : 1;
  *out++ = region.pairs;
}

// Returns the pixel of the resized axis that contains the center of source pixel `index`.
int64_t map_index(int64_t index, int source_size, int target_size) {
  return (2 * index + 1) * target_size / (2 * source_size);
}

struct ResizedLabels {
  PooledVector<int32_t> labels;
  std::vector<int32_t> substitutes;  // for a region lost in resizing, the one that covers it
};

ResizedLabels resize_labels(LabelView full, int count, int height, int width) {
  ResizedLabels resized = {PooledVector<int32_t>(size_t(height) * width),
                           std::vector<int32_t>(count, -1)};
  std::vector<int> columns(width);
  for (int x = 0; x < width; ++x) columns[x] = map_index(x, width, full.width);
  InterruptCounter interrupts;
  for (int y = 0; y < height; ++y) {
    interrupts.add_work(width);
    const int32_t* row = full.data + map_index(y, height, full.height) * full.width;
    for (int x = 0; x < width; ++x) resized.labels[size_t(y) * width + x] = row[columns[x]];
  }
  for_each_run({{height, width}, resized.labels.data()},
               [&](Run run) { resized.substitutes[run.label] = run.label; });
  if (std::count(resized.substitutes.begin(), resized.substitutes.end(), -1) == 0) return resized;
  for_each_run(full, [&](Run run) {
    if (resized.substitutes[run.label] >= 0) return;
    int32_t& covering_label = resized.labels[map_index(run.row, full.height, height) * width +
                                             map_index(run.begin, full.width, width)];
    if (covering_label < 0) covering_label = run.label;
    resized.substitutes[run.label] = covering_label;
  });
  return resized;
}

}  // namespace

std::vector<std::string> list_texture_measures() {
  std::vector<std::string> scale_names = {"gradient_mean", "gradient_std",  "coherence",
                                          "alignment",     "log_red_green", "log_yellow_blue"};
  for (int i = 0; i < kDirections; ++i)
    scale_names.push_back("gradient_dir" + std::to_string(45 * i));
  for (int i = 0; i < kPatterns; ++i) scale_names.push_back("lbp" + std::to_string(i));
  std::vector<std::string> names;
  for (int shift = 0; shift < kTextureScales; ++shift) {
    for (const std::string& name : scale_names)
      names.push_back(name + "_s" + std::to_string(1 << shift));
  }
  names.insert(names.end(), {"glcm_contrast", "glcm_homogeneity", "glcm_pairs"});
  return names;
}

void measure_texture(const ImageView& image, LabelView labels, int count, const ValueRange* ranges,
                     int height, int width, const int32_t* context_labels, double* out) {
  if (count == 0) return;
  TextureLevels levels(image, ranges, height, width);
  if (height == image.height && width == image.width) {
    for_each_element(
        sum_levels(std::move(levels), labels, context_labels ? context_labels : labels.data, count),
        [&](const TextureSums& region) {
          write_measures(region, std::exchange(out, out + kTextureMeasures));
        });
    return;
  }
  const ResizedLabels resized = resize_labels(labels, count, height, width);
  const auto sums = sum_levels(std::move(levels), {{height, width}, resized.labels.data()},
                               resized.labels.data(), count);
  for_each_index(count, [&](Offset region) {
    const Offset substitute = resized.substitutes[region];
    write_measures(sums[substitute < 0 ? region : substitute], out + region * kTextureMeasures);
  });
}

}  // namespace superpix
