// Run-based connected component labeling, 4-connected in 2-D and 6-connected in a volume.
#pragma once

#include <vector>

#include "regions/runs.hpp"

namespace superpix {

struct Component {
  int32_t label, area;
};

// `runs` are in raster order, and their labels index `components`, which are ordered by first
// pixel.
struct Components {
  PooledVector<Run> runs;
  std::vector<Component> components;
};

Components find_components(LabelView labels);

// Returns the index of the largest component of each label below `label_count`, or -1 if the label
// does not occur. Ties go to the first component.
std::vector<int32_t> find_largest_components(const std::vector<Component>& components,
                                             size_t label_count);

}  // namespace superpix
