// Fits the monotonic curve that maps a channel's values to color units, which resemble CIELAB's.
//
// A linear map is not enough. A cloud or a hot pixel would compress all other values, and clipping
// outliers would lose sparse objects and amplify noise. So the value range is split at its
// quantiles into segments. They have a common slope, with two limits:
//
// - A wide segment with few pixels contributes little to the spread that sets the slope, and a very
//   wide one is compressed in its middle. Nothing is clipped, so outliers stay distinct.
// - No segment is so steep that its noise becomes contrast. If the noise grows with the value, as
//   in radar, the curve becomes logarithmic.
#pragma once

#include <vector>

namespace superpix {

// One channel of a ValueSample.
struct ChannelSample {
  std::vector<double> values, neighbors, extremes;
};

struct Curve {
  std::vector<double> knots;   // increasing values; one for a constant channel
  std::vector<double> levels;  // the color units at each knot, starting at 0
  double low, high;            // the range for a linear map, without far outliers
};

// A curve has at most this many knots.
constexpr int kMaxKnots = 64;

// If `is_photo` is set, `sample` pools all channels and the curve starts at black.
Curve fit_curve(const ChannelSample& sample, bool is_photo);

}  // namespace superpix
