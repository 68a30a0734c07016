// Branch-free conversion of bit masks to index lists.
#pragma once

#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {

// For each byte value, the `bit_indices` entries of its set bits.
struct BitIndexTable {
  int32_t indices[256][8] = {};
  uint8_t count[256] = {};  // the baseline instruction set has no popcount
  constexpr BitIndexTable(const int32_t (&bit_indices)[8]) {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0; bit < 8; ++bit) {
        if (byte >> bit & 1) indices[byte][count[byte]++] = bit_indices[bit];
      }
    }
  }
};
inline constexpr BitIndexTable kBitIndices({0, 1, 2, 3, 4, 5, 6, 7});

// Writes `first` plus the index of each set bit, and returns their count. All set bits must be
// below `size`. It may write up to 8 extra values, because an exact loop would be mispredicted.
SUPERPIX_INLINE int list_set_bits(uint64_t bits, int size, int32_t first, int32_t* out) {
  int count = 0;
  for (int shift = 0; shift < size; shift += 8) {
    const uint8_t byte = bits >> shift;
    store(out + count, load<IntOctet>(kBitIndices.indices[byte]) + (first + shift));
    count += kBitIndices.count[byte];
  }
  return count;
}

// Counts the set bits of a mask with one bit per lane.
SUPERPIX_INLINE int count_lanes(uint64_t bits) {
  return kLanes > 8 ? __builtin_popcount(bits) : kBitIndices.count[bits];
}

// Stores the lanes selected by `lane_mask` contiguously. The rest of the stored vector is
// undefined.
SUPERPIX_INLINE void store_compressed(void* destination, Ints values, uint64_t lane_mask) {
#if defined(__AVX512F__) && SUPERPIX_LANES == 16
  store(destination, _mm512_maskz_compress_epi32(lane_mask, (__m512i)values));
#elif defined(__AVX2__) && SUPERPIX_LANES == 8
  store(destination, _mm256_permutevar8x32_epi32((__m256i)values,
                                                 load<__m256i>(kBitIndices.indices[lane_mask])));
#else
  int32_t lanes[kLanes];
  store(lanes, values);
  store(destination, gather(lanes, kBitIndices.indices[lane_mask]));
#endif
}

}  // namespace superpix::SUPERPIX_TARGET
