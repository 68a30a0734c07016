// Arithmetic on 16-bit values, stored as one pair per 32-bit lane.
#pragma once

#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {

using Shorts = int16_t __attribute__((vector_size(4 * kLanes)));
using UnsignedShorts = uint16_t __attribute__((vector_size(4 * kLanes)));

// Packs two 16-bit values into each lane.
SUPERPIX_INLINE Ints pack_pairs(Ints low, Ints high) {
  return (low & 0xffff) | (Ints)((Unsigned)high << 16);
}

// Returns a.low * b.low + a.high * b.high for the pair in each lane.
SUPERPIX_INLINE Ints multiply_pairs(Ints a, Ints b) {
#if defined(__AVX512F__) && SUPERPIX_LANES == 16
  return (Ints)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__) && SUPERPIX_LANES == 8
  return (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__) && SUPERPIX_LANES == 4
  return (Ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
  const auto low = [](Ints pair) { return (Ints)((Unsigned)pair << 16) >> 16; };
  return low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

// Returns the rounded product of Q15 fixed-point values.
SUPERPIX_INLINE Shorts multiply_fractions(Shorts a, Shorts b) {
#if defined(__AVX512F__) && SUPERPIX_LANES == 16
  return (Shorts)_mm512_mulhrs_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__) && SUPERPIX_LANES == 8
  return (Shorts)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__) && SUPERPIX_LANES == 4
  const Shorts high = (Shorts)_mm_mulhi_epi16((__m128i)a, (__m128i)b);
  const __m128i low = _mm_srli_epi16(_mm_mullo_epi16((__m128i)a, (__m128i)b), 14);
  return high + high + (Shorts)_mm_avg_epu16(low, __m128i{});
#else
  using Wide = int32_t __attribute__((vector_size(8 * kLanes)));
  const Wide product = __builtin_convertvector(a, Wide) * __builtin_convertvector(b, Wide);
  return __builtin_convertvector((product + (1 << 14)) >> 15, Shorts);
#endif
}

}  // namespace superpix::SUPERPIX_TARGET
