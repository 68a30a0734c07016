// Run-length encoding of one row of labels.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// Writes the start column of each run and then `width`, and returns the run count. `starts` must
// hold `width` + kVectorPadding values.
SUPERPIX_KERNEL(find_run_starts, int(const int32_t* row, int width, int32_t* starts));

// Indices into the list of runs with non-negative labels.
struct RunPair {
  int32_t first, second;
};

// Writes the overlapping runs of two rows whose labels are equal if `same_label` is set, and differ
// otherwise. `first_runs` has each row's first run index. Returns the count, at most `width`.
SUPERPIX_KERNEL(find_row_overlaps, int(const int32_t* upper, const int32_t* lower, int width,
                                       RunPair first_runs, bool same_label, RunPair* out));

}  // namespace superpix
