// The boundary probability map that guides cascade. It comes from the user or from the network.
#pragma once

#include "boundaries/network.hpp"
#include "color/colors.hpp"

namespace superpix {

// A feature vector for each cell of the image. The squared distance between two vectors estimates
// the odds that their cells belong to different objects.
struct Embedding {
  static constexpr int kLength = 6;
  struct Cell {
    int16_t values[kLength];  // fixed point with kValueBits fractional bits
  };

  PooledVector<Cell> cells;  // empty unless the network predicted the map
  int height = 0, width = 0;
  DownsampleCounts downsample_counts = {};  // relative to the full resolution
};

struct BoundaryMap {
  Colors edge_map;  // one channel at full resolution; kFieldMax means probability 1
  Embedding embedding = {};
};

// `probabilities` has one value in [0, 1] for each pixel of `colors`.
BoundaryMap make_boundary_map(const Colors& colors, const float* probabilities, int threads);

// Runs the network on pyramid level `level`, and upsamples the map to the size of `colors`.
BoundaryMap predict_boundary_map(const Colors& colors, const Network& network, int level,
                                 int threads);

}  // namespace superpix
