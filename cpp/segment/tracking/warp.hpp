// Warping of the previous frame's labels to the next frame, on the coarsest pyramid level.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "regions/region_sums.kernel.hpp"
#include "segment/tracking/motion.hpp"

namespace superpix {

// A label map at one pyramid level.
struct LevelLabels {
  Extent extent;
  DownsampleCounts downsample_counts;
  std::shared_ptr<Buffer<int32_t>> labels;  // never modified, so copies share them

  LevelLabels() = default;
  LevelLabels(const Colors& colors, const int32_t* source);
  LabelView view() const { return {extent, labels->data()}; }
};

// The state kept from the previous frame. `fine` gives moving boundaries subpixel accuracy on the
// coarse level.
struct FrameState {
  PaddedFrame frame;
  LevelLabels coarse, fine;
  PooledVector<RegionMoments> models;  // per region and channel group
};

// Writes each region at its shifted position. Where regions overlap, the lower data cost wins. A
// pixel is an outlier if its data cost is high and its region has `changed`. Outliers and uncovered
// pixels are grouped into square patches with labels of at least `shifts.size()`.
void warp_labels(const FrameState& previous, const Colors& colors, std::span<const Shift> shifts,
                 std::span<const uint8_t> changed, int32_t* labels);

// Gives each connected component its own label, and splits the largest until there are at least
// `target_count`. Returns the old region that each component continues, or -1.
std::vector<int32_t> label_components(Extent extent, int old_count, int target_count,
                                      int32_t* labels);

}  // namespace superpix
