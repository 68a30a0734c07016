// Conversion of input pixels to working colors.
#pragma once

#include "color/read.kernel.hpp"
#include "simd/kernel.hpp"

namespace superpix {

// The function clamp((x - start) * slope, 0, rise).
struct Ramp {
  float start, slope, rise;
};

constexpr float kMaxMagnitude = 1e30f;

// Maps a value v to the sum of the ramps at (v - origin) * gain, clamped to +-kMaxMagnitude.
struct ChannelCurve {
  double origin, gain;
  const Ramp* ramps;
  int count;
};

// If `srgb` is set, the curves give sRGB values in [0, 1], which are then converted to CIELAB.
// Otherwise they give the field values.
struct Conversion {
  const ChannelCurve* curves;
  bool srgb;
  bool is_srgb8;  // 8-bit sRGB, which needs no curves
};

// Fills rows [begin, end) of `colors`. `scratch` must hold 4 * (kChunkPixels * channel_count +
// kVectorPadding) doubles.
SUPERPIX_KERNEL(convert_rows, void(const ImageView& image, const Conversion& conversion,
                                   const ColorView& colors, int begin, int end, double* scratch));

}  // namespace superpix
