// Accumulators for the shape and values of each region.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// The accumulators of four channels. The sums are of (value - origin), for precision.
struct ChannelMoments {
  double origin[4], sum[4], squares[4], min[4], max[4];
};

// The shape accumulators. The sums are of offsets from the first pixel, so they are exact.
struct ShapeMoments {
  double area, rows, columns, rows_squared, products, columns_squared;
  double horizontal_sides, vertical_sides;  // the pixel sides on the boundary
  int32_t first_row, first_column, top, left, bottom, right;
};

// `channel_moments` holds ceil(channel_count / 4) records per region and `shapes` holds one. Both
// must be zeroed. `starts` must hold `span` + kVectorPadding values, and `values` must hold `span`
// * channel_count + kVectorPadding.
SUPERPIX_KERNEL(sum_moments, void(const ImageView& image, const LabelView& labels,
                                  ChannelMoments* channel_moments, ShapeMoments* shapes, int span,
                                  int32_t* starts, double* values));

}  // namespace superpix
