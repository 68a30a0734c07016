#include "segment/tracking/motion.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include "segment/tracking/motion.kernel.hpp"
#include "support/fast_math.hpp"

namespace superpix {
namespace {

constexpr int kEdgeShift = kFieldBits - 6;  // probability 1 equals a strong color difference
constexpr int kMaxShift = PaddedFrame::kMargin - kShifts;

// The matching costs of a square of shifts centered on `middle`.
struct Costs {
  Costs(const PaddedFrame& before, const PaddedFrame& after, std::span<const int32_t> pixels,
        IntegerShift middle)
      : first{middle.x - kShifts / 2, middle.y - kShifts / 2} {
    const Patch patch = {.frame = before.origin(),
                         .pitch = before.pitch,
                         .group_stride = before.group_stride,
                         .group_count = before.group_count,
                         .size = int(pixels.size()),
                         .pixels = pixels.data()};
    kernel::compare_patch(patch, after.origin() + first.y * after.pitch + first.x, sums);
  }

  bool contains_interior(IntegerShift step) const {
    return first.x < step.x && step.x < first.x + kShifts - 1 && first.y < step.y &&
           step.y < first.y + kShifts - 1;
  }

  IntegerShift first;
  int32_t sums[kShifts * kShifts + kVectorPadding];
};

struct Match {
  Shift shift = {0, 0};
  int32_t cost = INT32_MAX;
};

// Returns the subpixel offset of the minimum, from a V-shaped fit to three costs. A perfect match
// gives 0.
float interpolate_minimum(int32_t before, int32_t min_cost, int32_t after) {
  const float slope = std::max(before, after) - min_cost;
  if (slope <= 0) return 0;
  const float limit = std::min(min_cost / slope, 0.5f);
  return std::clamp((before - after) / (2 * slope), -limit, limit);
}

// Adds `motion_penalty` per pixel of distance from `expected`.
Match find_best_match(const Costs& costs, Shift expected, float motion_penalty) {
  // Pack the cost above the shift index, so that the minimum is found without a branch.
  constexpr int kIndexBits = 6, kMaxCost = INT32_MAX >> kIndexBits;
  static_assert(kShifts * kShifts == 1 << kIndexBits);
  int32_t x_penalties[kShifts], key = INT32_MAX;
  for (int x = 0; x < kShifts; ++x)
    x_penalties[x] = motion_penalty * std::abs(costs.first.x + x - expected.x);
  for (int y = 0; y < kShifts; ++y) {
    const int32_t y_penalty = motion_penalty * std::abs(costs.first.y + y - expected.y);
    for (int x = 0, i = y * kShifts; x < kShifts; ++x, ++i)
      key = std::min(
          key, std::min(costs.sums[i] + x_penalties[x] + y_penalty, kMaxCost) << kIndexBits | i);
  }
  const int best = key % (1 << kIndexBits), min_cost = key >> kIndexBits;
  const auto refine_shift = [&](int index, int stride) {
    const int32_t* sum = costs.sums + best;
    return index + (0 < index && index < kShifts - 1
                        ? interpolate_minimum(sum[-stride], *sum, sum[stride])
                        : 0);
  };
  return {{costs.first.x + refine_shift(best % kShifts, 1),
           costs.first.y + refine_shift(best / kShifts, kShifts)},
          min_cost};
}

// Evenly spaced pixels of each region, as offsets into a PaddedFrame.
class Samples {
 public:
  Samples(LabelView labels, size_t count, Offset pitch)
      : sizes_(count, 0), pixels_(count * kMaxPixelsPerRegion) {
    std::vector<int32_t> areas(count, 0), credits(count, 0);
    for_each_index(labels.pixels(), [&](Offset i) {
      if (labels.data[i] >= 0) ++areas[labels.data[i]];
    });
    InterruptCounter interrupts;
    for (int y = 0; y < labels.height; ++y) {
      interrupts.add_work(labels.width);
      for (int x = 0; x < labels.width; ++x) {
        const int32_t label = labels.data[Offset{y} * labels.width + x];
        if (label < 0 || (credits[label] += kMaxPixelsPerRegion) < areas[label]) continue;
        credits[label] = std::min(credits[label] - areas[label], areas[label]);
        pixels_[size_t(label) * kMaxPixelsPerRegion + sizes_[label]++] = y * pitch + x;
      }
    }
  }

  std::span<const int32_t> get_pixels(size_t region) const {
    return {&pixels_[region * kMaxPixelsPerRegion], sizes_[region]};
  }

 private:
  static constexpr int kMaxPixelsPerRegion = Patch::kMaxPixels;
  std::vector<size_t> sizes_;
  Buffer<int32_t> pixels_;
};

// Returns the best shift for a sample of regions that covers the frame.
Shift estimate_global_shift(const PaddedFrame& before, const PaddedFrame& after,
                            const Samples& samples, size_t count) {
  constexpr size_t kRegions = 16;
  Match best;
  for (const int y : {0, -kShifts, kShifts}) {
    for (const int x : {0, -kShifts, kShifts}) {
      Costs total(before, after, {}, {x, y});
      for (size_t i = 0; i < std::min(kRegions, count); ++i) {
        const size_t region = count <= kRegions ? i : sample_golden_ratio(i, count);
        const Costs region_costs(before, after, samples.get_pixels(region), {x, y});
        for (int shift = 0; shift < kShifts * kShifts; ++shift)
          total.sums[shift] += region_costs.sums[shift];
      }
      const Match match = find_best_match(total, {0, 0}, kRegions);
      if (match.cost < best.cost) best = match;
    }
  }
  return best.shift;
}

}  // namespace

IntegerShift round_shift(Shift shift) {
  const auto round_to_pixel = [](float value) {
    return std::clamp<int>(std::floor(value + 0.5f), -kMaxShift, kMaxShift);
  };
  return {round_to_pixel(shift.x), round_to_pixel(shift.y)};
}

PaddedFrame::PaddedFrame(Level level)
    : pitch(level.colors.width + 2 * kMargin),
      group_stride(pitch * (level.colors.height + 2 * kMargin)),
      group_count(level.colors.group_count),
      unit(level.colors.unit * (1 << kByteShift)),
      pixels_(group_count * group_stride + kVectorPadding) {
  const Colors& colors = level.colors;
  uint32_t* out = pixels_.data();
  InterruptCounter interrupts;
  for (int group = 0; group < group_count; ++group) {
    for (int y = -kMargin; y < colors.height + kMargin; ++y, out += pitch) {
      interrupts.add_work(pitch);
      const int inside = std::clamp(y, 0, colors.height - 1);
      const int32_t* row = colors.row(inside, group);
      uint32_t* end = std::transform(row, row + colors.width, out + kMargin, [](int32_t word) {
        const auto pack_byte = [word](int k) {
          return extract_field(word, k) >> kByteShift << 8 * k;
        };
        return pack_byte(0) | pack_byte(1) | pack_byte(2);
      });
      for (int x = 0; level.edge_map && group == 0 && x < colors.width; ++x)
        out[kMargin + x] |= extract_field(level.edge_map->row(inside)[x], 0) >> kEdgeShift
                                                                                    << 8 * kFields;
      std::fill_n(out, kMargin, out[kMargin]);
      std::fill_n(end, kMargin, end[-1]);
    }
  }
  std::fill_n(out, kVectorPadding, 0);
}

void PaddedFrame::map_field(int group, int field, const std::array<uint8_t, 256>& table) {
  const int shift = 8 * field;
  for_each_element(std::span(&pixels_[group * group_stride], group_stride), [&](uint32_t& bytes) {
    bytes = (bytes & ~(255u << shift)) | table[bytes >> shift & 255] << shift;
  });
}

std::vector<Shift> estimate_motion(const PaddedFrame& before, const PaddedFrame& after,
                                   LabelView labels, std::span<const Shift> previous) {
  const Samples samples(labels, previous.size(), before.pitch);
  const Shift global_shift = estimate_global_shift(before, after, samples, previous.size());
  constexpr float kMotionPenalty = 0.3;  // in color units, per sample and pixel of shift
  std::vector<Shift> shifts(previous.size());
  InterruptCounter interrupts;
  for (size_t region = 0; region < shifts.size(); ++region) {
    interrupts.add_work(Patch::kMaxPixels * before.group_count);
    const auto pixels = samples.get_pixels(region);
    const float motion_penalty = kMotionPenalty / before.unit * pixels.size();
    const Costs global_costs(before, after, pixels, round_shift(global_shift));
    Match best = find_best_match(global_costs, global_shift, motion_penalty);
    // A fast object's shift lies on or beyond the border of that search window.
    for (const IntegerShift step : {round_shift(best.shift), round_shift(previous[region])}) {
      if (global_costs.contains_interior(step)) continue;
      const Match other =
          find_best_match(Costs(before, after, pixels, step), global_shift, motion_penalty);
      if (other.cost < best.cost) best = other;
    }
    shifts[region] = best.shift;
  }
  return shifts;
}

}  // namespace superpix
