// The cost of merging two regions.
#pragma once

#include "regions/graph.kernel.hpp"
#include "regions/region_sums.kernel.hpp"
#include "simd/kernel.hpp"

namespace superpix {

// The mean color of a region's neighbors, weighted by boundary length, and the region's size.
struct RegionContext {
  float neighbor_mean[kFields], size;
};

// The features of a region that are summed over all channel groups.
struct RegionFeatures {
  float lightness_variance, chroma_variance;  // all channels except a and b count as lightness
  float squared_detail;                       // the squared mean of measure_detail
  float y;
};

// A region's mean embedding and mean boundary probability. Each half is loaded as one vector.
struct BoundaryFeatures {
  float embedding[6], probability, padding;
};

// The inputs of the merge cost. Each feature set has its own network.
enum class FeatureSet {
  colors,
  map,     // colors and the user's boundary map
  network  // colors, the predicted boundary map and its embedding
};
constexpr int kFeatureCounts[] = {14, 18, 18};

// The region data and weights for compute_merge_costs; see merge_costs.kernel.cpp.
struct CostParameters {
  const RegionMoments* models;
  const RegionContext* contexts;
  const RegionFeatures* region_features;
  const BoundaryFeatures* boundary_features;  // unused for FeatureSet::colors
  const float* planes;                        // the centroids' z, or null in 2-D
  FeatureSet feature_set;
  float pixel_area;  // in full-resolution pixels
  int group_count;
  bool lab;
  float unit, superpixel_area;
  float length_weight;  // multiplies a squared length
  float spatial, aspect, plane_weight, smaller_power, total_power, length_power, min_probability;
};

// An MLP from the log2 features to the log2 probability of a true boundary between two regions.
template <int kFeatures, int kUnits>
struct MergeNetwork {
  float weights[kUnits][kFeatures], biases[kUnits], output_weights[kUnits], output_bias;
};

// A cost is stored in 16 bits, as log2(cost) * kLevelsPerOctave + 2^15.
constexpr int kCostBits = 16, kLevelsPerOctave = 256;

// Writes `neighbor_mean` for each of `count` regions and each channel group.
SUPERPIX_KERNEL(compute_contexts, void(const Edge* edges, int size, const RegionMoments* models,
                                       int count, int group_count, RegionContext* contexts));

// Writes the quantized cost of each edge, and a row of `features` unless that is null. `edges` must
// be readable, and `costs` writable, for kVectorPadding elements past `count`.
SUPERPIX_KERNEL(compute_merge_costs,
                void(const Edge* edges, int count, const CostParameters& parameters, int32_t* costs,
                     float* features));

}  // namespace superpix
