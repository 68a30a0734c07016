// Detection of the pixel faces between regions.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// An edge of the region adjacency graph.
struct Edge {
  int32_t a, b;       // a < b
  int32_t length;     // the weighted count of shared faces
  float measure_sum;  // the EdgeMeasure in field steps, summed along the boundary
};

// The quantity that Edge::measure_sum accumulates.
enum class EdgeMeasure {
  difference,  // the color distance across a face
  mean         // the mean of the two pixels, for a boundary map
};

// The contribution of one face to Edge::length. All are 1 unless pixels are strongly anisotropic.
struct FaceWeights {
  int32_t vertical, horizontal, between_planes;
};

// Writes an edge for each face between different labels to the right of, below, or behind a pixel
// of `row`, and returns their count. `labels` points to that row. If `colors` has no channels,
// Edge::measure_sum is 0.
SUPERPIX_KERNEL(find_boundary_faces, int(const ColorView& colors, EdgeMeasure measure, int row,
                                         const int32_t* labels, FaceWeights lengths, Edge* out));

}  // namespace superpix
