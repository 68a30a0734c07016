#include "color/value_sample.hpp"

#include <algorithm>

#include "color/read.kernel.hpp"
#include "support/buffer.hpp"
#include "support/fast_math.hpp"
#include "support/parallel.hpp"

namespace superpix {
namespace {

constexpr int kSamplesPerRowBlock = 64;  // sets the number of row blocks for the extremes

// Returns the flat indices of evenly spaced valid pixels. Spacing counts only valid pixels, so a
// small mask gets as many samples. Golden-ratio jitter prevents aliasing with periodic patterns.
std::vector<int64_t> sample_positions(const ImageView& image, int count) {
  const auto count_valid = [&](int64_t first, int64_t size) {
    return size - std::count(image.valid + first, image.valid + first + size, 0);
  };
  const int64_t pixels = int64_t{image.height} * image.width;
  const int64_t valid = image.valid ? count_valid(0, pixels) : pixels;
  const int64_t size = std::min<int64_t>(count, valid);
  std::vector<int64_t> positions(size);
  int64_t position = 0, valid_before = 0;  // the valid pixels before `position`
  for (int64_t i = 0; i < size; ++i) {
    const int64_t first = i * valid / size, step = (i + 1) * valid / size - first;
    const int64_t rank = first + sample_golden_ratio(i, step);
    for (; image.valid && valid_before + 64 < rank; position += 64)
      valid_before += count_valid(position, 64);
    for (; image.valid && (valid_before < rank || !image.valid[position]); ++position) {
      valid_before += image.valid[position] != 0;
    }
    positions[i] = image.valid ? position : rank;
  }
  return positions;
}

// Reads the neighbor below or to the right. If it is invalid, reads another 4-neighbor, and if all
// are invalid, the pixel itself.
void read_neighbor(const ImageView& image, int row, int column, bool below, double* out) {
  constexpr int kSteps[4][2] = {{0, 1}, {1, 0}, {0, -1}, {-1, 0}};
  for (int side = below; side < below + 4; ++side) {
    const int y = row + kSteps[side % 4][0], x = column + kSteps[side % 4][1];
    const bool inside = y >= 0 && y < image.height && x >= 0 && x < image.width;
    if (inside && (!image.valid || image.valid[Offset{y} * image.width + x])) {
      return kernel::read_pixels(image, y, x, 1, out);
    }
  }
  kernel::read_pixels(image, row, column, 1, out);
}

// Returns the channel minima and then the maxima of the rows, or nothing if no pixel is valid.
std::vector<double> find_row_extremes(const ImageView& image, int begin, int end) {
  constexpr int kValuesPerBatch = 384;
  const size_t channel_count = image.channel_count;
  if (channel_count > 1 && std::abs(image.channel_stride) > std::abs(image.column_stride)) {
    // Planar channels are fastest to scan one at a time.
    std::vector<double> extremes(2 * channel_count);
    ImageView channel_view = image;
    channel_view.channel_count = 1;
    for (size_t channel = 0; channel < channel_count;
         ++channel, channel_view.data += image.channel_stride) {
      check_interrupt();
      const std::vector<double> channel_extremes = find_row_extremes(channel_view, begin, end);
      if (channel_extremes.empty()) return {};
      extremes[channel] = channel_extremes[0];
      extremes[channel_count + channel] = channel_extremes[1];
    }
    return extremes;
  }
  const int span = std::clamp(kValuesPerBatch / image.channel_count, 1, image.width);
  const Buffer<std::byte> scratch(3 * span * channel_count * sizeof(double));
  std::vector<double> extremes(2 * channel_count);
  if (!kernel::find_extremes(image, begin, end, span, scratch.data(), extremes.data()))
    extremes.clear();
  return extremes;
}

}  // namespace

ValueSample sample_values(const ImageView& image, int count, int threads) {
  const std::vector<int64_t> positions = sample_positions(image, count);
  const size_t channel_count = image.channel_count;
  ValueSample sample;
  sample.values.resize(positions.size() * channel_count);
  sample.neighbors.resize(positions.size() * channel_count);
  InterruptCounter interrupts;
  for (size_t i = 0; i < positions.size(); ++i) {
    interrupts.add_work(channel_count);
    const int row = positions[i] / image.width, column = positions[i] % image.width;
    kernel::read_pixels(image, row, column, 1, &sample.values[i * channel_count]);
    read_neighbor(image, row, column, i % 2, &sample.neighbors[i * channel_count]);
  }

  const int row_block_count = std::clamp(count / kSamplesPerRowBlock, 1, image.height);
  const auto get_first_row = [&](int64_t row_block) {
    return image.height * row_block / row_block_count;
  };
  std::vector<std::vector<double>> block_extremes(row_block_count);
  run_parallel_tasks(
      row_block_count, limit_thread_count(threads, int64_t{image.height} * image.width), [&] {
        return [&](int i) {
          block_extremes[i] = find_row_extremes(image, get_first_row(i), get_first_row(i + 1));
        };
      });
  sample.extremes.reserve(2 * channel_count * row_block_count);
  for (const auto& extremes : block_extremes) {
    sample.extremes.insert(sample.extremes.end(), extremes.begin(), extremes.end());
  }
  return sample;
}

}  // namespace superpix
