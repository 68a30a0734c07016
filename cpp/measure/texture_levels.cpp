#include "measure/texture_levels.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace superpix {
namespace {

constexpr int kPaddingColumns = 16;  // vector stores may run past the end of a row

// The weights of the source rows or columns in each resized one. The filter is a box at least one
// source pixel wide. See Resampling.
struct Taps {
  Taps(int old_size, int size) : size(size) {
    const double step = double(old_size) / size, radius = std::max(step, 1.0) / 2;
    taps = std::min<int>(std::ceil(2 * radius) + 1, old_size);
    offsets.resize(size + kVectorPadding);
    weights.resize(offsets.size() * taps);
    for (Offset target_index = 0; target_index < size; ++target_index) {
      const double begin = (target_index + 0.5) * step - radius, end = begin + 2 * radius;
      offsets[target_index] = std::clamp<int>(begin, 0, old_size - taps);
      for (int tap = 0, source_index = offsets[target_index]; tap < taps; ++tap, ++source_index)
        weights[target_index * taps + tap] = std::max(
            std::min(end, source_index + 1.0) - std::max<double>(begin, source_index), 0.0);
    }
  }
  Resampling view() const { return {offsets.data(), weights.data(), taps, size}; }

  int size, taps;
  std::vector<int32_t> offsets;
  std::vector<float> weights;
};

class RowReader {
 public:
  RowReader(const ImageView& image, const ValueRange* ranges)
      : image_(image),
        lows_(size_t(std::min(kChunkPixels, image.width)) * image.channel_count),
        gains_(lows_.size()),
        values_(lows_.size()),
        scaled_(lows_.size() + size_t(kVectorPadding) * image.channel_count) {
    for (size_t i = 0; i < lows_.size(); ++i) {
      const ValueRange range = ranges[i % image.channel_count];
      lows_[i] = range.low;
      gains_[i] = 255 / (range.high - range.low);
      is_identity_ &= range.low == 0 && range.high == 255;
    }
  }

  void read(int row, const LevelRows& out) {
    interrupts_.add_work(Offset{image_.width} * image_.channel_count);
    const ChunkScale scale = {is_identity_ ? nullptr : lows_.data(), gains_.data(), values_.data()};
    kernel::read_levels(image_, scale, scaled_.data(), row, out);
  }

 private:
  const ImageView& image_;
  std::vector<double> lows_, gains_, values_;
  std::vector<float> scaled_;
  InterruptCounter interrupts_;
  bool is_identity_ = image_.sample == SampleType::uint8;
};

void resize(const ImageView& image, RowReader& reader, const TextureLevels& out) {
  const Taps row_taps(image.height, out.height), column_taps(image.width, out.width);
  const Offset pitch = image.width + kVectorPadding;
  // Cache the last two source rows, because the next output row may read them again.
  std::vector<float> row_cache(2 * kTextureChannels * pitch);
  int cached_rows[2] = {-1, -1};
  const Buffer<FloatQuad> sums(pitch);
  for (Offset y = 0; y < out.height; ++y) {
    bool starts = true;
    for (int tap = 0, source_index = row_taps.offsets[y]; tap < row_taps.taps;
         ++tap, ++source_index) {
      const float weight = row_taps.weights[y * row_taps.taps + tap];
      if (weight == 0) continue;
      float* first = &row_cache[source_index % 2 * kTextureChannels * pitch];
      const LevelRows row = {{first, first + pitch, first + 2 * pitch}};
      if (std::exchange(cached_rows[source_index % 2], source_index) != source_index)
        reader.read(source_index, row);
      kernel::add_levels(row, image.width, weight, std::exchange(starts, false), sums.data());
    }
    kernel::resample_levels(sums.data(), column_taps.view(), out.rows(y));
  }
}

}  // namespace

TextureLevels::TextureLevels(int height, int width)
    : height(height),
      width(width),
      pitch(width + 2 + kPaddingColumns),
      levels_(kTextureChannels * (height + 2) * pitch + kVectorPadding) {}

TextureLevels::TextureLevels(const ImageView& image, const ValueRange* ranges, int height,
                             int width)
    : TextureLevels(height, width) {
  RowReader reader(image, ranges);
  if (height == image.height && width == image.width) {
    for (int y = 0; y < height; ++y) reader.read(y, rows(y));
  } else {
    resize(image, reader, *this);
  }
  fill_border();
}

void TextureLevels::fill_border() {
  for (int y = -1; y <= height; ++y) {
    for (float* row : rows(y).channels) {
      row[-1] = -1;
      std::fill(row + (y < 0 || y == height ? 0 : width), row + pitch - 1, -1);
    }
  }
  std::fill_n(rows(height + 1).channels[kTextureChannels - 1] - 1, kVectorPadding, -1);
}

TextureLevels TextureLevels::downsample() const {
  TextureLevels half((height + 1) / 2, (width + 1) / 2);
  InterruptCounter interrupts;
  for (int k = 0; k < kTextureChannels; ++k) {
    for (int y = 0; y < half.height; ++y) {
      interrupts.add_work(width);
      kernel::downsample_levels(rows(2 * y).channels[k], rows(2 * y + 1).channels[k], half.width,
                                half.rows(y).channels[k]);
    }
  }
  half.fill_border();
  return half;
}

}  // namespace superpix
