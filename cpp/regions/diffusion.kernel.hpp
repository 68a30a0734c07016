// Weighted sums over each region's neighbors.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

struct Neighbor {
  double weight;
  int32_t region;
};

// CSR adjacency: region i has the neighbors [offsets[i], offsets[i + 1]).
struct NeighborLists {
  const Offset* offsets;
  const Neighbor* neighbors;
  int count;
};

constexpr int kColumnsPerBatch = 4;

// Sets row i of `out` to self_factors[i] * base[i] plus the weighted sum of its neighbors' rows of
// `values`. `width` is the row length, and must be a multiple of kColumnsPerBatch.
SUPERPIX_KERNEL(add_neighbors,
                void(const NeighborLists& lists, const double* self_factors, const double* base,
                     const double* values, Offset width, double* out));

}  // namespace superpix
