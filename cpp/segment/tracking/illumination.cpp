#include "segment/tracking/illumination.hpp"

#include <algorithm>
#include <cmath>

namespace superpix {
namespace {

constexpr double kMinVariance = 2;  // in squared color units; a frame below it is blank

}  // namespace

FrameComparison::FrameComparison(const PaddedFrame& before, const PaddedFrame& after,
                                 LabelView labels, std::span<const Shift> shifts)
    : unit_(before.unit) {
  constexpr int kSamplesPerRegion = 8;
  const int stride =
      std::max<int>(1, std::sqrt(labels.pixels() / (kSamplesPerRegion * shifts.size())));
  struct Sums {
    Offset offset;
    int64_t size, before[kFields], after[kFields];
  };
  for (int group = 0; group < before.group_count; ++group) {
    check_interrupt();
    std::vector<Sums> regions;
    for_each_element(shifts, [&](const Shift shift) {
      const auto [dx, dy] = round_shift(shift);
      regions.push_back({.offset = dy * after.pitch + dx, .size = 0, .before = {}, .after = {}});
    });
    InterruptCounter interrupts;
    for (Offset y = 0; y < labels.height; y += stride) {
      interrupts.add_work(labels.width);
      for (int x = 0; x < labels.width; x += stride) {
        const int32_t label = labels.data[y * labels.width + x];
        if (label < 0) continue;
        Sums& region = regions[label];
        const Offset index = group * before.group_stride + y * before.pitch + x;
        ++region.size;
        for (int k = 0; k < kFields; ++k) {
          region.before[k] += before.origin()[index] >> 8 * k & 255;
          region.after[k] += after.origin()[index + region.offset] >> 8 * k & 255;
        }
      }
    }
    for (int k = 0; k < kFields; ++k) {
      double size = 1e-9, a = 0, b = 0, aa = 0, bb = 0, ab = 0;
      for (const Sums& region : regions) {
        const double sum_before = region.before[k], sum_after = region.after[k],
                     inverse_size = 1.0 / std::max<int64_t>(region.size, 1);
        size += region.size, a += sum_before, b += sum_after;
        aa += sum_before * sum_before * inverse_size, bb += sum_after * sum_after * inverse_size,
            ab += sum_before * sum_after * inverse_size;
      }
      a /= size, b /= size;
      fields_.push_back({a, b, aa / size - a * a, bb / size - b * b, ab / size - a * b});
    }
  }
}

float FrameComparison::compute_unexplained_variance() const {
  double residual = 0, total = kMinVariance / (unit_ * unit_);
  for (const Field& field : fields_) {
    const double covariance = std::max(field.covariance, 0.0);
    residual +=
        field.variance_after - covariance * covariance / std::max(field.variance_before, 1e-6);
    total += field.variance_after;
  }
  return residual / total;
}

void FrameComparison::compensate_illumination(PaddedFrame& frame,
                                              std::span<RegionMoments> models) const {
  constexpr double kByteSteps = 1 << PaddedFrame::kByteShift;
  const size_t group_count = fields_.size() / kFields;
  for (size_t i = 0; i < fields_.size(); ++i) {
    const auto [source_mean, target_mean, before, after, covariance] = fields_[i];
    const double variance_floor = kMinVariance / (unit_ * unit_),
                 gain = std::sqrt((after + variance_floor) / (before + variance_floor));
    const double uncompensated_error = (target_mean - source_mean) * (target_mean - source_mean) +
                                       after - 2 * covariance + before,
                 compensated_error = after - 2 * gain * covariance + gain * gain * before;
    if (uncompensated_error < 1.5 * compensated_error + 0.25) continue;
    std::array<uint8_t, 256> table;
    for (int byte = 0; byte < 256; ++byte)
      table[byte] = std::clamp(target_mean + (byte - source_mean) * gain + 0.5, 0.0, 255.0);
    frame.map_field(i / kFields, i % kFields, table);
    for (size_t model = i / kFields; model < models.size(); model += group_count) {
      float &mean = models[model].mean[i % kFields],
            &variance = models[model].variance[i % kFields];
      mean = std::clamp<double>(target_mean * kByteSteps + (mean - source_mean * kByteSteps) * gain,
                                0, kFieldMax);
      variance = std::min<double>(variance * gain * gain, kFieldMax * kFieldMax);
    }
  }
}

}  // namespace superpix
