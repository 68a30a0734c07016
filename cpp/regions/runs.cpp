#include "regions/runs.hpp"

#include <algorithm>
#include <numeric>

namespace superpix {

PooledVector<Run> find_runs(LabelView labels) {
  PooledVector<Run> runs;
  runs.reserve(labels.pixels() / 8 + labels.width);  // untouched pages use no memory
  size_t size = 0;
  Run* out = nullptr;
  for_each_run(
      labels, [&](Run run) { out[size++] = run; },
      [&](int) { resize_vector(runs, size + labels.width), out = runs.data(); });
  runs.resize(size);
  return runs;
}

PooledVector<Run> sort_runs_by_label(const PooledVector<Run>& runs, size_t count) {
  PooledVector<size_t> slots = make_vector<size_t>(count + 1);
  for_each_element(runs, [&](const Run& run) { ++slots[run.label + 1]; });
  std::partial_sum(slots.begin(), slots.end(), slots.begin());
  PooledVector<Run> sorted(runs.size());
  for_each_element(runs, [&](const Run& run) { sorted[slots[run.label]++] = run; });
  return sorted;
}

PooledVector<RunPair> find_overlapping_runs(LabelView labels, const PooledVector<Run>& runs,
                                            bool same_label) {
  PooledVector<RunPair> pairs;
  pairs.reserve((2 + 2 * labels.is_volume()) * runs.size() + labels.width);
  size_t size = 0;
  PooledVector<int32_t> first_runs(labels.rows(), 0);  // the index of each row's first run
  const auto compare_rows = [&](int first_row, int second_row) {
    resize_vector(pairs, size + labels.width);
    size += kernel::find_row_overlaps(labels.data + Offset{first_row} * labels.width,
                                      labels.data + Offset{second_row} * labels.width, labels.width,
                                      RunPair{first_runs[first_row], first_runs[second_row]},
                                      same_label, &pairs[size]);
  };
  InterruptCounter interrupts;
  for (int y = 1; y < labels.rows(); ++y) {
    interrupts.add_work(labels.width);
    const auto search_begin = runs.begin() + first_runs[y - 1],
               limit = search_begin + std::min<Offset>(labels.width, runs.end() - search_begin);
    first_runs[y] =
        std::partition_point(search_begin, limit, [&](const Run& run) { return run.row < y; }) -
        runs.begin();
    if (y % labels.height) compare_rows(y - 1, y);
    if (y >= labels.height) compare_rows(y - labels.height, y);
  }
  pairs.resize(size);
  return pairs;
}

}  // namespace superpix
