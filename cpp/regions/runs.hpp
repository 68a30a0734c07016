// Run-length encoding of label maps. There are typically 10 to 30 times fewer runs than pixels.
#pragma once

#include "regions/runs.kernel.hpp"
#include "support/buffer.hpp"

namespace superpix {

struct Run {
  int32_t row, begin, end;
  int32_t label;  // in Components, the index of a component
};

// Calls visit(run), in raster order, for the runs whose label is not negative. Before each row's
// runs it calls start_row(y).
template <class Visit, class StartRow>
void for_each_run(LabelView labels, Visit visit, StartRow start_row) {
  const Buffer<int32_t> starts(labels.width + kVectorPadding);
  InterruptCounter interrupts;
  for (int y = 0; y < labels.rows(); ++y) {
    interrupts.add_work(labels.width);
    start_row(y);
    const int32_t* row = labels.data + Offset{y} * labels.width;
    for (int i = 0, count = kernel::find_run_starts(row, labels.width, starts.data()); i < count;
         ++i) {
      if (row[starts[i]] >= 0) visit(Run{y, starts[i], starts[i + 1], row[starts[i]]});
    }
  }
}

template <class Visit>
void for_each_run(LabelView labels, Visit visit) {
  for_each_run(labels, visit, [](int) {});
}

PooledVector<Run> find_runs(LabelView labels);

// A stable counting sort. Labels must be below `count`.
PooledVector<Run> sort_runs_by_label(const PooledVector<Run>& runs, size_t count);

// Returns the pairs of `runs` that overlap in adjacent rows or planes. Their labels are equal if
// `same_label` is set, and differ otherwise. Each pair has the earlier run first, and the pairs are
// sorted by the row of the later run.
PooledVector<RunPair> find_overlapping_runs(LabelView labels, const PooledVector<Run>& runs,
                                            bool same_label);

}  // namespace superpix
