// Per-region sums. Each run is summed in registers, and then updates its region once.
#include "measure/moments.kernel.hpp"

#include "color/read.kernel.hpp"
#include "regions/runs.kernel.hpp"
#include "simd/vectors.hpp"
#include "support/interrupts.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

void start_region(const double* pixel, int group_count, int row, int column,
                  ChannelMoments* channel_moments, ShapeMoments& shape) {
  shape.first_row = shape.top = row;
  shape.first_column = shape.left = column;
  for (int group = 0; group < group_count; ++group) {
    const auto value = load<DoubleQuad>(pixel + 4 * group);
    store(channel_moments[group].origin, value);
    store(channel_moments[group].min, value);
    store(channel_moments[group].max, value);
  }
}

SUPERPIX_INLINE void add_geometry(int row, int begin, int end, ShapeMoments& shape) {
  const double length = end - begin, y = row - shape.first_row, x = begin - shape.first_column;
  const double steps = length * (length - 1) / 2;  // 0 + 1 + ... + (length - 1)
  const double columns = length * x + steps;
  shape.area += length;
  shape.rows += length * y;
  shape.columns += columns;
  shape.rows_squared += length * y * y;
  shape.products += y * columns;
  shape.columns_squared += x * (columns + steps) + steps * (2 * length - 1) / 3;
  shape.left = min(shape.left, begin);
  shape.right = max(shape.right, end);
  shape.top = min(shape.top, row);
  shape.bottom = max(shape.bottom, row + 1);
}

}  // namespace

void sum_moments(const ImageView& image, const LabelView& labels, ChannelMoments* channel_moments,
                 ShapeMoments* shapes, int span, int32_t* starts, double* values) {
  const Offset stride = image.channel_count;
  const int group_count = (image.channel_count + 3) / 4;
  InterruptCounter interrupts;
  for (int row = 0; row < labels.rows(); ++row) {
    interrupts.add_work(labels.width * stride);
    const int y = row % labels.height;
    for (int column = 0; column < labels.width; column += span) {
      const int count = min(span, labels.width - column);
      const int32_t* row_labels = labels.data + Offset{row} * labels.width + column;
      const int32_t* above = y ? row_labels - labels.width : row_labels;
      read_pixels(image, row, column, count, values);
      const int runs = find_run_starts(row_labels, count, starts);
      for (int run = 0; run < runs; ++run) {
        const int begin = starts[run], end = starts[run + 1], label = row_labels[begin];
        if (label < 0) continue;
        ChannelMoments* region = channel_moments + Offset{label} * group_count;
        ShapeMoments& shape = shapes[label];
        if (shape.area == 0) {
          start_region(values + begin * stride, group_count, y, column + begin, region, shape);
        }
        int top_side_count = 0;
        for (int group = 0; group < group_count; ++group) {
          // Lanes past the last channel accumulate the next pixel's values, and are never read.
          ChannelMoments& moments = region[group];
          const auto origin = load<DoubleQuad>(moments.origin);
          auto low = load<DoubleQuad>(moments.min), high = load<DoubleQuad>(moments.max);
          DoubleQuad sum = {}, squares = {};
          top_side_count = 0;
          for (int x = begin; x < end; ++x) {
            const auto value = load<DoubleQuad>(values + x * stride + 4 * group);
            const DoubleQuad offset = value - origin;
            sum += offset;
            squares += offset * offset;
            low = min(low, value);
            high = max(high, value);
            top_side_count += above[x] != label;
          }
          store(moments.sum, load<DoubleQuad>(moments.sum) + sum);
          store(moments.squares, load<DoubleQuad>(moments.squares) + squares);
          store(moments.min, low);
          store(moments.max, high);
        }
        // A region has as many bottom sides as top sides, and as many right sides as left sides.
        const bool continued = begin == 0 && column > 0 && row_labels[-1] == label;
        shape.horizontal_sides += 2 * (y ? top_side_count : end - begin);
        shape.vertical_sides += 2 * !continued;
        add_geometry(y, column + begin, column + end, shape);
      }
    }
  }
}

}  // namespace superpix::SUPERPIX_TARGET
