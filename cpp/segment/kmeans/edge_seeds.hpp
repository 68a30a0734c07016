// BSLIC's seeds: moving centers, plus an edge center for each S x S window that contains an edge.
#pragma once

#include <vector>

#include "segment/seeds.hpp"

namespace superpix {

struct EdgeSeeds {
  std::vector<Seed> seeds;  // the moving centers, then the edge centers
  int moving_centers;
};

// Returns `count` seeds in total, like generate_seeds. `edge_map` is height x width, with values 0
// or 1.
EdgeSeeds generate_edge_seeds(const Colors& colors, const uint8_t* edge_map, int count,
                              bool hexagonal);

}  // namespace superpix
