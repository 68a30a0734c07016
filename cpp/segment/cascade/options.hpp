// Options shared by all stages of cascade.
#pragma once

#include "boundaries/boundary_map.hpp"
#include "segment/cascade/tuning.hpp"

namespace superpix {

// The compactness at which the constants were fitted.
constexpr float kFittedCompactness = 10;

// One level of the pyramid.
struct Level {
  const Colors& colors;
  const Colors* edge_map = nullptr;  // the boundary map, or null
};

struct CascadeOptions {
  float compactness = kFittedCompactness;
  int threads = 1;
  const BoundaryMap* boundary_map = nullptr;
  Tuning tuning = {};

  Level full_level(const Colors& colors) const {
    return {colors, boundary_map ? &boundary_map->edge_map : nullptr};
  }

  // Returns the factor for the weight of every squared spatial distance.
  float spatial_factor() const {
    return compactness * compactness / (kFittedCompactness * kFittedCompactness);
  }
};

inline CascadeOptions make_cascade_options(const Colors& colors, const BoundaryMap* boundary_map,
                                           float compactness = kFittedCompactness,
                                           int threads = 1) {
  return {compactness, threads, boundary_map, get_default_tuning(boundary_map, colors.is_volume())};
}

}  // namespace superpix
