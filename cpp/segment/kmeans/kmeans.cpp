#include "segment/kmeans/kmeans.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "regions/connectivity.hpp"
#include "regions/region_sums.hpp"
#include "regions/runs.hpp"
#include "segment/kmeans/assign.kernel.hpp"
#include "segment/kmeans/visibility.hpp"
#include "support/parallel.hpp"

namespace superpix {
namespace {

// Returns the pixel of minimum gradient in the in-plane 3 x 3 neighborhood of `seed`. Ties go to
// `seed`, and then to raster order.
Seed find_min_gradient(const Colors& colors, Seed seed) {
  const Offset steps[] = {1, colors.pitch, colors.plane_pitch};
  const auto compute_gradient = [&](const int32_t* position) {
    int64_t sum = 0;
    for (int group = 0; group < colors.group_count; ++group, position += colors.group_stride) {
      const auto get_neighbor = [&](Offset step) {
        return position[step] < 0 ? *position : position[step];
      };
      for (const Offset step : std::span(steps, 2 + colors.is_volume())) {
        for (int k = 0; k < kFields; ++k) {
          const int difference =
              extract_field(get_neighbor(step), k) - extract_field(get_neighbor(-step), k);
          sum += difference * difference;
        }
      }
    }
    return sum;
  };
  Seed best = seed;
  const int32_t* middle = colors.row(seed.row) + seed.column;
  int64_t min_gradient = compute_gradient(middle);
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      const int32_t* position = middle + dy * colors.pitch + dx;
      const int64_t value = *position < 0 ? min_gradient : compute_gradient(position);
      if (value < min_gradient) min_gradient = value, best = {seed.row + dy, seed.column + dx};
    }
  }
  return best;
}

// Returns the spacing of a grid of `centers` centers. It is larger along a narrow image.
WindowRadius compute_window_radius(const Colors& colors, int centers) {
  const double area = colors.compute_cross_section(double(colors.pixels()) / centers);
  const auto get_radius = [&](int length, int breadth, double side) {
    return std::min<int>(std::ceil(colors.is_volume() ? side : std::max(side, area / breadth)),
                         length);
  };
  return {get_radius(colors.height, colors.width, std::sqrt(area / colors.aspect)),
          get_radius(colors.width, colors.height, std::sqrt(area * colors.aspect))};
}

int compute_plane_radius(const Colors& colors, int centers) {
  const double side =
      std::sqrt(colors.compute_cross_section(double(colors.pixels()) / centers) * colors.aspect);
  return std::min<double>(std::ceil(side / colors.thickness), colors.depth - 1);
}

class KMeans {
 public:
  KMeans(const Colors& colors, const std::vector<Seed>& seeds, const KMeansOptions& options)
      : colors_(colors),
        options_(options),
        count_(seeds.size()),
        moving_(count_ - options.fixed_centers),
        threads_(limit_thread_count(options.threads, colors.pixels())),
        spacing_(std::sqrt(colors.compute_cross_section(double(colors.valid_pixels) / moving_))),
        radius_(compute_window_radius(colors, moving_)),
        plane_radius_(compute_plane_radius(colors, moving_)),
        row_block_rows_(std::max(16, kCachePixels / colors.width)),
        color_limits_(count_, std::max(options.compactness * options.compactness, 1.f)) {
    centers_.reserve(size_t(count_) * colors.group_count);
    planes_.reserve(count_);
    InterruptCounter interrupts;
    for (const Seed seed : seeds) {
      interrupts.add_work(colors.group_count);
      const Seed position =
          spacing_ < 3 ? seed : find_min_gradient(colors, seed);  // close seeds could collide
      for (int group = 0; group < colors.group_count; ++group) {
        const auto get_field = [&](int k) -> float {
          return extract_field(colors.row(position.row, group)[position.column], k);
        };
        centers_.push_back({.mean = {get_field(0), get_field(1), get_field(2)},
                            .x = float(position.column),
                            .variance = {},
                            .y = float(position.row % colors.height)});
      }
      planes_.push_back(position.row / colors.height);
    }
    if (options.edge_map)
      visibility_.emplace(options.edge_map, colors.height, colors.width, radius_, count_);
  }

  void run(int32_t* labels) {
    // Three or four rows per superpixel are enough to estimate its mean.
    const float rows = std::min<float>(spacing_ / std::sqrt(colors_.aspect), colors_.height);
    const int step = options_.subsample ? std::clamp<int>(rows / 3.5f, 1, 6) : 1;
    // Visibility dominates the time, and the last two iterations give nearly all of its benefit.
    const int last = options_.iteration_count - 1;
    const int first_visibility_iteration = visibility_ && options_.subsample ? last - 1 : 0;
    for (int iteration = 0; iteration < last; ++iteration) {
      uses_visibility_ = visibility_ && iteration >= first_visibility_iteration;
      if (update_centers(step, iteration % step) >= options_.tolerance * spacing_) continue;
      if (iteration >= first_visibility_iteration) break;
      iteration = first_visibility_iteration - 1;  // converged, so skip ahead
    }
    uses_visibility_ = visibility_.has_value();
    assign_pixels(1, 0, [&] {
      return [&](Offset y, const int32_t* row) {
        std::copy_n(row, colors_.width, labels + y * colors_.width);
      };
    });
  }

 private:
  struct Accumulator {
    RegionSums sums;
    std::vector<float> max_distances;  // squared color distance per cluster
  };

  const RegionMoments* get_center(int label) const {
    return &centers_[size_t(label) * colors_.group_count];
  }
  Seed get_center_pixel(int label) const {
    return {std::min<int>(get_center(label)->y + 0.5f, colors_.height - 1),
            std::min<int>(get_center(label)->x + 0.5f, colors_.width - 1)};
  }

  // Runs one iteration on rows `phase`, `phase` + `step`, ... Returns the mean center shift.
  double update_centers(int step, int phase) {
    std::deque<Accumulator> accumulators;  // one per thread
    std::mutex accumulators_mutex;
    assign_pixels(step, phase, [&] {
      Accumulator initial = {{count_ + 1, colors_.group_count},
                             std::vector<float>(options_.adaptive * count_)};
      const std::lock_guard lock(accumulators_mutex);
      return [&, &accumulator = accumulators.emplace_back(std::move(initial))](int y,
                                                                               const int32_t* row) {
        accumulator.sums.add_row(colors_, y, row, false);
        if (options_.adaptive) update_max_distances(y, row, accumulator.max_distances);
      };
    });
    Accumulator& total = accumulators.front();
    for (; accumulators.size() > 1; accumulators.pop_back()) {
      total.sums.add(accumulators.back().sums);
      for (size_t i = 0; i < total.max_distances.size(); ++i)
        total.max_distances[i] =
            std::max(total.max_distances[i], accumulators.back().max_distances[i]);
    }
    const PooledVector<RegionMoments> previous_centers = centers_;
    total.sums.compute_moments(count_, centers_.data());
    // Fixed centers update their colors but not their positions.
    for (size_t i = size_t(moving_) * colors_.group_count; i < centers_.size(); ++i)
      centers_[i].x = previous_centers[i].x, centers_[i].y = previous_centers[i].y;
    double shift = 0;
    for_each_index(moving_, [&](int label) {
      const RegionMoments& previous = previous_centers[size_t(label) * colors_.group_count];
      const double dx = get_center(label)->x - previous.x, dy = get_center(label)->y - previous.y;
      double dz = 0;
      if (colors_.is_volume() && total.sums.size(label) > 0)
        dz = total.sums.plane(label) - std::exchange(planes_[label], total.sums.plane(label));
      shift += std::sqrt(dx * dx + dy * dy + dz * dz);
      if (options_.adaptive)
        color_limits_[label] = std::max(total.max_distances[label] * colors_.unit * colors_.unit,
                                        color_limits_[label]);
    });
    return shift / moving_;
  }

  void update_max_distances(int y, const int32_t* row, std::vector<float>& max_distances) const {
    for (int x = 0; x < colors_.width; ++x) {
      if (row[x] < 0 || row[x] == count_) continue;
      float distance = 0;
      for (int group = 0; group < colors_.group_count; ++group) {
        for (int k = 0; k < kFields; ++k) {
          const float offset =
              extract_field(colors_.row(y, group)[x], k) - get_center(row[x])[group].mean[k];
          distance += offset * offset;
        }
      }
      max_distances[row[x]] = std::max(max_distances[row[x]], distance);
    }
  }

  // Assigns the sampled rows in row blocks, and passes each row to its thread's reader.
  template <class MakeReader>
  void assign_pixels(int step, int phase, MakeReader make_reader) {
    const int row_block_count = (colors_.height + row_block_rows_ - 1) / row_block_rows_;
    std::vector<std::vector<int32_t>> members(row_block_count * colors_.depth);
    for_each_index(count_, [&](int label) {
      const int y = get_center_pixel(label).row, z = planes_[label] + 0.5f,
                first = std::max(y - radius_.rows, 0) / row_block_rows_,
                last = std::min((y + radius_.rows) / row_block_rows_, row_block_count - 1);
      for (int plane = std::max(z - plane_radius_, 0);
           plane <= std::min(z + plane_radius_, colors_.depth - 1); ++plane) {
        for (int row_block = first; row_block <= last; ++row_block)
          members[plane * row_block_count + row_block].push_back(label);
      }
    });
    if (uses_visibility_) {
      constexpr int kRayCastCost = 8;  // about four windows cover each pixel
      run_parallel_rows(
          count_, colors_.pixels() / count_, threads_,
          [&](int begin, int end) {
            for (int label = begin; label < end; ++label)
              visibility_->cast_rays(label, get_center_pixel(label));
          },
          kRayCastCost);
    }
    const float weight = options_.adaptive ? 1 : options_.compactness * options_.compactness;
    const float spatial = std::max(weight / (spacing_ * spacing_) / colors_.aspect, 1e-12f);
    // Vectors may pass the end of a row. An odd number of cache lines avoids cache set conflicts.
    const Offset pitch = ((colors_.width + 31) / 16 | 1) * 16;
    const size_t size = (std::min(row_block_rows_, colors_.height) + step - 1) / step * pitch;
    run_parallel_tasks(members.size(), threads_, [&] {
      return [&, read = make_reader(), keys = Buffer<int32_t>(size), labels = Buffer<int32_t>(size),
              fields = Buffer<float>(kFields * size)](int task) {
        const int plane = task / row_block_count, top = task % row_block_count * row_block_rows_,
                  bottom = std::min(top + row_block_rows_, colors_.height);
        const int first_row = top + (phase + plane - top % step + step) % step;
        const auto get_first_slot = [&](int y) {
          return (std::clamp(y, top, bottom) - first_row + step - 1) / step;
        };
        Assignment assignment = {.colors = colors_,
                                 .keys = keys.data(),
                                 .labels = labels.data(),
                                 .fields = fields.data(),
                                 .pitch = pitch,
                                 .first_row = first_row,
                                 .row_step = step,
                                 .spatial = spatial,
                                 .row_weight = colors_.row_weight()};
        assignment.colors.words += plane * colors_.plane_pitch;
        for (int slot = 0; slot < get_first_slot(bottom); ++slot)
          kernel::start_slot(assignment, slot, count_);
        InterruptCounter interrupts;
        for (const int32_t label : members[task]) {
          interrupts.add_work((Offset{radius_.columns} + 1) * colors_.group_count);
          const auto [y, x] = get_center_pixel(label);
          const float color_limit = options_.adaptive ? color_limits_[label] : 1,
                      dz = plane - planes_[label];
          const Window window = {
              .label = label,
              .left = std::max(x - radius_.columns, 0),
              .right = std::min(x + radius_.columns + 1, colors_.width),
              .first_slot = get_first_slot(y - radius_.rows),
              .end_slot = get_first_slot(y + radius_.rows + 1),
              .center = get_center(label),
              .color_weight = colors_.unit * colors_.unit / color_limit,
              .plane_distance = dz * dz * colors_.plane_weight() * spatial,
              .visibility = uses_visibility_ ? visibility_->get_map(label) : VisibilityMap{}};
          kernel::assign_window(assignment, window);
        }
        for (int slot = 0; slot < get_first_slot(bottom); ++slot)
          read(plane * colors_.height + first_row + slot * step, &labels[slot * pitch]);
      };
    });
  }

  const Colors& colors_;
  const KMeansOptions& options_;
  const int count_, moving_, threads_;
  const float spacing_;
  const WindowRadius radius_;
  const int plane_radius_, row_block_rows_;
  PooledVector<RegionMoments> centers_;
  std::vector<float> planes_;  // the centers' z
  std::vector<float> color_limits_;
  std::optional<VisibilityMaps> visibility_;
  bool uses_visibility_ = false;  // whether this iteration tests occlusion
};

// Gives each empty cluster its seed pixel. That can empty another cluster, but each cluster is
// reseeded at most once.
void reseed_empty_clusters(const Colors& colors, const std::vector<Seed>& seeds, int32_t* labels) {
  std::vector<int32_t> sizes(seeds.size() + 1);
  for_each_run({colors, labels}, [&](Run run) { sizes[run.label] += run.end - run.begin; });
  for_each_index(seeds.size(), [&](size_t first) {
    for (size_t label = first; label < seeds.size() && sizes[label] == 0;) {
      ++sizes[label];
      label = std::exchange(labels[Offset{seeds[label].row} * colors.width + seeds[label].column],
                            label);
      --sizes[label];
    }
  });
}

}  // namespace

void run_kmeans(const Colors& colors, const std::vector<Seed>& seeds, const KMeansOptions& options,
                int32_t* labels) {
  if (seeds.empty()) {
    std::fill_n(labels, colors.pixels(), -1);
    return;
  }
  KMeans(colors, seeds, options).run(labels);
  reseed_empty_clusters(colors, seeds, labels);
  if (options.connected) keep_largest_components(colors, seeds.size(), options.keep_count, labels);
}

}  // namespace superpix
