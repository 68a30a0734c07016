// Compact run-length encoding of the tiles of a chunked raster.
#pragma once

#include <algorithm>
#include <span>

#include "regions/runs.hpp"

namespace superpix {

template <class Int>
struct StoredRun {
  Int row, begin, end, label;
};

// Encodes `labels` mapped through `label_map`, and skips runs that map to a negative label. Adds
// the run lengths to `areas`.
template <class Int>
PooledVector<StoredRun<Int>> store_runs(LabelView labels, const int32_t* label_map, double* areas) {
  PooledVector<StoredRun<Int>> runs;
  runs.reserve(Offset{labels.height} * labels.width / 8);  // untouched pages use no memory
  for_each_run(labels, [&](Run run) {
    const int32_t label = label_map[run.label];
    if (label < 0) return;
    runs.push_back({Int(run.row), Int(run.begin), Int(run.end), Int(label)});
    areas[label] += run.end - run.begin;
  });
  return runs;
}

// Writes label_map[label] where each run overlaps `out`, whose origin is (top, left) in the runs'
// coordinates.
template <class Int>
void paint_runs(std::span<const StoredRun<Int>> runs, const int32_t* label_map, int top, int left,
                MutableLabelView out) {
  auto run = std::partition_point(runs.begin(), runs.end(),
                                  [&](auto stored_run) { return stored_run.row < top; });
  for (; run < runs.end() && run->row - top < out.height; ++run) {
    const int begin = std::max(run->begin - left, 0), end = std::min(run->end - left, out.width);
    if (begin < end)
      std::fill_n(out.data + Offset{run->row - top} * out.width + begin, end - begin,
                  label_map[run->label]);
  }
}

}  // namespace superpix
