#include "segment/cascade/scales.hpp"

#include <algorithm>

#include "segment/cascade/cascade.hpp"
#include "segment/cascade/merge.hpp"

namespace superpix {

void compute_nested_scales(const Colors& colors, std::span<const int> counts,
                           const CascadeOptions& options, std::span<int32_t* const> maps) {
  int32_t* finest = maps.front();
  run_cascade(colors, counts.front(), options, finest);
  // A mask with many components can produce more regions than requested.
  const int region_count = *std::max_element(finest, finest + colors.pixels()) + 1;
  Merger merger(options.full_level(colors), colors, finest, region_count, options);
  for (size_t i = 1; i < counts.size(); ++i) {
    merger.merge_to(counts[i]);
    merger.relabel(finest, maps[i]);
  }
}

}  // namespace superpix
