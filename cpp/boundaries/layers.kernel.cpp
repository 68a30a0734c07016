#include "boundaries/layers.kernel.hpp"

#include "simd/pairs.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

using Narrow = int16_t __attribute__((vector_size(2 * kLanes)));
using Block = int16_t __attribute__((vector_size(2 * kBlockChannels)));

// kPixelsPerBatch * kVectors accumulators fit in the registers.
constexpr int kVectors = kLanes < kBlockChannels ? 2 : 1;
using Sums = Unsigned[kPixelsPerBatch][kVectors];  // unsigned, since a partial sum may wrap

// Accumulates the products of one kernel row, which covers `pairs` input pairs per pixel.
SUPERPIX_INLINE void add_products(const int32_t* weights, const int16_t* values, int pairs,
                                  Offset pixel_step, Sums& sums) {
#pragma GCC unroll 2
  for (int pair = 0; pair < pairs; ++pair, weights += kBlockChannels, values += 2) {
    for (int pixel = 0; pixel < kPixelsPerBatch; ++pixel) {
      const Ints inputs = splat(load<int32_t>(values + pixel * pixel_step));
      for (int i = 0; i < kVectors; ++i)
        sums[pixel][i] += (Unsigned)multiply_pairs(inputs, load<Ints>(weights + i * kLanes));
    }
  }
}

// The weights and biases of the output channels that start at `channel`.
struct OutputBlock {
  OutputBlock(const LayerView& layer, int inputs, int rows, int channel)
      : pairs(layer.size * inputs / 2),
        weights(layer.weights + channel / kBlockChannels * kBlockChannels * rows * pairs +
                channel % kBlockChannels),
        biases(layer.biases + channel) {}

  void load_biases(Sums& sums) const {
    for (auto& pixel : sums) {
      for (int i = 0; i < kVectors; ++i) pixel[i] = load<Unsigned>(biases + i * kLanes);
    }
  }
  const int32_t* row(int index) const { return weights + index * pairs * kBlockChannels; }

  const int pairs;  // input pairs per kernel row
  const int32_t *weights, *biases;
};

SUPERPIX_INLINE void write_outputs(const Sums& sums, bool rectified, const TensorView& out, int y,
                                   int x, int channel) {
  const Ints min_value = splat(rectified ? 0 : -kMaxValue), max_value = splat(kMaxValue);
  int16_t* destination = out.values + y * out.pitch + Offset{x} * out.channels + channel;
#pragma GCC unroll 8
  for (int pixel = 0; pixel < kPixelsPerBatch; ++pixel, destination += out.channels) {
    for (int i = 0; i < kVectors && x + pixel < out.width; ++i) {
      const Ints value = min(max((Ints)sums[pixel][i] >> (kWeightBits + 1), min_value), max_value);
      store(destination + i * kLanes, __builtin_convertvector(value, Narrow));
    }
  }
}

}  // namespace

void read_input(const int32_t* __restrict words, int count, bool lab, int16_t* __restrict out) {
  constexpr int kLabUnitsPerInput = 16,
                kGain = (1 << kValueBits) / int(kLabUnitsPerInput * kStepsPerUnit);
  constexpr int kMiddleGray = 50 * kStepsPerUnit, kNeutral = kChromaOrigin * kStepsPerUnit;
  const int chroma_gain = lab ? kGain : 0;
  for (int x = 0; x < count; x += kLanes) {
    const Ints word = load<Ints>(words + x);
    const Ints l = (extract_fields(word, 0) - kMiddleGray) * kGain,
               a = (extract_fields(word, 1) - kNeutral) * chroma_gain,
               b = (extract_fields(word, 2) - kNeutral) * chroma_gain;
    const Ints first = pack_pairs(l, a) & (word >= 0),
               second = pack_pairs(b, splat(1 << kValueBits)) & (word >= 0);
    using Wide = uint64_t __attribute__((vector_size(8 * kLanes)));
    const Wide pixels = __builtin_convertvector((Unsigned)first, Wide) |
                        __builtin_convertvector((Unsigned)second, Wide) << 32;
    int16_t* destination = out + x * kInputChannels;
    if (count - x >= kLanes) {
      store(destination, pixels);
    } else {
      __builtin_memcpy(destination, &pixels, (count - x) * sizeof pixels[0]);
    }
  }
}

SUPERPIX_FLATTEN void convolve(const LayerView& layer_ref, const TensorView& in_ref,
                               const TensorView& out_ref, int begin, int end) {
  const LayerView layer = layer_ref;  // local copies, so that stores cannot alias them
  const TensorView in = in_ref, out = out_ref;
  const int radius = (layer.size - 1) / 2;
  const Offset step = layer.stride * in.channels;
  for (int y = begin; y < end; ++y) {
    const int16_t* corner =
        in.values + (y * layer.stride - radius) * in.pitch - radius * in.channels;
    for (int channel = 0; channel < out.channels; channel += kVectors * kLanes) {
      const OutputBlock output_block(layer, in.channels, layer.size, channel);
      for (int x = 0; x < out.width; x += kPixelsPerBatch) {
        Sums sums;
        output_block.load_biases(sums);
        for (int row = 0; row < layer.size; ++row)
          add_products(output_block.row(row), corner + row * in.pitch + x * step,
                       output_block.pairs, step, sums);
        write_outputs(sums, layer.rectified, out, y, x, channel);
      }
    }
  }
}

SUPERPIX_FLATTEN void convolve_winograd(const LayerView& layer_ref, const TensorView& in_ref,
                                        const TensorView& out_ref, int begin, int end,
                                        int16_t* scratch) {
  const LayerView layer = layer_ref;  // local copies, so that stores cannot alias them
  const TensorView in = in_ref, out = out_ref;
  for (int y = 2 * begin; y < 2 * end; y += 2) {
    const int16_t* corner = in.values + (y - 1) * in.pitch - in.channels;
    for (Offset i = 0; i < in.pitch; i += kBlockChannels) {
      const auto row = [&](int index) { return load<Block>(corner + index * in.pitch + i); };
      const Block sums[] = {row(0) - row(2), row(1) + row(2), row(2) - row(1), row(3) - row(1)};
      for (int index = 0; index < 4; ++index) store(scratch + index * in.pitch + i, sums[index]);
    }
    for (int channel = 0; channel < out.channels; channel += kVectors * kLanes) {
      const OutputBlock output_block(layer, in.channels, 4, channel);
      for (int x = 0; x < out.width; x += kPixelsPerBatch) {
        const auto add = [&](int row, Sums& sums) {
          add_products(output_block.row(row), scratch + row * in.pitch + x * in.channels,
                       output_block.pairs, in.channels, sums);
        };
        Sums upper = {}, lower;
        output_block.load_biases(lower);
        add(1, lower);
        add(2, upper);
        for (int pixel = 0; pixel < kPixelsPerBatch; ++pixel) {
          for (int i = 0; i < kVectors; ++i) {
            const Unsigned common = lower[pixel][i], alternating = upper[pixel][i];
            upper[pixel][i] = common + alternating, lower[pixel][i] = common - alternating;
          }
        }
        add(0, upper);
        write_outputs(upper, layer.rectified, out, y, x, channel);
        if (y + 1 == out.height) continue;
        add(3, lower);
        write_outputs(lower, layer.rectified, out, y + 1, x, channel);
      }
    }
  }
}

void add_upsampled(const TensorView& half, const TensorView& full, int begin, int end) {
  const int channels = full.channels, width = full.width;
  for (int y = begin; y < end; ++y) {
    const int16_t* source = half.values + y / 2 * half.pitch;
    int16_t* destination = full.values + y * full.pitch;
    for (Offset x = 0; x < width; ++x, destination += channels) {
      for (int i = 0; i < channels; i += kBlockChannels)
        store(destination + i,
              load<Block>(destination + i) + load<Block>(source + x / 2 * channels + i));
    }
  }
}

}  // namespace superpix::SUPERPIX_TARGET
