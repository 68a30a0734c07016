// The layers of the boundary network. They use integers, so all processors give the same result.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// The fractional bits of activations and weights.
constexpr int kValueBits = 8, kWeightBits = 11;
constexpr int kMaxValue = INT16_MAX / 4;  // so that skip connections and Winograd sums fit

// Output channels are padded to blocks, which fill whole vectors on every instruction set.
constexpr int kBlockChannels = 16;
constexpr int kInputChannels = 4;   // of the first layer
constexpr int kPixelsPerBatch = 6;  // a row must be readable this far past its end

// A channels-last tensor with zero padding: one pixel at the top and left, and two at the bottom
// and right.
struct TensorView {
  int16_t* values;  // points to pixel (0, 0)
  int height, width, channels;
  Offset pitch;
};

// Weights and biases are doubled, so that the Winograd-transformed weights are integers.
struct LayerView {
  const int32_t* weights;  // axes: block, kernel row, column, input pair, output in block
  const int32_t* biases;
  int size, stride;
  bool rectified;
};

// Writes one input row with the channels L, a, b and 1. All four are 0 for no-data. If `lab` is
// false, the first field is used as the lightness of a grayscale image.
SUPERPIX_KERNEL(read_input, void(const int32_t* words, int count, bool lab, int16_t* out));

// Writes rows [begin, end) of `out`.
SUPERPIX_KERNEL(convolve, void(const LayerView& layer, const TensorView& in, const TensorView& out,
                               int begin, int end));

// Like convolve for size 3 and stride 1, with two thirds of the multiplications: Winograd's F(2, 3)
// computes two output rows from four sums of input rows. `begin` and `end` count row pairs. For
// kernel rows a, b and c, the weight rows are 2a, a + b + c, a - b + c and 2c. `scratch` must hold
// four rows of `in` plus kPixelsPerBatch pixels.
SUPERPIX_KERNEL(convolve_winograd,
                void(const LayerView& layer, const TensorView& in, const TensorView& out, int begin,
                     int end, int16_t* scratch));

// Adds each pixel of `half` to 2 x 2 pixels of `full`, in rows [begin, end).
SUPERPIX_KERNEL(add_upsampled,
                void(const TensorView& half, const TensorView& full, int begin, int end));

}  // namespace superpix
