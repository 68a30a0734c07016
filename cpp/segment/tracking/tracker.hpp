// Temporally consistent superpixels. Instead of growing new regions, the tracker warps those of the
// previous frame and fills the gaps. Cascade then merges them to the count, and refines them with
// color models that are averaged over time. docs/architecture.md explains each step.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "segment/cascade/cascade.hpp"
#include "segment/tracking/drift.hpp"
#include "segment/tracking/static_regions.hpp"
#include "segment/tracking/warp.hpp"

namespace superpix {

// An exception leaves a tracker partly updated, so callers update a copy. Copies share their large
// members.
class Tracker {
 public:
  // All frames must be 2-D, with the same size and normalization. `count` must not exceed the
  // number of valid pixels.
  void update(const Colors& colors, int count, CascadeOptions options, int32_t* labels);

  // Rebuilds the color state from `last`, the previous frame in the next frame's normalization.
  void rescale(const Colors& last, int threads);

  // Returns the track id of each label.
  const std::vector<int64_t>& ids() const { return ids_; }

  // Returns whether the last update grew new regions instead of propagating the previous ones.
  bool restarted() const { return restarted_; }

 private:
  // The mapping between the regions of the previous and the current frame.
  struct Correspondence {
    std::vector<int32_t> origins;        // for each new label, the old one that it continues, or -1
    std::vector<int32_t> static_labels;  // see restore_static_boundaries
  };

  // Labels the top pyramid level. Returns nullopt at a scene cut.
  std::optional<Correspondence> propagate_regions(const Pyramid& pyramid, const PaddedFrame& frame,
                                                  int count, const CascadeOptions& options,
                                                  int32_t* labels);
  void refine_boundaries(Pyramid& pyramid, Buffer<int32_t> top_labels,
                         const Correspondence& correspondence, const CascadeOptions& options,
                         FrameState& current, int32_t* labels) const;
  void assign_track_ids(const Correspondence& correspondence, int count);

  std::optional<FrameState> previous_;
  ChangeDetector changes_;
  DriftDetector drift_;
  bool restarted_ = false;
  // The previous labels at full resolution, or null while the camera moves.
  std::shared_ptr<const PooledVector<Run>> previous_runs_;
  int height_ = 0;  // the pyramid height
  std::vector<Shift> shifts_;
  std::vector<int64_t> ids_;
  int64_t next_id_ = 0;
};

}  // namespace superpix
