// Greedy agglomeration of superpixels into objects, one adjacent pair at a time.
#pragma once

#include <vector>

#include "color/colors.hpp"

namespace superpix {

// The contrast of two adjacent regions is the mean of `edge_map` along their boundary, in [0, 1].
// Without `edge_map`, it is the distance between their mean colors.
struct AgglomerationOptions {
  int count = 0;    // stop at this many regions, if positive
  float threshold;  // merge only pairs with a lower contrast
  const Colors* edge_map = nullptr;
  int threads = 1;
};

// Returns the merged label of each region, ordered by lowest member. Every label below `count` must
// occur in `labels`.
std::vector<int32_t> agglomerate_regions(const Colors& colors, const int32_t* labels, int count,
                                         const AgglomerationOptions& options);

}  // namespace superpix
