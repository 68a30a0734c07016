// One step of region growing.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// A candidate label for a pixel. `key` holds the float bits of the squared distance, because
// non-negative floats sort like their bits.
struct QueueEntry {
  int32_t pixel, key, label;
  int32_t bucket;  // increases by kBucketsPerOctave when the key doubles
};
constexpr int kBucketsPerOctave = 8, kBuckets = 28 * kBucketsPerOctave;

// The state of a pixel. Until it is assigned, `state` is its lowest queued key. Afterward it is
// ~label, which is negative, so one comparison rejects all later entries.
struct Cell {
  int32_t word, state;  // `word` is the color in the first channel group
};
constexpr int32_t kFrozen = 1 << 30;  // flag in `word`: queued, and excluded from inspection by EIR

// Pixels are indices into the padded channel group.
struct GrowthState {
  Cell* cells;
  const int32_t* words;
  const int32_t* edge_map;                  // or null
  int32_t pitch, plane_pitch, group_count;  // plane_pitch is 0 in 2-D
  Offset group_stride;
  double* sums;  // per cluster: (x, y, z, 0), then (three fields, size) per channel group
  float field_weights[kFields], spatial_weight, row_weight, plane_weight, edge_weight,
      eir_threshold;
  int32_t min_bucket;    // the lowest bucket for new entries
  int32_t bucket_width;  // a power of two
};

constexpr int kMaxSides = 6;  // left, right, up, down, and the planes before and after

// The queue entries for the face neighbors of a batch of pixels. Pixel i uses the slots i, i +
// kSize, and so on. `improved` lists the slots whose key is the lowest so far for their pixel.
struct Inspection {
  static constexpr int kSize = 64, kSlotCount = kMaxSides * kSize;
  QueueEntry entries[kSlotCount];
  int32_t improved[kSlotCount + 8];
  int count;  // the length of `improved`
};

// Processes up to Inspection::kSize entries. Each entry that still has its pixel's lowest key
// assigns the label, adds the pixel to the cluster, and inspects the neighbors.
SUPERPIX_KERNEL(expand_frontier, void(const GrowthState& growth, const QueueEntry* popped,
                                      int count, Inspection& out));

}  // namespace superpix
