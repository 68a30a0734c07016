// Nested label maps: runs cascade for the finest map, and merges it further without refinement.
#pragma once

#include <span>

#include "color/colors.hpp"
#include "segment/cascade/options.hpp"

namespace superpix {

// Writes maps[i] with counts[i] superpixels. `counts` must be decreasing, and must not exceed the
// number of valid pixels.
void compute_nested_scales(const Colors& colors, std::span<const int> counts,
                           const CascadeOptions& options, std::span<int32_t* const> maps);

}  // namespace superpix
