#include "segment/tracking/warp.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

#include "regions/components.hpp"
#include "segment/cascade/tuning.hpp"

namespace superpix {
namespace {

constexpr float kMaxDataCost = 9;  // three standard deviations, squared
constexpr double kPatchesPerRegion = 4;
constexpr double kOversizeFactor = 6;  // times the mean area

// The squared Mahalanobis distance of a color from a region's mean.
class DataCostModel {
 public:
  DataCostModel(const Colors& colors, std::span<const RegionMoments> models) : colors_(colors) {
    constexpr float kMinVariance = 16;  // in squared color units
    const auto field_weights = colors.get_field_weights(Tuning{}.refine_chroma);
    for_each_element(models, [&](const RegionMoments& model) {
      Gaussian& gaussian = gaussians_.emplace_back(Gaussian{});
      for (int k = 0; k < kFields; ++k) {
        gaussian.mean[k] = model.mean[k];
        gaussian.weight[k] =
            field_weights[k] /
            (kMinVariance + model.variance[k] * field_weights[k] / colors.channel_weight());
      }
    });
  }

  float operator()(int32_t region, const int32_t* word) const {
    FloatQuad sum = {};
    for (int group = 0; group < colors_.group_count; ++group, word += colors_.group_stride) {
      const Gaussian& gaussian = gaussians_[size_t(region) * colors_.group_count + group];
      const FloatQuad offset =
          FloatQuad{float(extract_field(*word, 0)), float(extract_field(*word, 1)),
                    float(extract_field(*word, 2))} -
          gaussian.mean;
      sum += offset * offset * gaussian.weight;
    }
    return sum[0] + sum[1] + sum[2];
  }

 private:
  struct Gaussian {
    FloatQuad mean, weight;
  };
  const Colors& colors_;
  std::vector<Gaussian> gaussians_;
};

// A shift along one axis, split into coarse pixels and a remainder in fine pixels.
struct SplitShift {
  int integer, remainder;
  SplitShift(float shift, int bits)
      : integer(std::floor(shift + 0.5f)),
        remainder(std::floor((shift - integer) * (1 << bits) + 0.5f)) {}
};

// Splits each selected component in half along its longer axis.
void split_components(const Components& labeling, const std::vector<bool>& selected, int width,
                      int32_t* labels) {
  struct Box {
    int top = INT_MAX, bottom = 0, left = INT_MAX, right = 0;
  };
  std::vector<Box> boxes(selected.size());
  for_each_element(labeling.runs, [&](const Run& run) {
    Box& box = boxes[run.label];
    box = {std::min(box.top, run.row), run.row + 1, std::min(box.left, run.begin),
           std::max(box.right, run.end)};
  });
  for_each_element(labeling.runs, [&](const Run& run) {
    if (!selected[run.label]) return;
    const Box box = boxes[run.label];
    const bool tall = box.bottom - box.top > box.right - box.left;
    if (tall && run.row < (box.top + box.bottom) / 2) return;
    const int begin = tall ? run.begin : std::clamp((box.left + box.right) / 2, run.begin, run.end);
    std::fill_n(labels + Offset{run.row} * width + begin, run.end - begin,
                selected.size() + run.label);
  });
}

}  // namespace

LevelLabels::LevelLabels(const Colors& colors, const int32_t* source)
    : extent(colors),
      downsample_counts(colors.downsample_counts),
      labels(std::make_shared<Buffer<int32_t>>(colors.pixels())) {
  for_each_batch(colors.pixels(), [&](size_t begin, size_t end) {
    std::copy(source + begin, source + end, labels->data() + begin);
  });
}

void warp_labels(const FrameState& previous, const Colors& colors, std::span<const Shift> shifts,
                 std::span<const uint8_t> changed, int32_t* labels) {
  const int height = colors.height, width = colors.width, count = shifts.size();
  const DataCostModel compute_data_cost(colors, previous.models);
  const LabelView coarse = previous.coarse.view(), fine = previous.fine.view();
  const DownsampleCounts level_difference =
      previous.coarse.downsample_counts - previous.fine.downsample_counts;
  std::vector<std::pair<SplitShift, SplitShift>> moves;
  for (const Shift shift : shifts)
    moves.emplace_back(SplitShift(shift.y, level_difference.rows),
                       SplitShift(shift.x, level_difference.columns));
  const auto to_fine_index = [](int index, int bits, int remainder, int length) {
    return std::clamp(((2 * index + 1) << bits >> 1) - remainder, 0, length - 1);
  };

  PooledVector<float> data_costs = make_vector<float>(colors.pixels(), INFINITY);
  InterruptCounter interrupts;
  fill_array(labels, colors.pixels(), -1);
  for (int y = 0; y < height; ++y) {
    interrupts.add_work(Offset{width} * colors.group_count);
    for (int x = 0; x < width; ++x) {
      int32_t label = coarse.data[Offset{y} * width + x];
      if (label < 0) continue;
      const auto [dy, dx] = moves[label];
      const int target_y = y + dy.integer, target_x = x + dx.integer;
      if (target_y < 0 || target_y >= height || target_x < 0 || target_x >= width) continue;
      if (dy.remainder || dx.remainder) {
        const int32_t fine_label =
            fine.data[Offset{to_fine_index(y, level_difference.rows, dy.remainder, fine.height)} *
                          fine.width +
                      to_fine_index(x, level_difference.columns, dx.remainder, fine.width)];
        label = fine_label < 0 ? label : fine_label;
      }
      const Offset target = Offset{target_y} * width + target_x;
      // Add 1 to the cost of changed regions, so that static regions win ties on a uniform
      // background.
      const float data_cost =
          compute_data_cost(label, colors.row(target_y) + target_x) + changed[label];
      if (data_cost < data_costs[target]) data_costs[target] = data_cost, labels[target] = label;
    }
  }

  const int side = std::max<int>(1, std::sqrt(colors.valid_pixels / (kPatchesPerRegion * count)));
  for (int y = 0; y < height; ++y) {
    interrupts.add_work(Offset{width} * colors.group_count);
    for (int x = 0; x < width; ++x) {
      const Offset index = Offset{y} * width + x;
      int32_t& label = labels[index];
      if (colors.row(y)[x] < 0) {
        label = -1;
        continue;
      }
      const bool is_outlier = label >= 0 && data_costs[index] > kMaxDataCost && changed[label];
      if (is_outlier || label < 0) label = count + y / side % 2 * 2 + x / side % 2;
    }
  }
}

std::vector<int32_t> label_components(Extent extent, int old_count, int target_count,
                                      int32_t* labels) {
  std::vector<int32_t> origins(old_count);  // indexed by the current labels
  std::iota(origins.begin(), origins.end(), 0);
  for (bool first = true;; first = false) {
    const Components labeling = find_components({extent, labels});
    const std::vector<Component>& components = labeling.components;
    const std::vector<int32_t> largest = find_largest_components(components, origins.size());
    std::vector<int32_t> new_origins(components.size(), -1);
    int64_t area = 0;
    for_each_element(components, [&](const Component& component) { area += component.area; });
    for (size_t label = 0; label < origins.size(); ++label) {
      if (largest[label] >= 0) new_origins[largest[label]] = origins[label];
    }
    origins = std::move(new_origins);
    for_each_element(labeling.runs, [&](const Run& run) {
      std::fill_n(labels + Offset{run.row} * extent.width + run.begin, run.end - run.begin,
                  run.label);
    });

    // Oversized regions are also split. Merging decides whether the split is kept.
    const double max_area = first ? kOversizeFactor * area / target_count : INFINITY;
    const int missing = target_count - int(components.size());
    std::vector<int32_t> order(components.size());
    std::iota(order.begin(), order.end(), 0);
    if (missing > 0) {
      run_with_comparator(order.size(), std::greater(), [&](auto greater) {
        std::ranges::stable_sort(order, greater, [&](int i) { return components[i].area; });
      });
    }
    std::vector<bool> selected(components.size());
    for (int rank = 0; rank < int(order.size()); ++rank) {
      const int size = components[order[rank]].area;
      selected[order[rank]] = size > 1 && (rank < missing || size > max_area);
    }
    if (std::ranges::count(selected, true) == 0) return origins;
    split_components(labeling, selected, extent.width, labels);
  }
}

}  // namespace superpix
