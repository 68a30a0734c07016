// Vectors of the target's native width, using the vector extensions of GCC and Clang. Everything is
// in the target's namespace. Kernels call no standard templates, because the linker would merge
// their instantiations across instruction sets.
#pragma once

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "simd/kernel.hpp"
#include "support/fast_math.hpp"

// Repeats a shuffle pattern for each 16-byte part of a vector.
#if SUPERPIX_LANES == 4
#define SUPERPIX_EACH_PART(pattern) pattern(0)
#elif SUPERPIX_LANES == 8
#define SUPERPIX_EACH_PART(pattern) pattern(0), pattern(1)
#else
#define SUPERPIX_EACH_PART(pattern) pattern(0), pattern(1), pattern(2), pattern(3)
#endif

// Inlines every call in a function, so that lambdas keep their vectors in registers.
#define SUPERPIX_FLATTEN __attribute__((flatten))

namespace superpix::SUPERPIX_TARGET {

constexpr int kLanes = SUPERPIX_LANES;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Bytes = uint8_t __attribute__((vector_size(4 * kLanes)));
using Unsigned = uint32_t __attribute__((vector_size(4 * kLanes)));
using IntQuad = int32_t __attribute__((vector_size(16)));
using IntOctet = int32_t __attribute__((vector_size(32)));
using DoublePair = double __attribute__((vector_size(16)));
using DoubleQuad = double __attribute__((vector_size(32)));

template <class Vector>
SUPERPIX_INLINE Vector load(const void* source) {
  Vector value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class Vector>
SUPERPIX_INLINE void store(void* destination, Vector value) {
  __builtin_memcpy(destination, &value, sizeof value);
}

// Loads at most `count` lanes; the others are zero.
SUPERPIX_INLINE Ints load_first(const int32_t* source, int count) {
  if (count >= kLanes) return load<Ints>(source);
  int32_t lanes[kLanes] = {};
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane < count ? source[lane] : 0;
  return load<Ints>(lanes);
}

// Stores at most `count` lanes.
SUPERPIX_INLINE void store_first(int32_t* destination, Ints value, int count) {
  if (count >= kLanes) return store(destination, value);
  for (int lane = 0; lane < count; ++lane) destination[lane] = value[lane];
}

template <class T>
SUPERPIX_INLINE T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
SUPERPIX_INLINE T max(T a, T b) {
  return a > b ? a : b;
}

SUPERPIX_INLINE Floats splat(float value) { return value - Floats{}; }
SUPERPIX_INLINE Ints splat(int32_t value) { return value - Ints{}; }
SUPERPIX_INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }
SUPERPIX_INLINE Ints truncate(Floats value) { return __builtin_convertvector(value, Ints); }

// The vector version of approximate_log2 in support/fast_math.hpp.
SUPERPIX_INLINE Floats approximate_log2(Floats value) {
  return to_floats(compute_fixed_point_log2((Ints)value)) * kFixedPointLog2Unit;
}

// NaN becomes `low`.
SUPERPIX_INLINE Floats clamp(Floats value, float low, float high) {
  return min(max(value, splat(low)), splat(high));
}

#define SUPERPIX_LANE_INDICES(part) 4 * part, 4 * part + 1, 4 * part + 2, 4 * part + 3
constexpr Ints kLaneIndex = {SUPERPIX_EACH_PART(SUPERPIX_LANE_INDICES)};

SUPERPIX_INLINE Floats sqrt(Floats value) {
#if defined(__AVX512F__) && SUPERPIX_LANES == 16
  return _mm512_maskz_sqrt_ps(0xffff, value);
#elif defined(__AVX2__) && SUPERPIX_LANES == 8
  return _mm256_sqrt_ps(value);
#elif defined(__SSE2__) && SUPERPIX_LANES == 4
  return _mm_sqrt_ps(value);
#else
  for (int lane = 0; lane < kLanes; ++lane) value[lane] = __builtin_sqrtf(value[lane]);
  return value;
#endif
}

// Returns a mask whose bit i is set if lane i is negative. A true comparison gives -1.
SUPERPIX_INLINE uint64_t get_sign_bits(Ints value) {
#if defined(__AVX512F__) && SUPERPIX_LANES == 16
  return _mm512_movepi32_mask((__m512i)value);
#elif defined(__AVX2__) && SUPERPIX_LANES == 8
  return _mm256_movemask_ps((__m256)value);
#elif defined(__SSE2__) && SUPERPIX_LANES == 4
  return _mm_movemask_ps((__m128)value);
#else
  uint64_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= uint64_t{value[lane] < 0} << lane;
  return bits;
#endif
}

// Puts quad(part) into each 16-byte part of a vector.
template <class Quad>
SUPERPIX_INLINE Ints join_parts(Quad quad) {
#if SUPERPIX_LANES == 4
  return quad(0);
#else
  const auto pair = [&](int part) {
    return __builtin_shufflevector(quad(part), quad(part + 1), SUPERPIX_LANE_INDICES(0),
                                   SUPERPIX_LANE_INDICES(1));
  };
#if SUPERPIX_LANES == 8
  return pair(0);
#else
  return __builtin_shufflevector(pair(0), pair(2), SUPERPIX_EACH_PART(SUPERPIX_LANE_INDICES));
#endif
#endif
}

// The lane of x or y in each half of RegionMoments, after the three fields.
constexpr int kPositionLane = kFields;

template <class Vector>
struct VectorQuad {
  Vector at[4];
};

// Transposes the 4 x 4 values in each 16-byte part of four vectors.
template <class Vector>
SUPERPIX_INLINE VectorQuad<Vector> transpose_parts(const VectorQuad<Ints>& rows) {
#define SUPERPIX_LOW(p) 4 * p, 4 * p + kLanes, 4 * p + 1, 4 * p + 1 + kLanes
#define SUPERPIX_HIGH(p) 4 * p + 2, 4 * p + 2 + kLanes, 4 * p + 3, 4 * p + 3 + kLanes
  const auto low = [](Ints a, Ints b) -> Ints {
    return __builtin_shufflevector(a, b, SUPERPIX_EACH_PART(SUPERPIX_LOW));
  };
  const auto high = [](Ints a, Ints b) -> Ints {
    return __builtin_shufflevector(a, b, SUPERPIX_EACH_PART(SUPERPIX_HIGH));
  };
  const auto& [r0, r1, r2, r3] = rows.at;
  const Ints even_low = low(r0, r2), odd_low = low(r1, r3);
  const Ints even_high = high(r0, r2), odd_high = high(r1, r3);
  return {{(Vector)low(even_low, odd_low), (Vector)high(even_low, odd_low),
           (Vector)low(even_high, odd_high), (Vector)high(even_high, odd_high)}};
}

// Lane i of `at[k]` is element k of quad(i).
template <class Vector, class Quad>
SUPERPIX_INLINE VectorQuad<Vector> transpose(Quad quad) {
  const auto row = [&](int k) {
    return join_parts([&](int part) { return (IntQuad)quad(4 * part + k); });
  };
  return transpose_parts<Vector>({{row(0), row(1), row(2), row(3)}});
}

// Lane i of `at[k]` is element k at address(i). One load per lane plus a transposition is several
// times faster than four hardware gathers.
template <class Vector, class Address>
SUPERPIX_INLINE VectorQuad<Vector> gather_four(Address address) {
  return transpose<Vector>([&](int lane) { return load<IntQuad>(address(lane)); });
}

// The inverse of gather_four: writes a record of four values per lane, `stride` bytes apart.
SUPERPIX_INLINE void store_records(void* destination, const VectorQuad<Ints>& members,
                                   Offset stride = sizeof(IntQuad)) {
  const VectorQuad<Ints> records = transpose_parts<Ints>(members);
  for (int lane = 0; lane < kLanes; ++lane) {
    const char* part =
        reinterpret_cast<const char*>(&records.at[lane % 4]) + lane / 4 * sizeof(IntQuad);
    store(static_cast<char*>(destination) + lane * stride, load<IntQuad>(part));
  }
}

// Lane i is source[indices[i]].
SUPERPIX_INLINE Ints gather(const int32_t* source, const int32_t* indices) {
  return join_parts([&](int part) {
    const int32_t* part_indices = indices + 4 * part;
    return IntQuad{source[part_indices[0]], source[part_indices[1]], source[part_indices[2]],
                   source[part_indices[3]]};
  });
}

// Returns the three fields of `word` and a 1, so that a sum of these also counts the pixels.
SUPERPIX_INLINE IntQuad unpack_fields_with_count(int32_t word) {
#ifdef __AVX2__
  const IntQuad shifted = (word + IntQuad{}) >> IntQuad{0, kFieldBits, 2 * kFieldBits, 0};
#else
  const IntQuad shifted = {word, word >> kFieldBits, word >> 2 * kFieldBits, 0};
#endif
  return (shifted & IntQuad{kFieldMax, kFieldMax, kFieldMax, 0}) | IntQuad{0, 0, 0, 1};
}

SUPERPIX_INLINE DoubleQuad widen_to_doubles(FloatQuad values) {
#ifdef __AVX2__
  return _mm256_cvtps_pd(values);  // GCC would convert in halves
#else
  return __builtin_convertvector(values, DoubleQuad);
#endif
}

// Adds four integers to four doubles. The sums are exact, so their order does not matter.
SUPERPIX_INLINE void accumulate(double* sums, IntQuad values) {
#ifdef __AVX2__
  const DoubleQuad doubles = _mm256_cvtepi32_pd((__m128i)values);  // GCC would convert in halves
#else
  const DoubleQuad doubles = __builtin_convertvector(values, DoubleQuad);
#endif
  store(sums, load<DoubleQuad>(sums) + doubles);
}

// Returns a mask of the lowest `count` bits, for `count` from 0 to 64.
SUPERPIX_INLINE uint64_t make_low_mask(int count) {
  return count < 64 ? (1ull << count) - 1 : ~0ull;
}

SUPERPIX_INLINE Ints extract_fields(Ints words, int index) {
  return (words >> (index * kFieldBits)) & kFieldMax;
}

}  // namespace superpix::SUPERPIX_TARGET
