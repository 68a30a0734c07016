// Conversion from sRGB to CIELAB, included only by convert.kernel.cpp. It uses Q15 fixed point,
// which fits twice as many values in a vector as float. The error is about one field step for the
// darkest colors and less for others. Grays are exactly neutral.
#pragma once

#include "color/read.kernel.hpp"
#include "simd/pairs.hpp"

namespace superpix::SUPERPIX_TARGET {

// The red, green and blue of one chunk. Each vector interleaves two groups of kLanes pixels.
struct FixedPointBlock {
  Shorts channels[kFields][kChunkPixels / kLanes / 2];
};

consteval int16_t to_fixed_point(double value) {
  return value * (1 << 15) + (value < 0 ? -0.5 : 0.5);
}

SUPERPIX_INLINE Shorts multiply_by(Shorts values, int16_t factor) {
  return multiply_fractions(values, factor - Shorts{});
}

template <int size>
SUPERPIX_INLINE Shorts evaluate_polynomial(Shorts x, const int16_t (&highest_first)[size]) {
  Shorts sum = highest_first[0] - Shorts{};
  for (int i = 1; i < size; ++i) sum = multiply_fractions(sum, x) + highest_first[i];
  return sum;
}

// This curve and the next use minimax polynomials above their linear segments.
SUPERPIX_INLINE Shorts srgb_to_linear(Shorts srgb) {
  constexpr int16_t kCurve[] = {to_fixed_point(-0.11823072), to_fixed_point(0.52846733),
                                to_fixed_point(0.55983766), to_fixed_point(0.028353534),
                                to_fixed_point(0.0010553399)};
  return srgb > to_fixed_point(0.04045) ? evaluate_polynomial(srgb, kCurve)
                                        : multiply_by(srgb, to_fixed_point(1 / 12.92));
}

// Returns half of CIELAB's f(t), so that differences of the results do not overflow.
SUPERPIX_INLINE Shorts apply_half_lab_curve(Shorts t) {
  // Approximates cbrt(m) / 2 for m in [1/8, 1], as a polynomial in 2 (m - 9/16).
  constexpr int16_t kRoot[] = {to_fixed_point(-0.01692985), to_fixed_point(0.0169027),
                               to_fixed_point(-0.0017439),  to_fixed_point(0.0131075),
                               to_fixed_point(-0.03811755), to_fixed_point(0.12280845),
                               to_fixed_point(0.41280405)};
  // Range reduction: cbrt(8 t) = 2 cbrt(t).
  const Shorts small = t < to_fixed_point(1 / 8.0), tiny = t < to_fixed_point(1 / 64.0);
  const Shorts m = t * (1 + (small & 7) + (tiny & 56));
  const Shorts offset = max(m, to_fixed_point(1 / 8.0) - Shorts{}) - to_fixed_point(9 / 16.0);
  const Shorts root_scale =
      INT16_MAX - (small & to_fixed_point(0.5)) - (tiny & to_fixed_point(0.25));
  const Shorts root = multiply_fractions(evaluate_polynomial(offset + offset, kRoot), root_scale);
  return t > to_fixed_point(0.008856)
             ? root
             : multiply_by(m, to_fixed_point(7.787 / 128)) + to_fixed_point(8 / 116.0);
}

// Uses several short loops, because one long dependency chain would stall the pipeline.
SUPERPIX_INLINE void srgb_to_lab(FixedPointBlock& block, int count, int32_t* out) {
  const int vectors = (count + 2 * kLanes - 1) / (2 * kLanes);
  auto& [r, g, b] = block.channels;
  for (int i = 0; i < vectors; ++i) {
    const Shorts green = srgb_to_linear(g[i]), red = srgb_to_linear(r[i]) - green,
                 blue = srgb_to_linear(b[i]) - green;
    // Convert to XYZ, divided by the D65 white point.
    r[i] = green + multiply_by(red, to_fixed_point(0.433953)) +
           multiply_by(blue, to_fixed_point(0.189828));
    g[i] = green + multiply_by(red, to_fixed_point(0.212671)) +
           multiply_by(blue, to_fixed_point(0.072169));
    b[i] = green + multiply_by(red, to_fixed_point(0.017758)) +
           multiply_by(blue, to_fixed_point(0.872765));
  }
  for (auto& channel : block.channels) {
    for (int i = 0; i < vectors; ++i) channel[i] = apply_half_lab_curve(channel[i]);
  }
  for (int i = 0; i < vectors; ++i) {
    constexpr double kGain = 2.0 * kStepsPerUnit / (1 << 15);
    constexpr int16_t kNeutral = kChromaOrigin * kStepsPerUnit;
    const Shorts x = r[i], y = g[i], z = b[i];
    const Ints lightness =
                   (Ints)multiply_by(y - to_fixed_point(8 / 116.0), to_fixed_point(116 * kGain)),
               a = (Ints)(multiply_by(x - y, to_fixed_point(500 * kGain)) + kNeutral),
               b = (Ints)(multiply_by(y - z, to_fixed_point(200 * kGain)) + kNeutral);
    const Ints first = (lightness & 0xffff) | (a & 0xffff) << kFieldBits |
                       (b & 0xffff) << 2 * kFieldBits,
               second = lightness >> 16 | a >> 16 << kFieldBits | b >> 16 << 2 * kFieldBits;
    const int offset = 2 * i * kLanes;
    store_first(out + offset, first, count - offset);
    store_first(out + offset + kLanes, second, count - offset - kLanes);
  }
}

}  // namespace superpix::SUPERPIX_TARGET
