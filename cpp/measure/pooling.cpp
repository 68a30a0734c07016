// The resized map is never computed. All pixels between the centers of 4 adjacent cells (8 in a
// volume) interpolate the same cells, so each region adds those cells once with summed weights.
#include "measure/pooling.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "support/buffer.hpp"

namespace superpix {
namespace {

// The pixels along one axis that lie between the centers of two cells.
struct Span {
  int begin, end, first_cell, second_cell;
};

struct Axis {
  Axis(int pixels, int cells) : cumulative_weights(pixels + 1, 0) {
    for (int i = 0; i < pixels; ++i) {
      const double position = std::clamp((i + 0.5) * cells / pixels - 0.5, 0.0, cells - 1.0);
      const int cell = position;
      cumulative_weights[i + 1] = cumulative_weights[i] + (position - cell);
      if (spans.empty() || spans.back().first_cell != cell)
        spans.push_back({.begin = i, .end = i, .first_cell = cell, .second_cell = cell});
      ++spans.back().end;
      if (position > cell) spans.back().second_cell = cell + 1;
    }
  }

  // Returns the sum of the second cell's interpolation weights over pixels [begin, end).
  double sum_weights(int begin, int end) const {
    return cumulative_weights[end] - cumulative_weights[begin];
  }

  std::vector<Span> spans;
  std::vector<double> cumulative_weights;
};

// The summed interpolation weights of a region's pixels in one block.
struct Weights {
  double area, right, lower, lower_right;

  void add(const Weights& other, double factor) {
    area += other.area * factor, right += other.right * factor;
    lower += other.lower * factor, lower_right += other.lower_right * factor;
  }
};

// Adds the four cells of one plane.
template <class Value>
void add_cells(const MapView<Value>& map, int plane, Span rows, Span columns, Weights block_weights,
               double* __restrict sums) {
  const auto get_cell = [&](int y, int x) {
    return map.values + ((Offset{plane} * map.height + y) * map.width + x) * map.channels;
  };
  const Value *upper_left = get_cell(rows.first_cell, columns.first_cell),
              *upper_right = get_cell(rows.first_cell, columns.second_cell),
              *lower_left = get_cell(rows.second_cell, columns.first_cell),
              *lower_right = get_cell(rows.second_cell, columns.second_cell);
  const double corner = block_weights.lower_right, right = block_weights.right - corner,
               lower = block_weights.lower - corner,
               first = block_weights.area - right - lower - corner;
  for (Offset i = 0; i < map.channels; ++i) {
    sums[i] += first * upper_left[i] + right * upper_right[i] + lower * lower_left[i] +
               corner * lower_right[i];
  }
}

}  // namespace

template <class Value>
void pool_map(const MapView<Value>& map, LabelView labels, int count, double* means) {
  const Axis z_axis(labels.depth, map.depth), y_axis(labels.height, map.height),
      x_axis(labels.width, map.width);
  const Offset channels = map.channels;
  fill_array(means, count * channels, 0);
  // `next_plane_weights` is the part of `weights` that belongs to the next plane of cells.
  PooledVector<Weights> weights = make_vector<Weights>(count),
                        next_plane_weights = make_vector<Weights>(map.is_volume() ? count : 0);
  std::vector<double> areas(count, 0);
  std::vector<int32_t> block_labels;
  InterruptCounter interrupts;
  const auto add_plane_weights = [&](Offset z, Span rows, Span columns) {
    const double next_plane_weight = z_axis.sum_weights(z, z + 1);
    for (int y = rows.begin; y < rows.end; ++y) {
      interrupts.add_work(columns.end - columns.begin);
      const int32_t* row = labels.data + (z * labels.height + y) * labels.width;
      const double lower = y_axis.sum_weights(y, y + 1);
      for (int begin = columns.begin, end = begin; begin < columns.end; begin = end) {
        while (end < columns.end && row[end] == row[begin]) ++end;
        if (row[begin] < 0) continue;
        if (!weights[row[begin]].area) block_labels.push_back(row[begin]);
        const double length = end - begin, right = x_axis.sum_weights(begin, end);
        const Weights run = {length, right, lower * length, lower * right};
        weights[row[begin]].add(run, 1);
        if (next_plane_weight) next_plane_weights[row[begin]].add(run, next_plane_weight);
      }
    }
  };
  for (const Span& planes : z_axis.spans) {
    for (const Span& rows : y_axis.spans) {
      for (const Span& columns : x_axis.spans) {
        for (int z = planes.begin; z < planes.end; ++z) add_plane_weights(z, rows, columns);
        for (const int32_t label : block_labels) {
          interrupts.add_work(channels);
          Weights block_weights = std::exchange(weights[label], {});
          double* sums = means + label * channels;
          areas[label] += block_weights.area;
          if (planes.second_cell != planes.first_cell) {
            block_weights.add(next_plane_weights[label], -1);
            add_cells(map, planes.second_cell, rows, columns,
                      std::exchange(next_plane_weights[label], {}), sums);
          }
          add_cells(map, planes.first_cell, rows, columns, block_weights, sums);
        }
        block_labels.clear();
      }
    }
  }
  for (const double area : areas) {
    interrupts.add_work(channels);
    const double factor = area ? 1 / area : NAN;
    means =
        std::transform(means, means + channels, means, [=](double sum) { return sum * factor; });
  }
}

template void pool_map(const MapView<float>&, LabelView, int, double*);
template void pool_map(const MapView<double>&, LabelView, int, double*);

}  // namespace superpix
