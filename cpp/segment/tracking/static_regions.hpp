// Static regions keep their previous boundaries, which noise would otherwise make jitter.
#pragma once

#include <span>
#include <vector>

#include "regions/runs.hpp"
#include "segment/tracking/motion.hpp"

namespace superpix {

// Statistics of the pixel differences between consecutive frames, in color units.
struct ChangeStatistics {
  float noise;  // the lower quartile, which is robust to moving edges
  float median;
};
ChangeStatistics measure_changes(const PaddedFrame& last, const PaddedFrame& frame,
                                 LabelView labels);

// Finds the regions whose pixels have changed by more than the noise. Each region is compared with
// the frame of its last change, so that slow changes accumulate.
class ChangeDetector {
 public:
  ChangeDetector() = default;
  ChangeDetector(const PaddedFrame& frame, Extent extent);

  // Returns one flag for each of the `count` regions of `labels`.
  std::vector<uint8_t> find_changed_regions(const PaddedFrame& frame, LabelView labels, int count,
                                            float noise);

 private:
  PooledVector<uint32_t> reference_;  // one plane of pixels per channel group
};

// Restores the previous labels of the pixels between static regions. `static_labels` maps each
// previous label to its new one if it is static, and to -1 otherwise. Each of the `count` labels
// stays connected.
void restore_static_boundaries(const Colors& colors, const PooledVector<Run>& previous,
                               std::span<const int32_t> static_labels, int count, int32_t* labels);

}  // namespace superpix
