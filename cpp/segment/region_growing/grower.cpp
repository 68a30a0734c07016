#include "segment/region_growing/grower.hpp"

#include <algorithm>

#include "segment/region_growing/frontier.kernel.hpp"
#include "segment/region_growing/queues.hpp"

namespace superpix {
namespace {

class Grower {
 public:
  Grower(const Colors& colors, const GrowOptions& options, size_t count)
      : colors_(colors),
        cells_(colors.group_stride + 1),
        sums_(make_vector<double>(count * 4 * (1 + colors.group_count))) {
    const auto weights = colors.get_field_weights(options.chroma_weight);
    const double spatial = double{options.compactness} * options.compactness /
                           colors.compute_cross_section(double(colors.valid_pixels) / count) /
                           colors.aspect;
    // A positive weight keeps a seed's key below that of every other entry for its pixel.
    const float positive_spatial = std::clamp(spatial, 1e-12, 1e12);
    const int32_t* words = colors.padded_data();
    growth_ = {.cells = cells_.data(),
               .words = words,
               .edge_map = options.edge_map ? options.edge_map->padded_data() : nullptr,
               .pitch = int32_t(colors.pitch),
               .plane_pitch = colors.is_volume() ? int32_t(colors.plane_pitch) : 0,
               .group_count = colors.group_count,
               .group_stride = colors.group_stride,
               .sums = sums_.data(),
               .field_weights = {weights[0], weights[1], weights[2]},
               .spatial_weight = positive_spatial,
               .row_weight = colors.row_weight(),
               .plane_weight = colors.plane_weight(),
               .edge_weight = options.edge_distance * options.edge_distance / kFieldMax,
               .eir_threshold = options.eir_threshold,
               .min_bucket = 0,
               .bucket_width = options.bucket_width};
    Cell* cells = cells_.data();
    for_each_index(colors.group_stride + 1, [&](Offset i) {
      cells[i] = {.word = words[i], .state = words[i] < 0 ? kNoData : INT32_MAX};
    });
  }

  int64_t drain_exactly(bool air, const std::vector<Seed>& seeds) {
    ExactQueue queue(air);
    for_each_index(seeds.size(), [&](size_t label) {
      const QueueEntry entry = make_seed_entry(seeds[label], label);
      queue.push(&entry, 1, -1);
    });
    int64_t inspections = 0;
    Inspection inspection;
    QueueEntry entries[kMaxSides];
    InterruptCounter interrupts;
    for (QueueEntry popped; queue.pop(popped);) {
      interrupts.add_work(1);
      if (cells_[popped.pixel].state < 0) continue;
      kernel::expand_frontier(growth_, &popped, 1, inspection);
      for (int i = 0; i < inspection.count; ++i) entries[i] = get_entry(inspection, i);
      queue.push(entries, inspection.count, popped.key);
      inspections += inspection.count;
    }
    return inspections;
  }

  // A pixel is queued again only with a lower key, and gets the label of its lowest key. With AIR,
  // an entry below the current bucket joins the next batch without being sorted.
  void drain_buckets(bool air, const std::vector<Seed>& seeds) {
    BucketQueue queue;
    Cell* const cells = cells_.data();
    const auto record_entry = [cells](const QueueEntry& entry) -> const QueueEntry& {
      cells[entry.pixel].state = std::min(cells[entry.pixel].state, entry.key);
      return entry;
    };
    for_each_batch(seeds.size(), [&](int begin, int end) {
      queue.push(end - begin, [&](int i) -> QueueEntry {
        return record_entry(make_seed_entry(seeds[begin + i], begin + i));
      });
    });
    Inspection inspection;
    InterruptCounter interrupts;
    queue.drain([&](std::span<const QueueEntry> entries, std::span<const QueueEntry> upcoming) {
      interrupts.add_work(Inspection::kSize);
      for (size_t i = 0; i < upcoming.size(); i += kEntriesPerCacheLine)
        __builtin_prefetch(&upcoming[i]);
      if (air) growth_.min_bucket = queue.min_bucket();
      kernel::expand_frontier(growth_, entries.data(), entries.size(), inspection);
      for (const QueueEntry& entry : upcoming) __builtin_prefetch(cells + entry.pixel);
      queue.push(inspection.count, [&](int i) -> const QueueEntry& {
        return record_entry(get_entry(inspection, i));
      });
    });
  }

  void write_labels(int32_t* labels) const {
    InterruptCounter interrupts;
    for (int y = 0; y < colors_.rows(); ++y) {
      interrupts.add_work(colors_.width);
      const Cell* cells = &cells_[colors_.border_offset() + colors_.get_row_offset(y)];
      int32_t* out = labels + Offset{y} * colors_.width;
      for (int x = 0, width = colors_.width; x < width; ++x) {
        const int32_t state = cells[x].state;
        out[x] = state >= 0 || state == kNoData ? -1 : ~state;
      }
    }
  }

 private:
  QueueEntry make_seed_entry(Seed seed, int32_t label) const {
    return {
        .pixel = int32_t(colors_.border_offset() + colors_.get_row_offset(seed.row) + seed.column),
        .key = 0,
        .label = label,
        .bucket = 0};
  }

  static const QueueEntry& get_entry(const Inspection& inspection, int index) {
    return inspection.entries[inspection.improved[index]];
  }

  const Colors& colors_;
  Buffer<Cell> cells_;
  PooledVector<double> sums_;
  GrowthState growth_;
};

}  // namespace

int64_t grow_regions(const Colors& colors, const std::vector<Seed>& seeds,
                     const GrowOptions& options, int32_t* labels) {
  if (seeds.empty()) {
    std::fill_n(labels, colors.pixels(), -1);
    return 0;
  }
  Grower grower(colors, options, seeds.size());
  int64_t inspections = 0;
  if (options.exact_order) {
    inspections = grower.drain_exactly(options.air, seeds);
  } else {
    grower.drain_buckets(options.air, seeds);
  }
  grower.write_labels(labels);
  return inspections;
}

}  // namespace superpix
