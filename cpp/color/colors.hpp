// The working colors: the packed, normalized image that every algorithm reads. No-data pixels have
// the value kNoData.
#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "color/pyramid.kernel.hpp"
#include "color/ramps.hpp"
#include "support/blocks.hpp"
#include "support/buffer.hpp"
#include "support/views.hpp"

namespace superpix {

// Keeps indices into a padded channel group within 32 bits, even for an image one pixel wide.
constexpr int64_t kMaxPixels = 1 << 29;

// The pixel spacing, relative to the pixel width.
struct PixelSpacing {
  float aspect = 1;     // between rows
  float thickness = 1;  // between planes
};

class Colors : public ColorView, public PixelSpacing {
 public:
  // The rows of `image` are divided evenly among `planes` planes.
  Colors(const ImageView& image, int planes, const ColorScale& scale, PixelSpacing spacing,
         int threads);

  // Selects all axes, or only those with the finer spacing while pixels are strongly anisotropic.
  DownsampleCounts choose_downsample_step() const;

  // Returns the next pyramid level. A pixel is valid if any of its source pixels is valid, which
  // preserves thin masks.
  Colors downsample(int threads) const;

  // Returns new colors with the same size and mask. `fill` must write rows [begin, end) of `out`.
  Colors generate_like(
      int threads, const std::function<void(const Colors& out, int begin, int end)>& fill) const;

  // See sharpen_rows.
  Colors sharpen(float amount, int threads) const;

  // Returns a single-channel map with the same size and mask. `fill` must write one row.
  Colors generate_single_channel(int threads,
                                 const std::function<void(int y, int32_t* row)>& fill) const;

  Colors copy_block(const Block& block) const;

  // Writes the fields of one channel group, interleaved.
  void copy_fields(int group, int16_t* out) const;

  int32_t* row(int y, int group = 0) const {
    return words + group * group_stride + get_row_offset(y);
  }
  int32_t* padded_data() const { return words - border_offset(); }  // includes the border
  Offset border_offset() const { return (is_volume() ? plane_pitch : 0) + pitch + 1; }
  int level() const { return downsample_counts.total() / (2 + is_volume()); }  // the pyramid level
  bool is_masked() const { return valid_pixels < pixels(); }

  // Returns the squared color distance of one step in each field. `chroma_weight` scales a and b.
  std::array<float, kFields> get_field_weights(float chroma_weight) const;

  // Returns the weight of one channel if the color distance is a mean over many channels, else 1.
  float channel_weight() const {
    return std::min(1.f, unit * unit * kStepsPerUnit * kStepsPerUnit);
  }

  // A squared distance is (dx * dx + dy * dy * row_weight() + dz * dz * plane_weight()) / aspect.
  // Its unit is a square pixel with the same area as these pixels.
  float row_weight() const { return aspect * aspect; }
  float plane_weight() const { return thickness * thickness; }

  // Returns the smallest spacing of any axis, relative to the pixel width.
  float min_spacing() const { return std::min({1.f, aspect, is_volume() ? thickness : 1}); }

  // Returns the area in one plane of a compact region of `pixels` pixels. This is its squared side
  // length, which gives distances in a volume the same scale as in 2-D.
  double compute_cross_section(double pixels) const;

  float unit;  // the color distance of one field step
  bool lab;
  int64_t valid_pixels;
  DownsampleCounts downsample_counts = {};  // relative to the full resolution

 private:
  // Allocates the channel groups and fills their borders, except at the ends of the rows.
  Colors(Extent extent, int group_count, PixelSpacing spacing, float unit, bool lab);
  template <class Fill>
  void fill_rows(int threads, Fill fill);
  void count_valid_pixels();

  Buffer<int32_t> storage_;
};

inline int extract_field(int32_t word, int index) {
  return (word >> (index * kFieldBits)) & kFieldMax;
}

}  // namespace superpix
