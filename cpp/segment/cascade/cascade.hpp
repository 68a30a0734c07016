// Cascade: oversegment a downsampled image, merge the regions to the exact count, and refine the
// boundaries at each pyramid level up to the full resolution. docs/architecture.md explains each
// stage and its cost.
#pragma once

#include <functional>

#include "regions/connectivity.hpp"
#include "regions/region_sums.hpp"
#include "segment/cascade/pyramid.hpp"

namespace superpix {

// `count` must not exceed the number of valid pixels.
void run_cascade(const Colors& colors, int count, const CascadeOptions& options, int32_t* labels);

// The stages of run_cascade, which the tracker also uses.

Pyramid build_pyramid(const Colors& colors, int count, const CascadeOptions& options);

// Labels the top level and returns the region count. It can exceed `count` if the mask has more
// connected components than that.
int grow_and_merge(const Pyramid& pyramid, int count, const CascadeOptions& options,
                   int32_t* labels);

struct RefinementHooks {
  std::function<RegionSums(const Colors& level, const int32_t* labels)> measure;
  std::function<void(const Colors& level, const int32_t* labels)> on_refined;  // optional
};

// Refines the labels from the top level to the full resolution, and pops the pyramid's levels. The
// initial labels are `top_labels`, or `labels` if the pyramid has only one level.
void refine_coarse_to_fine(Pyramid& pyramid, Buffer<int32_t> top_labels, int count,
                           const CascadeOptions& options, const RefinementHooks& hooks,
                           int32_t* labels);

// A coarse pixel can span a gap in the mask, which disconnects its label at full resolution.
inline void enforce_connectivity(const Colors& colors, int count, int32_t* labels) {
  if (colors.is_masked()) keep_largest_components(colors, count, true, labels);
}

}  // namespace superpix
