// The assignment step of local k-means.
#pragma once

#include "regions/region_sums.kernel.hpp"
#include "simd/kernel.hpp"

namespace superpix {

// The rows being assigned: slot i holds row first_row + i * row_step. A key is the float bits of a
// squared distance shifted right by 1, with kOccluded set if an edge lies between pixel and center.
struct Assignment {
  ColorView colors;  // starts at the plane of the rows
  int32_t *keys, *labels;
  float* fields;  // with one channel group, three unpacked rows per slot
  Offset pitch;   // a multiple of 16
  int first_row, row_step;
  float spatial, row_weight;
};

constexpr int32_t kOccluded = 1 << 30;

constexpr int16_t kUnoccluded = INT16_MAX;  // the depth of a ray that hits no edge

// The visibility map of the center at (row, column); see visibility.hpp.
struct VisibilityMap {
  const int16_t* depths;
  const int32_t* rays;  // points to offset (0, 0)
  Offset pitch;
  int row, column;
};

// The search window of one center.
struct Window {
  int32_t label;
  int left, right, first_slot, end_slot;
  const RegionMoments* center;
  float color_weight;
  float plane_distance;  // the weighted squared z distance from the center
  VisibilityMap visibility;
};

// Initializes a slot, with the label `unreached` for every valid pixel.
SUPERPIX_KERNEL(start_slot, void(const Assignment& assignment, int slot, int32_t unreached));

// Assigns each pixel of `window` to its center, if that is the nearest so far.
SUPERPIX_KERNEL(assign_window, void(const Assignment& assignment, const Window& window));

}  // namespace superpix
