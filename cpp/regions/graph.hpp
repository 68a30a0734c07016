// The region adjacency graph, with the boundary length of each edge.
#pragma once

#include <vector>

#include "color/colors.hpp"
#include "regions/graph.kernel.hpp"

namespace superpix {

// Returns the relative lengths of a pixel's faces, or their areas in a volume.
FaceWeights compute_face_weights(const Colors& colors);

using EdgeList = PooledVector<Edge>;

// Returns one edge per pair of adjacent regions. Labels must be below `count`. If `colors` is null,
// Edge::measure_sum is 0.
EdgeList find_edges(LabelView labels, int count, const Colors* colors,
                    EdgeMeasure measure = EdgeMeasure::difference);

// Returns each edge in both directions, sorted by (a, b). Lengths are unweighted face counts.
EdgeList find_directed_edges(LabelView labels, int count, const Colors& colors);

// Maps regions through `label_map`, merges parallel edges and removes self-loops.
void contract_edges(EdgeList& edges, const int32_t* label_map);

}  // namespace superpix
