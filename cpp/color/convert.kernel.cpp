// Conversion of input pixels to working colors.
#include "color/convert.kernel.hpp"

#include "color/cielab.kernel.hpp"
#include "color/read.kernel.hpp"
#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

// The arguments must include an offset of 0.5, so that truncation rounds them.
SUPERPIX_INLINE Ints pack_words(Floats first, Floats second, Floats third) {
  return truncate(first) | truncate(second) << kFieldBits | truncate(third) << 2 * kFieldBits;
}

// The planar float values of one chunk. Each conversion step is a separate short loop over them,
// because one long dependency chain would stall the pipeline.
struct Block {
  Floats channels[kFields][kChunkPixels / kLanes];
};

// Converts sRGB in [0, 1] to Q15. Multiples of 1/255 round as in read_srgb_bytes.
void to_fixed_point_block(const Block& block, int count, FixedPointBlock& out) {
  const auto quantize = [](Floats value) {
    return truncate(min(value * 32767.5f + 0.25f, splat(32767.f)));
  };
  for (int k = 0; k < kFields; ++k) {
    for (int i = 0; 2 * i * kLanes < count; ++i)
      out.channels[k][i] = (Shorts)pack_pairs(quantize(block.channels[k][2 * i]),
                                              quantize(block.channels[k][2 * i + 1]));
  }
}

void round_to_fields(const Block& block, int count, int32_t* out) {
  for (int i = 0; i * kLanes < count; ++i) {
    const Ints words = pack_words(block.channels[0][i] + 0.5f, block.channels[1][i] + 0.5f,
                                  block.channels[2][i] + 0.5f);
    store_first(out + i * kLanes, words, count - i * kLanes);
  }
}

// Loads 3-byte pixels, so that byte k of lane i is byte k of pixel i. Reads 4 bytes past the end.
SUPERPIX_INLINE Ints load_triples(const char* pixels) {
#if SUPERPIX_LANES == 4
  return Ints{load<int32_t>(pixels), load<int32_t>(pixels + 3), load<int32_t>(pixels + 6),
              load<int32_t>(pixels + 9)};
#else
#define SUPERPIX_TRIPLE(at) at, at + 1, at + 2, at + 3
#define SUPERPIX_TRIPLES(p)                                                          \
  SUPERPIX_TRIPLE(16 * p), SUPERPIX_TRIPLE(16 * p + 3), SUPERPIX_TRIPLE(16 * p + 6), \
      SUPERPIX_TRIPLE(16 * p + 9)
  const Bytes bytes =
      (Bytes)join_parts([&](int part) { return load<IntQuad>(pixels + 12 * part); });
  return (Ints)__builtin_shufflevector(bytes, bytes, SUPERPIX_EACH_PART(SUPERPIX_TRIPLES));
#endif
}

// Reads 8-bit color with any strides. Packed RGB and BGR are read without a copy.
void read_srgb_bytes(const ImageView& image, int row, int column, int count,
                     FixedPointBlock& block) {
  const char* pixels = image.data + row * image.row_stride + column * image.column_stride;
  const Offset step = image.channel_stride;
  const bool packed = image.column_stride == 3 && (step == 1 || step == -1);
  const bool reversed = packed && step == -1;
  if (reversed) pixels -= 2;
  // Vector loads read past the last pixel, which is safe only if the image continues there.
  const Offset contiguous_rows =
      image.row_stride == 3 * Offset{image.width} ? image.height - row : 1;
  const bool can_overread = contiguous_rows * image.width - column >= count + 2 * kLanes + 2;
  constexpr int kCopyPadding = 3 * 2 * kLanes + 4;
  char copy[3 * kChunkPixels + kCopyPadding];
  if (!packed) {
    for (int i = 0; i < count; ++i) {
      for (int k = 0; k < 3; ++k) copy[3 * i + k] = pixels[i * image.column_stride + k * step];
    }
  } else if (!can_overread) {
    __builtin_memcpy(copy, pixels, 3 * count);
  }
  if (!packed || !can_overread) {
    __builtin_memset(copy + 3 * count, 0, kCopyPadding);
    pixels = copy;
  }
  for (int i = 0; 2 * i * kLanes < count; ++i, pixels += 6 * kLanes) {
    const Ints low = load_triples(pixels), high = load_triples(pixels + 3 * kLanes);
    const Ints first_channels = pack_pairs(low, high), third = pack_pairs(low >> 16, high >> 16);
    const Shorts channel_values[] = {(Shorts)first_channels & 255,
                                     (Shorts)(first_channels >> 8) & 255, (Shorts)third & 255};
    for (int k = 0; k < 3; ++k)
      block.channels[reversed ? 2 - k : k][i] = channel_values[k] << 7 | channel_values[k] >> 1;
  }
}

// Extracts the channels of one group from interleaved `values`.
void read_group(const float* values, int channel_count, int group, int count, Block& block) {
  const int first = group * kFields;
  for (int i = 0; i * kLanes < count; ++i) {
    const float* pixels = values + Offset{i} * kLanes * channel_count + first;
    const auto values_by_channel =
        channel_count == 1
            ? VectorQuad<Floats>{{load<Floats>(pixels)}}
            : gather_four<Floats>([&](int lane) { return pixels + lane * channel_count; });
    for (int k = 0; k < kFields; ++k) {
      block.channels[k][i] = first + k < channel_count ? values_by_channel.at[k] : Floats{};
    }
  }
}

void apply_curve(const ChannelCurve& curve, int count, Floats* values) {
  constexpr int kBatchVectors = 4;  // vectors that share one load of each ramp
  for (int first = 0; first * kLanes < count; first += kBatchVectors) {
    Floats x[kBatchVectors], level[kBatchVectors] = {};
    for (int i = 0; i < kBatchVectors; ++i)
      x[i] = clamp(values[first + i], -kMaxMagnitude, kMaxMagnitude);
    for (const Ramp* ramp = curve.ramps; ramp < curve.ramps + curve.count; ++ramp) {
      for (int i = 0; i < kBatchVectors; ++i) {
        level[i] += clamp((x[i] - ramp->start) * ramp->slope, 0, ramp->rise);
      }
    }
    for (int i = 0; i < kBatchVectors; ++i) values[first + i] = level[i];
  }
}

}  // namespace

void convert_rows(const ImageView& image, const Conversion& conversion, const ColorView& colors,
                  int begin, int end, double* scratch) {
  const int channel_count = image.channel_count;
  const bool bytes = conversion.is_srgb8;
  const Offset size = Offset{kChunkPixels} * channel_count + kVectorPadding;
  double *low = scratch + size, *gain = low + size;
  float* scaled = reinterpret_cast<float*>(gain + size);
  for (Offset i = 0; !bytes && i < min(kChunkPixels, image.width); ++i) {
    for (int channel = 0; channel < channel_count; ++channel) {
      low[i * channel_count + channel] = conversion.curves[channel].origin;
      gain[i * channel_count + channel] = conversion.curves[channel].gain;
    }
  }
  Block block = {};
  FixedPointBlock fixed_point;
  for (int row = begin; row < end; ++row) {
    int32_t* words = colors.words + colors.get_row_offset(row);
    for (int column = 0; column < image.width; column += kChunkPixels) {
      const int count = min(kChunkPixels, image.width - column);
      if (bytes) {
        read_srgb_bytes(image, row, column, count, fixed_point);
        srgb_to_lab(fixed_point, count, words + column);
        continue;
      }
      read_scaled(image, row, column, count, {low, gain, scratch}, scaled);
      for (int group = 0; group < colors.group_count; ++group) {
        int32_t* out = words + group * colors.group_stride + column;
        read_group(scaled, channel_count, group, count, block);
        for (int k = 0; k < min(kFields, channel_count - group * kFields); ++k) {
          apply_curve(conversion.curves[group * kFields + k], count, block.channels[k]);
        }
        if (conversion.srgb) {
          to_fixed_point_block(block, count, fixed_point);
          srgb_to_lab(fixed_point, count, out);
        } else {
          round_to_fields(block, count, out);
        }
      }
    }
    for (int group = 0; image.valid && group < colors.group_count; ++group) {
      const uint8_t* __restrict valid = image.valid + Offset{row} * image.width;
      int32_t* __restrict out = words + group * colors.group_stride;
      for (int x = 0, width = image.width; x < width; ++x) out[x] = valid[x] ? out[x] : kNoData;
    }
  }
}

}  // namespace superpix::SUPERPIX_TARGET
