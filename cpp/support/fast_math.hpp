// Approximations that use only integer and IEEE arithmetic, so they are identical on all platforms.
// Kernels include this file, so its functions are always inlined.
#pragma once

#include <cstdint>

#include "support/views.hpp"

namespace superpix {

// The bits of a positive float are a piecewise linear approximation of its log2, with an error
// below 0.09. Returns that log2 with 23 fractional bits. `Bits` is int32_t or a vector of them.
template <class Bits>
SUPERPIX_INLINE Bits compute_fixed_point_log2(Bits float_bits) {
  return float_bits - 0x3f800000;
}

constexpr float kFixedPointLog2Unit = 0x1p-23f;

SUPERPIX_INLINE float approximate_log2(float value) {
  return compute_fixed_point_log2(__builtin_bit_cast(int32_t, value)) * kFixedPointLog2Unit;
}

// Returns element `index` of the golden-ratio low-discrepancy sequence, scaled to [0, `size`).
SUPERPIX_INLINE uint64_t sample_golden_ratio(uint32_t index, uint64_t size) {
  return index * 0x9e3779b9u * size >> 32;
}

}  // namespace superpix
