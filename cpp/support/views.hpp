// Non-owning array views. Kernels include this file, so its functions are always inlined: otherwise
// the linker could keep a copy that was compiled for AVX.
#pragma once

#include <cstddef>
#include <cstdint>

#define SUPERPIX_INLINE inline __attribute__((always_inline))

namespace superpix {

using Offset = std::ptrdiff_t;
using FloatQuad = float __attribute__((vector_size(16)));

enum class SampleType { uint8, uint16, int16, float32, float64 };

// The size of an image or volume; a 2-D image has depth 1. Row indices continue across planes, so
// code that reads no neighbors treats a volume as a 2-D image with rows() rows.
struct Extent {
  int height, width, depth = 1;

  SUPERPIX_INLINE bool is_volume() const { return depth > 1; }
  SUPERPIX_INLINE int rows() const { return depth * height; }
  SUPERPIX_INLINE int64_t pixels() const { return int64_t{rows()} * width; }
};

// The input image. For a volume, `height` counts the rows of all planes. Strides are in bytes and
// may be negative.
struct ImageView {
  const char* data;
  SampleType sample;
  int height, width, channel_count;
  Offset row_stride, column_stride, channel_stride;
  const uint8_t* valid;  // height x width, or null if every pixel is valid
};

// The values of a channel that map to black and to white.
struct ValueRange {
  double low, high;
};

// A contiguous label map. A negative label means no-data.
template <class Label>
struct BasicLabelView : Extent {
  Label* data;
};
using LabelView = BasicLabelView<const int32_t>;
using MutableLabelView = BasicLabelView<int32_t>;

// The working colors store channels in groups of three. A channel group has one 32-bit word per
// pixel, with a 10-bit field for each channel. One unit of a field is called a field step.
constexpr int kFields = 3;
constexpr int kFieldBits = 10;
constexpr int32_t kFieldMax = (1 << kFieldBits) - 1;
constexpr int32_t kNoData = INT32_MIN;
constexpr float kStepsPerUnit = 4;    // field steps per CIELAB unit
constexpr float kChromaOrigin = 128;  // added to a and b, to keep them positive

// A view of the working colors. Each plane has a one-pixel border of kNoData, so reading a neighbor
// needs no bounds check. A volume also has a plane of kNoData at each end.
struct ColorView : Extent {
  int32_t* words = nullptr;  // the first pixel of the first channel group
  int group_count = 0;
  Offset pitch = 0, plane_pitch = 0, group_stride = 0;

  // Returns the offset of `row` from `words`. In 2-D, rows -1 and `height` are the border.
  SUPERPIX_INLINE Offset get_row_offset(int row) const {
    return (is_volume() ? row + Offset{row / height} * 2 : row) * pitch;
  }
};

// Kernel buffers have this many extra elements, because vector accesses run past the end.
constexpr int kVectorPadding = 64;

}  // namespace superpix
