// Pyramid kernels: downsampling and filtering of colors, and upsampling of labels.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// The number of times that each axis has been downsampled by 2.
struct DownsampleCounts {
  int rows, columns, planes;

  SUPERPIX_INLINE int total() const { return rows + columns + planes; }
  SUPERPIX_INLINE DownsampleCounts operator+(DownsampleCounts other) const {
    return {rows + other.rows, columns + other.columns, planes + other.planes};
  }
  SUPERPIX_INLINE DownsampleCounts operator-(DownsampleCounts other) const {
    return {rows - other.rows, columns - other.columns, planes - other.planes};
  }

  // The next two methods are valid only for one step between adjacent levels.
  SUPERPIX_INLINE Extent downsample_extent(Extent fine) const {
    return {(fine.height + rows) >> rows, (fine.width + columns) >> columns,
            (fine.depth + planes) >> planes};
  }
  // Returns the first row of `fine` that `coarse_row` covers.
  SUPERPIX_INLINE int get_first_fine_row(Extent fine, int coarse_row) const {
    const int height = downsample_extent(fine).height;
    return (coarse_row / height << planes) * fine.height + (coarse_row % height << rows);
  }
};

// In the kernels below, `step` relates adjacent levels, so each of its members is 0 or 1.

// Fills rows [begin, end) of `coarse` with the means of up to 2 x 2 x 2 valid pixels of `fine`.
SUPERPIX_KERNEL(downsample_rows, void(const ColorView& fine, DownsampleCounts step,
                                      const ColorView& coarse, int begin, int end));

// Applies an unsharp mask of strength `amount` over the 4 or 6 neighbors, clamped to their range.
// This turns a blurred edge into a step edge.
SUPERPIX_KERNEL(sharpen_rows, void(const ColorView& colors, float amount, const ColorView& sharp,
                                   int begin, int end));

// A 1-D filter over the offsets `first` * step to `last` * step, with one weight per distance.
struct Blend {
  Offset step;
  int first, last;
  const int* weights;  // they sum to kBlendWeightSum over both sides
};
constexpr int kBlendWeightSum = 64;

// Writes one filtered row. The center pixel replaces neighbors that are outside or no-data.
SUPERPIX_KERNEL(blend_rows, void(const int32_t* middle, Blend blend, int width, int32_t* out));

// Writes the detail that downsampling loses: the norm of the color differences along both diagonals
// of a 2 x 2 square. It covers `count` squares whose top row is `row`, one per coarse pixel.
SUPERPIX_KERNEL(measure_detail, void(const ColorView& colors, int row, DownsampleCounts step,
                                     int count, float* out));

// Writes row `y` of the next finer level of a single-channel map, by bilinear interpolation.
SUPERPIX_KERNEL(upsample_map_row, void(const ColorView& coarse, DownsampleCounts step, int y,
                                       int width, int32_t* out));

// Upsamples one row of labels by repetition, and writes -1 where `words` is kNoData.
SUPERPIX_KERNEL(upsample_label_row, void(const int32_t* coarse, DownsampleCounts step,
                                         const int32_t* words, int width, int32_t* out));

}  // namespace superpix
