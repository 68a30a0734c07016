// Diffusion of values on a weighted region graph, in time linear in the size of the graph.
#pragma once

#include <span>

#include "support/views.hpp"

namespace superpix {

// Edge i connects regions pairs[2 i] and pairs[2 i + 1]. Each region also has a self weight. All
// weights are non-negative.
struct WeightedGraph {
  const int32_t* pairs;
  std::span<const double> weights, self_weights;
};

// In both functions, `values` and `out` have one row of `columns` values per region.

// Each iteration sets a region to the weighted mean of its initial values and its neighbors'
// current values. A region whose weights are all zero keeps its values.
void diffuse_values(const WeightedGraph& graph, const double* values, int columns,
                    int iteration_count, double* out);

// Solves (diag(self_weights) + L) out = values by conjugate gradients, where L is the graph
// Laplacian. The self weights must be positive.
void solve_diffusion(const WeightedGraph& graph, const double* values, int columns, double* out);

}  // namespace superpix
