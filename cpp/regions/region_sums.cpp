#include "regions/region_sums.hpp"

#include <algorithm>
#include <functional>
#include <mutex>

#include "support/parallel.hpp"

namespace superpix {

RegionSums::RegionSums(const Colors& colors, const int32_t* labels, int count, int threads)
    : RegionSums(count, colors.group_count) {
  downsample_counts_ = colors.downsample_counts;
  // Each thread needs a private copy of all sums, so threads help only if regions are large.
  const int parts =
      limit_thread_count(threads, colors.pixels() - 16 * int64_t{count} * (threads - 1));
  std::mutex sums_mutex;
  run_parallel_tasks(parts, parts, [&] {
    return [&](int part) {
      RegionSums thread_sums(parts > 1 ? count : 0, group_count_);
      const Interval rows = split_evenly(colors.rows(), parts, part);
      InterruptCounter interrupts;
      for (Offset y = rows.begin; y < rows.end; ++y) {
        interrupts.add_work(Offset{colors.width} * group_count_);
        (parts > 1 ? thread_sums : *this).add_row(colors, y, labels + y * colors.width);
      }
      const std::lock_guard lock(sums_mutex);
      add(thread_sums);
    };
  });
}

void RegionSums::add(const RegionSums& other) {
  std::transform(other.sums_.begin(), other.sums_.end(), sums_.begin(), sums_.begin(),
                 std::plus<>());
}

void RegionSums::blend(int region, const RegionMoments* previous, double weight) {
  auto* color_sums = reinterpret_cast<ColorSums*>(&sums_[region * stride() + kPositionSums]);
  for (const ColorSums* end = color_sums + group_count_; color_sums < end;
       ++color_sums, ++previous) {
    for (int k = 0; k < kFields; ++k) {
      const double mean = previous->mean[k], square = previous->variance[k] + mean * mean;
      color_sums->fields[k] += (mean * color_sums->size - color_sums->fields[k]) * weight;
      color_sums->squares[k] += (square * color_sums->size - color_sums->squares[k]) * weight;
    }
  }
}

void RegionSums::combine_regions(const int32_t* label_map, int count) {
  kernel::combine_regions(sums_.data(), count_, group_count_, label_map);
  sums_.resize(count * stride());
  count_ = count;
}

}  // namespace superpix
