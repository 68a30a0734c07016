// Block matching of a set of pixels at many shifts.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// Up to kMaxPixels pixel offsets into a PaddedFrame.
struct Patch {
  static constexpr int kMaxPixels = 32;
  const uint32_t* frame;
  Offset pitch, group_stride;
  int group_count, size;
  const int32_t* pixels;
};

// The width of the search window, chosen to fill a vector.
constexpr int kShifts = 8;

// Writes the sums of absolute differences for kShifts x kShifts shifts in row-major order, and up
// to kVectorPadding extra values. `after` is the next frame, offset by the first shift.
SUPERPIX_KERNEL(compare_patch, void(const Patch& patch, const uint32_t* after, int32_t* out));

}  // namespace superpix
