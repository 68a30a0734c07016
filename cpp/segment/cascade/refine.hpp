// Boundary refinement of one pyramid level. The image is split into cache-sized row blocks. Even
// blocks run before odd ones, so the result does not depend on the thread count.
#pragma once

#include "regions/region_sums.hpp"
#include "segment/cascade/options.hpp"

namespace superpix {

// Refines `labels` in place, or initializes them by upsampling `coarse` if that is not null. Every
// label keeps at least one pixel and stays connected.
void refine_boundaries(Level level, float sweeps, const RegionSums& sums,
                       const CascadeOptions& options, const int32_t* coarse, int32_t* labels);

}  // namespace superpix
