#include "regions/runs.kernel.hpp"

#include "simd/bits.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

// Returns a mask of the positions where test(a, b) is negative. `count` is at most 64.
template <class Test>
SUPERPIX_INLINE uint64_t compare_rows(const int32_t* a, const int32_t* b, int count, Test test) {
  uint64_t bits = 0;
  if (count == 64) {
    for (int i = 0; i < 64; i += kLanes)
      bits |= get_sign_bits(test(load<Ints>(a + i), load<Ints>(b + i))) << i;
  } else if (count >= kLanes) {
    for (int i = 0; i < count; i += kLanes) {
      const int index = min(i, count - kLanes);  // the last vector overlaps, to stay in bounds
      bits |= get_sign_bits(test(load<Ints>(a + index), load<Ints>(b + index))) << index;
    }
  } else {
    bits = get_sign_bits(test(load_first(a, count), load_first(b, count))) & make_low_mask(count);
  }
  return bits;
}

SUPERPIX_INLINE uint64_t find_differences(const int32_t* a, const int32_t* b, int count) {
  return compare_rows(a, b, count, [](Ints value, Ints other) { return value != other; });
}

// Returns a mask of the run starts among `count` <= 64 pixels from column `first`.
SUPERPIX_INLINE uint64_t find_start_bits(const int32_t* row, int first, int count) {
  return first ? find_differences(row + first, row + first - 1, count)
               : find_differences(row + 1, row, count - 1) << 1 | 1;
}

SUPERPIX_INLINE uint64_t find_labeled_bits(const int32_t* labels, int count) {
  return compare_rows(labels, labels, count, [](Ints value, Ints) { return ~value; });
}

}  // namespace

SUPERPIX_FLATTEN int find_run_starts(const int32_t* row, int width, int32_t* starts) {
  int runs = 0;
  for (int first = 0; first < width; first += 64) {
    const int count = min(64, width - first);
    runs += list_set_bits(find_start_bits(row, first, count), count, first, starts + runs);
  }
  starts[runs] = width;
  return runs;
}

SUPERPIX_FLATTEN int find_row_overlaps(const int32_t* upper, const int32_t* lower, int width,
                                       RunPair first_runs, bool same_label, RunPair* out) {
  RunPair previous = {first_runs.first - 1, first_runs.second - 1};
  int size = 0;
  for (int first = 0; first < width; first += 64) {
    const int count = min(64, width - first);
    const uint64_t above = find_labeled_bits(upper + first, count),
                   below = find_labeled_bits(lower + first, count);
    const uint64_t upper_starts = find_start_bits(upper, first, count) & above,
                   lower_starts = find_start_bits(lower, first, count) & below;
    const uint64_t different = find_differences(upper + first, lower + first, count);
    // An overlap begins where either run starts. A run's index is the number of starts up to there.
    for (uint64_t bits =
             (upper_starts | lower_starts) & above & below & (same_label ? ~different : different);
         bits; bits &= bits - 1) {
      const uint64_t prefix_mask = bits ^ (bits - 1);
      out[size++] = {previous.first + __builtin_popcountll(upper_starts & prefix_mask),
                     previous.second + __builtin_popcountll(lower_starts & prefix_mask)};
    }
    previous.first += __builtin_popcountll(upper_starts);
    previous.second += __builtin_popcountll(lower_starts);
  }
  return size;
}

}  // namespace superpix::SUPERPIX_TARGET
