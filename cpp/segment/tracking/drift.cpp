#include "segment/tracking/drift.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

namespace superpix {
namespace {

constexpr int kSampleSize = 512;
constexpr float kMaxSampleDetail = 64;  // so that the edges of one new object count little
constexpr float kMinContrast = 2, kMinDetail = 1;  // added before dividing
constexpr float kMaxAreaGrowth = 1.5, kMaxAreaShrinkage = 3, kMaxGain = 3, kMaxDetailRatio = 1.75;
constexpr int kMaxMismatchCount = 4;

bool matches_reference(FrameStatistics frame, FrameStatistics reference) {
  const double area_ratio = double(frame.valid_pixel_count) / reference.valid_pixel_count;
  if (area_ratio > kMaxAreaGrowth || area_ratio * kMaxAreaShrinkage < 1) return false;
  // A change of illumination scales the contrast and the detail by the same gain.
  const float gain = (frame.contrast + kMinContrast) / (reference.contrast + kMinContrast),
              detail_ratio = (frame.detail + kMinDetail) / (reference.detail + kMinDetail);
  return gain <= kMaxGain && detail_ratio <= kMaxDetailRatio * std::max(gain, 1.f) &&
         detail_ratio * kMaxDetailRatio >= std::min(gain, 1.f);
}

}  // namespace

FrameStatistics measure_frame_statistics(const Colors& colors) {
  // Under a mask, more attempts keep the sample size.
  const int64_t attempt_count =
      std::min(kSampleSize * colors.pixels() / colors.valid_pixels, colors.pixels());
  // A sum over many channels would otherwise always reach kMaxSampleDetail.
  const float unit = colors.unit * std::sqrt(colors.channel_weight());
  std::vector<int> differences;
  differences.reserve(kSampleSize);
  const int32_t* previous = nullptr;
  float detail_sum = 0;
  for_each_index(attempt_count, [&](uint32_t attempt) {
    // Two irrational strides cover the frame evenly.
    const int32_t* pixel = colors.row(attempt * 0xc13fa9a9u * uint64_t(colors.height) >> 32) +
                           (attempt * 0x91e10da5u * uint64_t(colors.width) >> 32);
    const Offset stride = attempt % 2 ? colors.pitch : 1;
    if ((pixel[-stride] | *pixel | pixel[stride]) < 0) return;
    if (!previous) previous = pixel;
    int difference = 0, second_difference = 0;
    for (Offset offset = 0; offset < colors.group_count * colors.group_stride;
         offset += colors.group_stride) {
      for (int k = 0; k < kFields; ++k) {
        const int value = extract_field(pixel[offset], k);
        difference += std::abs(value - extract_field(previous[offset], k));
        second_difference += std::abs(extract_field(pixel[offset - stride], k) - 2 * value +
                                      extract_field(pixel[offset + stride], k));
      }
    }
    differences.push_back(difference);
    detail_sum += std::min(second_difference * unit, kMaxSampleDetail);
    previous = pixel;
  });
  if (differences.empty()) return {.valid_pixel_count = colors.valid_pixels};
  const auto median = differences.begin() + differences.size() / 2;
  std::ranges::nth_element(differences, median);
  return {.valid_pixel_count = colors.valid_pixels,
          .contrast = *median * unit,
          .detail = detail_sum / differences.size()};
}

bool DriftDetector::add_frame(FrameStatistics statistics) {
  if (!matches_reference(statistics, reference_)) return ++mismatch_count_ >= match_count_;
  match_count_ = std::min(match_count_ + 1, kMaxMismatchCount);
  mismatch_count_ = 0;
  return false;
}

}  // namespace superpix
