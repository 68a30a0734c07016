// Merging of adjacent regions in order of cost, without a heap. In each iteration every region
// proposes its cheapest edge, a greedy matching selects the cheapest of these candidates, and the
// graph is contracted.
#pragma once

#include <vector>

#include "regions/graph.hpp"
#include "regions/region_sums.hpp"
#include "segment/cascade/merge_costs.kernel.hpp"
#include "segment/cascade/options.hpp"

namespace superpix {

struct EdgeCosts {
  EdgeList edges;
  std::vector<float> features;  // one row per edge
  std::vector<int32_t> costs;
};

class Merger {
 public:
  // `labels` must be -1 or in [0, count), and each must be connected. Texture is measured on
  // `finer`, which is `level` or the next finer level.
  Merger(Level level, const Colors& finer, const int32_t* labels, int count,
         const CascadeOptions& options);

  // Region i continues the track origins[i], or none if that is negative. Merging two tracks ends
  // the smaller one, and multiplies the cost by 2^`octaves`.
  void set_tracks(std::vector<int32_t> origins, float octaves);
  const std::vector<int32_t>& origins() const { return origins_; }

  // Merges until `target` regions remain. If the mask has more components than `target`, each keeps
  // a number of regions proportional to its area, and at least one.
  void merge_to(int target);

  // Maps the constructor's `labels` to the merged labels. `out` may alias `labels`.
  void relabel(const int32_t* labels, int32_t* out) const;

  int count() const { return sums_.count(); }

  FeatureSet feature_set() const;

  // Used by the tests and by tools/fit_merge_network.py.
  EdgeCosts export_edge_costs(int target);

 private:
  int get_reachable_count(int target) const;
  void compute_edge_costs(int target, float* features = nullptr);
  void run_merge_iteration(int max_merge_count);
  void inherit_origins(const PooledVector<int32_t>& label_map, int count);

  const Colors& colors_;
  const CascadeOptions& options_;
  RegionSums sums_;
  EdgeList edges_;
  PooledVector<int32_t> merged_labels_;           // indexed by the initial label
  PooledVector<float> details_;                   // per-region sums; see measure_detail
  PooledVector<BoundaryFeatures> boundary_sums_;  // per-region sums; empty without a boundary map
  std::vector<int32_t> origins_;                  // empty unless tracking
  int32_t track_penalty_ = 0;
  Buffer<RegionMoments> models_;
  Buffer<RegionContext> contexts_;
  Buffer<RegionFeatures> region_features_;
  Buffer<float> planes_;
  Buffer<BoundaryFeatures> boundary_features_;
  Buffer<int32_t> costs_;
};

}  // namespace superpix
