// Curves in the form that the conversion kernel evaluates: sums of clamped linear functions.
#pragma once

#include <vector>

#include "color/convert.kernel.hpp"

namespace superpix {

// One piecewise linear curve per channel, with `size` knots. If `srgb` is set, `levels` are sRGB
// values in [0, 1], which are then converted to CIELAB. Otherwise they are in field steps, and one
// step is a color distance of `unit`.
struct ColorScale {
  const double *knots, *levels;  // one row per channel
  int size;
  bool srgb;
  float unit;
};

class Ramps {
 public:
  Ramps(const ColorScale& scale, int channel_count);
  Ramps(const Ramps&) = delete;  // the curves point into the ramps

  const ChannelCurve* curves() const { return curves_.data(); }

  // Returns whether every curve is linear from (0, 0) to (255, 1).
  bool is_byte_identity() const;

 private:
  std::vector<Ramp> ramps_;
  std::vector<ChannelCurve> curves_;
};

}  // namespace superpix
