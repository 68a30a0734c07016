// Detects that the regions were grown on a frame that does not represent the clip. Tracking only
// adjusts boundaries, so the layout of a masked, blank, noisy or blurred frame would persist.
#pragma once

#include "color/colors.hpp"

namespace superpix {

// Estimated from a sample of the pixels. Differences are in color units, summed over the channels.
struct FrameStatistics {
  int64_t valid_pixel_count = 0;
  float contrast = 0;  // the median difference between distant pixels
  float detail = 0;    // the mean second difference between adjacent pixels
};
FrameStatistics measure_frame_statistics(const Colors& colors);

class DriftDetector {
 public:
  DriftDetector() = default;
  // `reference` describes the frame on which the regions were grown.
  explicit DriftDetector(FrameStatistics reference) : reference_(reference) {}

  // Returns true once enough consecutive frames differ from the reference: as many as have matched
  // it, up to a limit. So a poor first frame is replaced at once, and a later glitch is ignored.
  bool add_frame(FrameStatistics statistics);

 private:
  FrameStatistics reference_;
  int match_count_ = 1, mismatch_count_ = 0;
};

}  // namespace superpix
