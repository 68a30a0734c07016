#include "segment/tracking/tracker.hpp"

#include <algorithm>
#include <cmath>

#include "regions/labels.hpp"
#include "segment/cascade/merge.hpp"
#include "segment/tracking/illumination.hpp"

namespace superpix {
namespace {

constexpr int kFineLevels = 2;                 // the levels from FrameState::coarse to fine
constexpr float kSceneCutThreshold = 0.17;     // see compute_unexplained_variance
constexpr float kGlobalChangeThreshold = 1.5;  // a median change, in color units
constexpr float kTrackPenalty = 4;             // see Merger::set_tracks
constexpr float kHistoryWeight = 0.8;          // the weight of earlier frames in a region's colors
constexpr float kMinMoveGain = 10;             // see Tuning
constexpr int kMaxRegionsPerStatic = 8;        // with fewer static regions, the camera is moving

// Gives each continued region its old label if that is below the count, and the other regions the
// unused labels. Returns the origins by new label.
std::vector<int32_t> reuse_labels(const std::vector<int32_t>& origins, MutableLabelView labels) {
  const int count = origins.size();
  std::vector<int32_t> label_map(count, -1), sorted(count, -1);
  for (int i = 0; i < count; ++i) {
    if (0 <= origins[i] && origins[i] < count) sorted[label_map[i] = origins[i]] = origins[i];
  }
  for (int i = 0, next_label = 0; i < count; ++i) {
    if (label_map[i] >= 0) continue;
    while (sorted[next_label] >= 0) ++next_label;
    sorted[label_map[i] = next_label++] = origins[i];
  }
  remap_labels({labels, labels.data}, label_map.data(), labels.data);
  return sorted;
}

// Returns the old region that each of the `count` regions of `labels` continues, or -1. Each region
// selects a region of `previous` by a majority vote of its pixels, and each old region continues in
// the largest of those overlaps.
std::vector<int32_t> match_regions(const LevelLabels& previous, const std::vector<int32_t>& origins,
                                   const Colors& colors, const int32_t* labels, int count) {
  const LabelView old_labels = previous.view();
  const auto for_each_overlap = [&](auto visit) {
    InterruptCounter interrupts;
    for (Offset y = 0; y < colors.height; ++y) {
      interrupts.add_work(colors.width);
      const int32_t* old_row = old_labels.data + (y << colors.downsample_counts.rows >>
                                                  previous.downsample_counts.rows) *
                                                     old_labels.width;
      for (Offset x = 0; x < colors.width; ++x) {
        const int32_t label = labels[y * colors.width + x],
                      old = old_row[x << colors.downsample_counts.columns >>
                                    previous.downsample_counts.columns];
        if (label >= 0) visit(label, old);
      }
    }
  };
  // The Boyer-Moore majority vote, followed by a count of each winner.
  std::vector<int32_t> candidates(count, -1), votes(count, 0), overlaps(count, 0);
  for_each_overlap([&](int32_t label, int32_t old) {
    if (votes[label] == 0) candidates[label] = old;
    votes[label] += candidates[label] == old ? 1 : -1;
  });
  for_each_overlap(
      [&](int32_t label, int32_t old) { overlaps[label] += candidates[label] == old; });
  std::vector<int32_t> successors(origins.size(), -1), matches(count, -1);
  for (int label = 0; label < count; ++label) {
    if (candidates[label] < 0) continue;
    int32_t& successor = successors[candidates[label]];
    if (successor < 0 || overlaps[label] > overlaps[successor]) successor = label;
  }
  for (size_t old = 0; old < origins.size(); ++old) {
    if (successors[old] >= 0) matches[successors[old]] = origins[old];
  }
  return matches;
}

PooledVector<RegionMoments> compute_models(const RegionSums& sums, int group_count) {
  PooledVector<RegionMoments> models =
      make_vector<RegionMoments>(size_t(sums.count()) * group_count);
  sums.compute_moments(models.data());
  return models;
}

}  // namespace

std::optional<Tracker::Correspondence> Tracker::propagate_regions(const Pyramid& pyramid,
                                                                  const PaddedFrame& frame,
                                                                  int count,
                                                                  const CascadeOptions& options,
                                                                  int32_t* labels) {
  const Colors& colors = pyramid.top().colors;
  const int old_count = shifts_.size();
  const LabelView regions = previous_->coarse.view();
  const ChangeStatistics changes = measure_changes(previous_->frame, frame, regions);
  const auto changed = changes_.find_changed_regions(frame, regions, old_count, changes.noise);
  // Require a global change: on a uniform background, one new object would look like a scene cut.
  const bool is_global_change = changes.median >= kGlobalChangeThreshold;
  if (is_global_change)
    FrameComparison(previous_->frame, frame, regions, shifts_)
        .compensate_illumination(previous_->frame, previous_->models);
  shifts_ = estimate_motion(previous_->frame, frame, regions, shifts_);
  if (is_global_change &&
      FrameComparison(previous_->frame, frame, regions, shifts_).compute_unexplained_variance() >
          kSceneCutThreshold)
    return std::nullopt;
  // A textureless region appears unchanged, but must follow a camera shift of a pixel or more.
  std::vector<bool> is_static(old_count);
  for (int old = 0; old < old_count; ++old) {
    const auto [x, y] = round_shift(shifts_[old]);
    is_static[old] = !changed[old] && (!is_global_change || (x == 0 && y == 0));
    if (is_static[old]) shifts_[old] = {0, 0};
  }
  warp_labels(*previous_, colors, shifts_, changed, labels);
  const std::vector<int32_t> origins = label_components(colors, old_count, count, labels);
  Merger merger(pyramid.top(), pyramid.finer(), labels, origins.size(), options);
  merger.set_tracks(origins, kTrackPenalty);
  merger.merge_to(count);
  merger.relabel(labels, labels);

  Correspondence correspondence = {.origins = reuse_labels(merger.origins(), {colors, labels}),
                                   .static_labels = std::vector<int32_t>(old_count, -1)};
  for (int label = 0; label < merger.count(); ++label) {
    const int32_t old = correspondence.origins[label];
    if (old >= 0 && is_static[old]) correspondence.static_labels[old] = label;
  }
  return correspondence;
}

void Tracker::refine_boundaries(Pyramid& pyramid, Buffer<int32_t> top_labels,
                                const Correspondence& correspondence, const CascadeOptions& options,
                                FrameState& current, int32_t* labels) const {
  const Colors& full = pyramid.at(0).colors;
  const int count = correspondence.origins.size(), height = pyramid.height();
  const auto measure = [&](const Colors& level, const int32_t* level_labels) {
    RegionSums sums(level, level_labels, count, options.threads);
    if (!previous_) return sums;
    for_each_index(count, [&](int label) {
      if (const Offset old = correspondence.origins[label]; old >= 0)
        sums.blend(label, &previous_->models[old * full.group_count], kHistoryWeight);
    });
    return sums;
  };
  const auto store_level = [&](const Colors& level, const int32_t* level_labels) {
    if (pyramid.height() == std::max(height - kFineLevels, 0))
      current.fine = LevelLabels(level, level_labels);
    if (pyramid.height() < height) return;
    current.coarse = LevelLabels(level, level_labels);
    current.models = compute_models(measure(level, level_labels), full.group_count);
  };
  if (height == 0) std::copy_n(top_labels.data(), full.pixels(), labels);
  refine_coarse_to_fine(pyramid, std::move(top_labels), count, options,
                        {.measure = measure, .on_refined = store_level}, labels);
}

// Mask components that appear only at full resolution have labels beyond `correspondence`.
void Tracker::assign_track_ids(const Correspondence& correspondence, int count) {
  std::vector<int64_t> ids;
  std::vector<Shift> shifts;
  for (const int32_t old : correspondence.origins) {
    ids.push_back(old < 0 ? next_id_++ : ids_[old]);
    shifts.push_back(old < 0 ? Shift{0, 0} : shifts_[old]);
  }
  while (int(ids.size()) < count) ids.push_back(next_id_++);
  ids_ = std::move(ids);
  shifts_ = std::move(shifts);
}

void Tracker::update(const Colors& colors, int count, CascadeOptions options, int32_t* labels) {
  if (count == 0) {
    std::fill_n(labels, colors.pixels(), -1);
    previous_.reset();
    restarted_ = true;
    ids_.clear();
    return;
  }
  // Motion estimation ignores predicted maps, which add no information and amplify noise.
  const bool has_user_map = options.boundary_map && options.boundary_map->embedding.cells.empty();
  Pyramid pyramid(options.full_level(colors));
  FrameState current;
  Buffer<int32_t> top_labels;
  const auto prepare_top_level = [&] {
    current.frame = PaddedFrame(has_user_map ? pyramid.top() : Level{pyramid.top().colors});
    top_labels = Buffer<int32_t>(pyramid.top().colors.pixels());
  };
  // Propagation needs the previous frame's level, where a mask can leave too few valid pixels.
  std::optional<Correspondence> correspondence;
  while (previous_ && pyramid.height() < height_) pyramid.push(options.threads);
  if (previous_ && pyramid.top().colors.valid_pixels >= count) {
    prepare_top_level();
    correspondence = propagate_regions(pyramid, current.frame, count, options, top_labels.data());
  }
  const FrameStatistics statistics = measure_frame_statistics(colors);
  restarted_ = !correspondence || drift_.add_frame(statistics);
  if (restarted_) {
    // Discard all state except the track ids, which continue unless this is a scene cut.
    const LevelLabels propagated =
        correspondence ? LevelLabels(pyramid.top().colors, top_labels.data()) : LevelLabels();
    previous_.reset();
    pyramid = build_pyramid(colors, count, options);
    height_ = pyramid.height();
    prepare_top_level();
    const Colors& coarse = pyramid.top().colors;
    const int region_count = grow_and_merge(pyramid, count, options, top_labels.data());
    correspondence = Correspondence{
        .origins = correspondence
                       ? reuse_labels(match_regions(propagated, correspondence->origins, coarse,
                                                    top_labels.data(), region_count),
                                      {coarse, top_labels.data()})
                       : std::vector<int32_t>(region_count, -1),
        .static_labels = {}};
    std::ranges::fill(shifts_, Shift{0, 0});
    changes_ = ChangeDetector(current.frame, coarse);
    drift_ = DriftDetector(statistics);
  } else {
    options.tuning.min_move_gain = kMinMoveGain;
    options.tuning.coarse_sweeps = 1;
  }
  refine_boundaries(pyramid, std::move(top_labels), *correspondence, options, current, labels);

  const int regions = correspondence->origins.size();
  const size_t static_count = std::ranges::count_if(correspondence->static_labels,
                                                    [](int32_t label) { return label >= 0; });
  const bool is_camera_static =
      kMaxRegionsPerStatic * static_count >= correspondence->static_labels.size();
  if (is_camera_static && static_count > 0 && previous_runs_) {
    restore_static_boundaries(colors, *previous_runs_, correspondence->static_labels, regions,
                              labels);
  } else if (height_ > 0) {
    enforce_connectivity(colors, regions, labels);
  }
  previous_runs_ =
      is_camera_static ? std::make_shared<PooledVector<Run>>(find_runs({colors, labels})) : nullptr;
  assign_track_ids(*correspondence, colors.is_masked()
                                        ? *std::max_element(labels, labels + colors.pixels()) + 1
                                        : regions);
  previous_ = std::move(current);
}

void Tracker::rescale(const Colors& last, int threads) {
  if (!previous_) return;
  Pyramid pyramid({last});
  while (pyramid.height() < height_) pyramid.push(threads);
  const Colors& coarse = pyramid.top().colors;
  previous_->frame = PaddedFrame(pyramid.top());
  changes_ = ChangeDetector(previous_->frame, coarse);
  previous_->models =
      compute_models(RegionSums(coarse, previous_->coarse.labels->data(), shifts_.size(), threads),
                     coarse.group_count);
}

}  // namespace superpix
