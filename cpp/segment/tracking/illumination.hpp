// Scene cut detection and illumination compensation.
#pragma once

#include <span>
#include <vector>

#include "regions/region_sums.kernel.hpp"
#include "segment/tracking/motion.hpp"

namespace superpix {

// Compares the mean color of each region of `labels` with the mean at its shifted position. A
// per-pixel comparison would fail wherever a fine texture has moved by a fraction of a pixel.
class FrameComparison {
 public:
  FrameComparison(const PaddedFrame& before, const PaddedFrame& after, LabelView labels,
                  std::span<const Shift> shifts);

  // Returns the fraction of the new frame's variance that no gain and offset of the old explains.
  float compute_unexplained_variance() const;

  // Maps `frame` and `models` to the new illumination, for each field that has clearly changed.
  void compensate_illumination(PaddedFrame& frame, std::span<RegionMoments> models) const;

 private:
  // The statistics of one field, in PaddedFrame's 8-bit units.
  struct Field {
    double mean_before, mean_after, variance_before, variance_after, covariance;
  };
  std::vector<Field> fields_;
  float unit_;
};

}  // namespace superpix
