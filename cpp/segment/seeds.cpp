#include "segment/seeds.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <functional>
#include <numeric>
#include <queue>
#include <span>
#include <stdexcept>
#include <utility>

#include "regions/components.hpp"

namespace superpix {
namespace {

// A partition of `count` seeds into layers or rows whose sizes differ by at most one.
struct Split {
  // There can be up to `length` parts, each with at most `capacity` seeds.
  Split(int64_t count, double ideal_parts, int length, int64_t capacity)
      : count(count),
        parts(std::clamp<int64_t>(std::llround(ideal_parts), (count + capacity - 1) / capacity,
                                  std::min<int64_t>(length, count))) {}
  int64_t count_seeds_before(int64_t part) const { return count * part / parts; }
  int64_t count_seeds(int64_t part) const {
    return count_seeds_before(part + 1) - count_seeds_before(part);
  }
  // Returns the proportional number of `pixels` for `part`, which is at least one per seed.
  int64_t count_pixels(int64_t part, int64_t pixels) const {
    return pixels * count_seeds_before(part + 1) / count -
           pixels * count_seeds_before(part) / count;
  }
  int32_t get_center(int64_t part, int length) const { return (part + 0.5) * length / parts; }

  int64_t count, parts;
};

struct Lattice {
  const Colors& colors;
  bool hexagonal;

  // Splits `count` seeds into layers, for `pixels` pixels with the bounding box `box`.
  Split split_layers(int64_t count, int64_t pixels, Extent box) const {
    const double side =
        std::sqrt(colors.compute_cross_section(double(pixels) / count) * colors.aspect);
    return {count, box.depth * colors.thickness / side, box.depth, int64_t{box.height} * box.width};
  }
  Split split_rows(int64_t count, Extent box) const {
    const double stretch = (hexagonal ? 2 / std::sqrt(3.0) : 1) * colors.aspect;
    return {count, std::sqrt(stretch * count * box.height / box.width), box.height,
            int64_t{box.width} * box.depth};
  }
  // Returns the x offset of a seed within its cell, in [0, 1].
  double get_phase(const Split& rows, int64_t layer, int64_t row) const {
    const double shift = hexagonal && rows.parts > 1 ? 0.25 : 0;
    return (layer + row) % 2 ? 0.5 + shift : 0.5 - shift;
  }
};

std::vector<Seed> seed_box(Extent box, int count, Lattice lattice) {
  std::vector<Seed> seeds;
  seeds.reserve(count);
  InterruptCounter interrupts;
  const Split layers = lattice.split_layers(count, box.pixels(), box);
  for (int64_t layer = 0; layer < layers.parts; ++layer) {
    const Split rows = lattice.split_rows(layers.count_seeds(layer), {box.height, box.width});
    for (int64_t row = 0; row < rows.parts; ++row) {
      const int32_t y =
          layers.get_center(layer, box.depth) * box.height + rows.get_center(row, box.height);
      const int64_t length = rows.count_seeds(row);
      const double phase = lattice.get_phase(rows, layer, row);
      interrupts.add_work(length);
      for (int64_t i = 0; i < length; ++i)
        seeds.push_back({y, static_cast<int32_t>((i + phase) * box.width / length)});
    }
  }
  return seeds;
}

// Reads a sequence of runs in consecutive parts of a given pixel count.
class RunReader {
 public:
  explicit RunReader(const Run* runs) : run_(runs), column_(runs->begin) {}

  void read_pixels(int64_t pixels, std::vector<Run>& out) {
    for (out.clear(); pixels > 0;) {
      if (column_ == run_->end) column_ = (++run_)->begin;
      const int end = std::min<int64_t>(run_->end, column_ + pixels);
      out.push_back({run_->row, column_, end, 0});
      pixels -= end - std::exchange(column_, end);
    }
  }

 private:
  const Run* run_;
  int column_;
};

struct Bounds {
  Extent box;
  int left;
};

Bounds compute_bounds(std::span<const Run> runs, int height) {
  Interval planes = {INT_MAX, 0}, rows = planes, columns = planes;
  const auto extend_interval = [](Interval& interval, int begin, int end) {
    interval = {std::min(interval.begin, begin), std::max(interval.end, end)};
  };
  for_each_element(runs, [&](const Run& run) {
    extend_interval(planes, run.row / height, run.row / height + 1);
    extend_interval(rows, run.row % height, run.row % height + 1);
    extend_interval(columns, run.begin, run.end);
  });
  return {Block{planes, rows, columns}.extent(), columns.begin};
}

struct Pixel {
  int32_t z, y, x;
};

// Returns the pixel nearest to the center of `cell`, which must be sorted by column.
Pixel find_cell_center(std::span<const Pixel> cell, double phase) {
  int64_t z = 0, y = 0;
  for_each_element(cell, [&](const Pixel pixel) { z += pixel.z, y += pixel.y; });
  z /= int64_t(cell.size()), y /= int64_t(cell.size());
  const int64_t x = cell[static_cast<size_t>(phase * cell.size())].x;
  const auto compute_distance = [&](Pixel pixel) {
    return std::abs(pixel.z - z) + std::abs(pixel.y - y) + std::abs(pixel.x - x);
  };
  Pixel nearest = cell.front();
  int64_t min_distance = compute_distance(nearest);
  for (auto pixel = cell.begin(); pixel < cell.end() && min_distance > 0; ++pixel) {
    if (compute_distance(*pixel) < min_distance) min_distance = compute_distance(nearest = *pixel);
  }
  return nearest;
}

// Splits a layer's runs, sorted by in-plane row, into strips and then cells, with one seed per
// cell.
void seed_layer(std::span<const Run> runs, int64_t area, int count, int layer, Lattice lattice,
                std::vector<Seed>& seeds) {
  const int height = lattice.colors.height;
  const auto [box, left] = compute_bounds(runs, height);
  const Split rows = lattice.split_rows(count, box);
  RunReader reader(runs.data());
  std::vector<Run> strip;
  PooledVector<Pixel> by_column;
  InterruptCounter interrupts;
  std::vector<int32_t> slot;
  for (int64_t row = 0; row < rows.parts; ++row) {
    const int64_t size = rows.count_pixels(row, area), cells = rows.count_seeds(row);
    reader.read_pixels(size, strip);
    slot.assign(box.width + 1, 0);
    for (const Run& run : strip) {
      interrupts.add_work(run.end - run.begin);
      for (int x = run.begin; x < run.end; ++x) ++slot[x - left + 1];
    }
    std::partial_sum(slot.begin(), slot.end(), slot.begin());
    by_column.resize(size);
    for (const Run& run : strip) {
      interrupts.add_work(run.end - run.begin);
      const int z = run.row / height, y = run.row % height;
      for (int x = run.begin; x < run.end; ++x) by_column[slot[x - left]++] = {z, y, x};
    }
    for (int64_t cell = 0; cell < cells; ++cell) {
      interrupts.add_work(size / cells);
      const Pixel seed = find_cell_center(
          {by_column.data() + size * cell / cells, by_column.data() + size * (cell + 1) / cells},
          lattice.get_phase(rows, layer, row));
      seeds.push_back({seed.z * height + seed.y, seed.x});
    }
  }
}

// Generalizes the lattice to any shape: the component's pixels, in raster order, are split into
// layers, rows and cells of equal area.
void seed_mask_component(std::span<const Run> runs, int64_t area, int count, Lattice lattice,
                         std::vector<Seed>& seeds) {
  if (!lattice.colors.is_volume()) return seed_layer(runs, area, count, 0, lattice, seeds);
  const int height = lattice.colors.height;
  const Split layers = lattice.split_layers(count, area, compute_bounds(runs, height).box);
  RunReader reader(runs.data());
  std::vector<Run> layer_runs;
  for (int layer = 0; layer < layers.parts; ++layer) {
    const int64_t size = layers.count_pixels(layer, area);
    reader.read_pixels(size, layer_runs);
    check_interrupt();
    run_with_comparator(layer_runs.size(), std::less(), [&](auto less) {
      std::ranges::stable_sort(layer_runs, less, [&](const Run& run) { return run.row % height; });
    });
    seed_layer(layer_runs, size, layers.count_seeds(layer), layer, lattice, seeds);
  }
}

// Returns seed counts proportional to area, at least one per component. They sum to `count` unless
// there are more components than that.
std::vector<int> allocate_seeds(const std::vector<Component>& mask_components, int64_t pixels,
                                int count) {
  std::vector<int> seed_counts;
  int64_t surplus = -count;
  for_each_element(mask_components, [&](const Component& mask_component) {
    seed_counts.push_back(std::max<int64_t>(1, int64_t{count} * mask_component.area / pixels));
    surplus += seed_counts.back();
  });
  if (mask_components.size() > size_t(count)) return seed_counts;
  // Add seeds one at a time where superpixels are largest, or remove them where they stay smallest.
  const int step = surplus > 0 ? -1 : 1;
  std::priority_queue<std::pair<double, int>> adjustments;
  const auto enqueue = [&](int i) {
    const int next = seed_counts[i] + step;
    if (next < 1 || next > mask_components[i].area) return;
    adjustments.push({step * mask_components[i].area / (seed_counts[i] + step / 2.0), i});
  };
  for_each_index(mask_components.size(), [&](size_t i) { enqueue(i); });
  InterruptCounter interrupts;
  for (; surplus != 0; surplus += step) {
    interrupts.add_work(1);
    const int i = adjustments.top().second;
    adjustments.pop();
    seed_counts[i] += step;
    enqueue(i);
  }
  return seed_counts;
}

Components find_mask_components(const Colors& colors) {
  Buffer<int32_t> flags(colors.pixels());
  InterruptCounter interrupts;
  for (int y = 0; y < colors.rows(); ++y) {
    interrupts.add_work(colors.width);
    std::transform(colors.row(y), colors.row(y) + colors.width, &flags[Offset{y} * colors.width],
                   [](int32_t word) { return word < 0 ? -1 : 0; });
  }
  return find_components({colors, flags.data()});
}

}  // namespace

std::vector<Seed> generate_seeds(const Colors& colors, int count, bool hexagonal) {
  if (colors.valid_pixels == 0) return {};
  const Lattice lattice = {colors, hexagonal};
  if (!colors.is_masked()) return seed_box(colors, count, lattice);
  auto [runs, mask_components] = find_mask_components(colors);
  runs = sort_runs_by_label(runs, mask_components.size());
  const std::vector<int> seed_counts = allocate_seeds(mask_components, colors.valid_pixels, count);
  std::vector<Seed> seeds;
  InterruptCounter interrupts;
  for (size_t first = 0, last = 0; first < runs.size(); first = last) {
    const int mask_component = runs[first].label;
    interrupts.add_work(mask_components[mask_component].area);
    while (last < runs.size() && runs[last].label == mask_component) ++last;
    seed_mask_component({&runs[first], last - first}, mask_components[mask_component].area,
                        seed_counts[mask_component], lattice, seeds);
  }
  return seeds;
}

void move_seeds_off_edges(const Colors& edge_map, std::vector<Seed>& seeds) {
  const auto get_index = [&](Seed seed) {
    return edge_map.border_offset() + edge_map.get_row_offset(seed.row) + seed.column;
  };
  const uint32_t* heights =
      reinterpret_cast<const uint32_t*>(edge_map.padded_data());  // no-data is the maximum
  std::vector<bool> is_occupied(edge_map.group_stride);
  for_each_element(seeds, [&](const Seed seed) { is_occupied[get_index(seed)] = true; });
  const struct {
    Seed step;
    Offset offset;
  } sides[] = {{{0, -1}, -1},
               {{0, 1}, 1},
               {{-1, 0}, -edge_map.pitch},
               {{1, 0}, edge_map.pitch},
               {{-edge_map.height, 0}, -edge_map.plane_pitch},
               {{edge_map.height, 0}, edge_map.plane_pitch}};
  for_each_element(seeds, [&](Seed& seed) {
    const Seed start = seed;
    for (const auto& [step, offset] : std::span(sides, edge_map.is_volume() ? 6 : 4)) {
      const Offset side = get_index(start) + offset;
      if (heights[side] < heights[get_index(seed)] && !is_occupied[side])
        seed = {start.row + step.row, start.column + step.column};
    }
    is_occupied[get_index(seed)] = true;
  });
}

void seed_mask_components(const Colors& colors, std::vector<Seed>& seeds) {
  for (const auto [row, column] : seeds) {
    if (row < 0 || row >= colors.rows() || column < 0 || column >= colors.width ||
        colors.row(row)[column] < 0) {
      throw std::invalid_argument(
          "a seed is not on a valid pixel: it is masked or outside the image");
    }
  }
  if (!colors.is_masked() && !seeds.empty()) return;
  const Components mask_components = find_mask_components(colors);
  const PooledVector<Run>& runs = mask_components.runs;
  std::vector<bool> seeded(mask_components.components.size());
  for_each_element(seeds, [&](const Seed seed) {
    const auto precedes_seed = [&](const Run& run) {
      return run.row < seed.row || (run.row == seed.row && run.end <= seed.column);
    };
    seeded[std::partition_point(runs.begin(), runs.end(), precedes_seed)->label] = true;
  });
  for_each_element(runs, [&](const Run& run) {
    if (!seeded[run.label]) seeds.push_back({run.row, run.begin});
    seeded[run.label] = true;
  });
}

}  // namespace superpix
