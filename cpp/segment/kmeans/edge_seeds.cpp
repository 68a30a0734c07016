#include "segment/kmeans/edge_seeds.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/interrupts.hpp"

namespace superpix {
namespace {

// Returns the median edge pixel, in raster order, of each moving center's window that has one.
std::vector<Seed> find_edge_centers(const Colors& colors, const uint8_t* edge_map,
                                    const std::vector<Seed>& moving) {
  const double area = double(colors.valid_pixels) / moving.size();
  const int half_height = std::sqrt(area / colors.aspect) / 2;
  const int half_width = std::sqrt(area * colors.aspect) / 2;
  const auto get_index = [&](Seed seed) { return Offset{seed.row} * colors.width + seed.column; };
  std::vector<bool> is_occupied(colors.pixels());
  for (const Seed seed : moving) is_occupied[get_index(seed)] = true;
  std::vector<Seed> centers;
  std::vector<int> cumulative_counts;  // the edge pixels in the window before each row
  InterruptCounter interrupts;
  for (const Seed seed : moving) {
    interrupts.add_work(1 + area);
    const int top = std::max(seed.row - half_height, 0),
              bottom = std::min(seed.row + half_height + 1, colors.height);
    const int left = std::max(seed.column - half_width, 0),
              right = std::min(seed.column + half_width + 1, colors.width);
    cumulative_counts.assign(1, 0);
    for (int y = top; y < bottom; ++y)
      cumulative_counts.push_back(std::accumulate(edge_map + get_index({y, left}),
                                                  edge_map + get_index({y, right}),
                                                  cumulative_counts.back()));
    if (cumulative_counts.back() == 0) continue;
    const int median = cumulative_counts.back() / 2,
              rows = std::ranges::upper_bound(cumulative_counts, median) -
                     cumulative_counts.begin() - 1;
    Seed center = {top + rows, left};
    for (int count_before = cumulative_counts[rows];
         (count_before += edge_map[get_index(center)]) <= median;)
      ++center.column;
    if (is_occupied[get_index(center)] || colors.row(center.row)[center.column] < 0) continue;
    centers.push_back(center);
    is_occupied[get_index(center)] = true;
  }
  return centers;
}

}  // namespace

EdgeSeeds generate_edge_seeds(const Colors& colors, const uint8_t* edge_map, int count,
                              bool hexagonal) {
  if (count == 0) return {{}, 0};
  // Searches for the number of moving centers: first by proportional scaling, then upward until the
  // total suffices. Excess edge centers are dropped at even intervals.
  for (int attempt = 0, target_count = (2 * int64_t{count} + 2) / 3;; ++attempt) {
    std::vector<Seed> seeds = generate_seeds(colors, target_count, hexagonal);
    // The mask can have more components than `target_count`, but no more than `count`.
    if (seeds.size() > size_t(count)) seeds = generate_seeds(colors, count, hexagonal);
    const std::vector<Seed> edge_centers = find_edge_centers(colors, edge_map, seeds);
    const int64_t moving_count = seeds.size(), total = moving_count + edge_centers.size(),
                  edge_center_count = count - moving_count;
    if (total >= count && (attempt > 0 || total <= count * 1.02)) {
      for (int64_t i = 0; i < edge_center_count; ++i)
        seeds.push_back(edge_centers[i * edge_centers.size() / edge_center_count]);
      return {std::move(seeds), int(moving_count)};
    }
    const int64_t margin = 1 + count * attempt / 100;
    target_count = std::min<int64_t>(count, count * moving_count / total + margin);
  }
}

}  // namespace superpix
