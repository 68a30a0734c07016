// Per-region sums of positions and working colors.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// A region has one PositionSums and then one ColorSums per channel group. Each 32-byte part is
// updated as one vector, which is the reason for `padding` and `size_copy`.
struct PositionSums {
  double x, y, z, padding;
};
struct ColorSums {
  double fields[kFields], size;
  double squares[kFields], size_copy;
};
constexpr int kPositionSums = sizeof(PositionSums) / sizeof(double);
constexpr int kColorSums = sizeof(ColorSums) / sizeof(double);

// A region's color moments in one channel group, and its centroid. Each half is one vector.
struct RegionMoments {
  float mean[kFields], x;
  float variance[kFields], y;
};

// Adds one row to the sums of its regions, and to their sums of squares if `squares` is set.
SUPERPIX_KERNEL(sum_colors, void(const ColorView& colors, int row, const int32_t* labels,
                                 bool squares, double* sums));

// See RegionSums.
SUPERPIX_KERNEL(compute_region_moments,
                void(const double* sums, int count, int group_count, RegionMoments* out));
SUPERPIX_KERNEL(combine_regions,
                void(double* sums, int count, int group_count, const int32_t* label_map));

}  // namespace superpix
