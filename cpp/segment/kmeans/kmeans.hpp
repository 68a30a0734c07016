// Local k-means: SLIC (Achanta et al. 2012), SLICO and BSLIC (Symmetry 9(3), 31, 2017).
//
// Each center is compared with the pixels of a window around it. SLICO divides the color term by
// each cluster's maximum so far. BSLIC adds fixed centers, and penalizes pixels that an edge
// occludes. Unlike the papers, we subsample the rows before the last iteration, test occlusion only
// in the last two, and update the colors of fixed centers.
#pragma once

#include <vector>

#include "segment/seeds.hpp"

namespace superpix {

struct KMeansOptions {
  float compactness = 10;
  int iteration_count = 10;
  bool subsample = true;
  bool adaptive = false;  // SLICO
  int fixed_centers = 0;  // the number of trailing seeds that do not move
  float tolerance = 0;    // stop when the mean shift is below this fraction of the spacing
  int threads = 1;
  bool connected = true;              // keep only the largest component of each label
  bool keep_count = true;             // see keep_largest_components
  const uint8_t* edge_map = nullptr;  // height x width, or null for no occlusion test
};

// Label i is the cluster of seed i, and has at least one pixel. If `connected` is false, pixels
// outside every window get the label seeds.size().
void run_kmeans(const Colors& colors, const std::vector<Seed>& seeds, const KMeansOptions& options,
                int32_t* labels);

}  // namespace superpix
