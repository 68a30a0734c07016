// Row kernels for texture_levels.hpp.
#pragma once

#include "color/read.kernel.hpp"
#include "simd/kernel.hpp"

namespace superpix {

// The channels are gray, red - green and yellow - blue. Kernels may write up to one vector past the
// end of a row.
constexpr int kTextureChannels = 3;
struct LevelRows {
  float* channels[kTextureChannels];
};

// `scale` maps values to [0, 255]. `scaled` is scratch memory for kChunkPixels + kVectorPadding
// pixels. No-data pixels get -1.
SUPERPIX_KERNEL(read_levels, void(const ImageView& image, const ChunkScale& scale, float* scaled,
                                  int row, const LevelRows& out));

// In the kernels below, a sum holds the three channels and the total weight of valid pixels.

// Adds a weighted row to the column sums, or initializes them with it if `starts` is set.
SUPERPIX_KERNEL(add_levels,
                void(const LevelRows& row, int width, float weight, bool starts, FloatQuad* sums));

// Output pixel i averages `taps` sums starting at offsets[i], with weights starting at i * taps.
struct Resampling {
  const int32_t* offsets;
  const float* weights;
  int taps, size;  // both arrays have kVectorPadding extra pixels
};
SUPERPIX_KERNEL(resample_levels,
                void(const FloatQuad* sums, const Resampling& column_taps, const LevelRows& out));

// Writes the means of the valid pixels in each 2 x 2 block of two rows of one channel.
SUPERPIX_KERNEL(downsample_levels,
                void(const float* upper, const float* lower, int size, float* out));

}  // namespace superpix
