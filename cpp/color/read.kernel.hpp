// Reading of input pixels with any dtype and strides.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// The number of pixels that a kernel buffers at a time.
constexpr int kChunkPixels = 128;

// Writes `count` pixels from (row, column) on as interleaved doubles.
SUPERPIX_KERNEL(read_pixels,
                void(const ImageView& image, int row, int column, int count, double* out));

// Maps each value v of a chunk to (v - low) * gain. `scratch` must hold one double per value.
struct ChunkScale {
  const double *lows, *gains;  // `lows` is null for the identity
  void* scratch;
};

// Like read_pixels for at most kChunkPixels pixels, but writes scaled floats.
SUPERPIX_KERNEL(read_scaled, void(const ImageView& image, int row, int column, int count,
                                  const ChunkScale& scale, float* out));

// Writes the minimum of each channel in rows [begin, end), then the maximum of each. Returns
// whether any pixel is valid. `scratch` must hold 3 * span * channel_count doubles.
SUPERPIX_KERNEL(find_extremes, bool(const ImageView& image, int begin, int end, int span,
                                    void* scratch, double* out));

}  // namespace superpix
