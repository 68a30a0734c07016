#include "segment/tracking/static_regions.hpp"

#include <algorithm>
#include <cstdlib>

#include "regions/connectivity.hpp"

namespace superpix {
namespace {

// Calls visit(pixel, index, bytes) for each pixel of each channel group. `index` counts the calls.
template <class Visit>
void for_each_pixel(const PaddedFrame& frame, Extent extent, Visit visit) {
  size_t index = 0;
  InterruptCounter interrupts;
  for (int group = 0; group < frame.group_count; ++group) {
    for (Offset y = 0; y < extent.height; ++y) {
      interrupts.add_work(extent.width);
      const uint32_t* row = frame.origin() + group * frame.group_stride + y * frame.pitch;
      for (int x = 0; x < extent.width; ++x) visit(y * extent.width + x, index++, row[x]);
    }
  }
}

int compute_change(uint32_t a, uint32_t b) {
  int change = 0;
  for (int shift = 0; shift < 32; shift += 8)
    change += std::abs(int(a >> shift & 255) - int(b >> shift & 255));
  return change;
}

}  // namespace

ChangeStatistics measure_changes(const PaddedFrame& last, const PaddedFrame& frame,
                                 LabelView labels) {
  std::vector<int> changes;
  for (Offset y = 0; y < labels.height; y += 1 + labels.height / 8) {
    for (int x = 0; x < labels.width; ++x) {
      const Offset index = y * frame.pitch + x;
      if (labels.data[y * labels.width + x] >= 0)
        changes.push_back(compute_change(last.origin()[index], frame.origin()[index]));
    }
  }
  if (changes.empty()) return {0, 0};
  const auto select_quartile = [&](int index) {
    const auto nth = changes.begin() + changes.size() * index / 4;
    std::ranges::nth_element(changes, nth);
    return *nth * frame.unit;
  };
  return {select_quartile(1), select_quartile(2)};
}

ChangeDetector::ChangeDetector(const PaddedFrame& frame, Extent extent)
    : reference_(extent.pixels() * frame.group_count) {
  for_each_pixel(frame, extent,
                 [&](Offset, size_t index, uint32_t bytes) { reference_[index] = bytes; });
}

std::vector<uint8_t> ChangeDetector::find_changed_regions(const PaddedFrame& frame,
                                                          LabelView labels, int count,
                                                          float noise) {
  constexpr float kMinChange = 4, kMaxChange = 20,
                  kNoiseFactor = 5;  // the limits are in color units
  const int threshold = std::clamp(kNoiseFactor * noise, kMinChange, kMaxChange) / frame.unit;
  std::vector<uint8_t> changed(count + 1, false);
  uint8_t* flags = changed.data() + 1;  // makes the label -1 a valid index
  for_each_pixel(frame, labels, [&](Offset pixel, size_t index, uint32_t bytes) {
    flags[labels.data[pixel]] |= compute_change(bytes, reference_[index]) > threshold;
  });
  for_each_pixel(frame, labels, [&](Offset pixel, size_t index, uint32_t bytes) {
    reference_[index] = flags[labels.data[pixel]] ? bytes : reference_[index];
  });
  changed.erase(changed.begin());
  return changed;
}

void restore_static_boundaries(const Colors& colors, const PooledVector<Run>& previous,
                               std::span<const int32_t> static_labels, int count, int32_t* labels) {
  const auto get_pixels = [&](const Run& run) {
    return std::span(labels + Offset{run.row} * colors.width + run.begin, run.end - run.begin);
  };
  // A region is restored only if it overlaps its previous pixels, so that no region vanishes.
  std::vector<uint8_t> flags(count + 1, false);
  uint8_t* is_restorable = flags.data() + 1;
  const auto get_label = [&](const Run& run) {
    return size_t(run.label) < static_labels.size() ? static_labels[run.label] : -1;
  };
  for_each_element(previous, [&](const Run& run) {
    const int32_t static_label = get_label(run);
    if (static_label >= 0 && !is_restorable[static_label])
      is_restorable[static_label] = std::ranges::count(get_pixels(run), static_label) > 0;
  });
  for_each_element(previous, [&](const Run& run) {
    const int32_t static_label = get_label(run);
    if (!is_restorable[static_label]) return;
    for (int32_t& label : get_pixels(run)) {
      if (label != static_label && is_restorable[label]) label = static_label;
    }
  });
  keep_largest_components(colors, count, true, labels);
}

}  // namespace superpix
