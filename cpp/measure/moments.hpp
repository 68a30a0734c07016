// Color and shape statistics of every region, in one pass over the input pixels.
#pragma once

#include "support/views.hpp"

namespace superpix {

// In a volume, row coordinates are relative to their plane.
struct RegionShape {
  double area;
  double centroid[2];    // row, column
  double box[4];         // top, left, bottom, right; half open
  double sides[2];       // the boundary's horizontal and vertical pixel sides
  double covariance[3];  // (row, row), (row, column), (column, column)
};

struct ChannelStatistics {
  double mean, variance, min, max;
};

// For each label below `count`, writes a RegionShape and then one ChannelStatistics per channel. A
// label without pixels has an area of 0, and NaN elsewhere.
void measure_moments(const ImageView& image, LabelView labels, int count, double* out);

template <class Record>
constexpr int kDoubleCount = sizeof(Record) / sizeof(double);

}  // namespace superpix
