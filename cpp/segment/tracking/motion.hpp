// Block-matching motion estimation for each region, on the coarsest pyramid level.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "segment/cascade/options.hpp"

namespace superpix {

struct Shift {
  float x, y;  // in pixels of the coarse level
};

// A shift rounded to integers, and clamped to the padding of a PaddedFrame.
struct IntegerShift {
  int x, y;
};
IntegerShift round_shift(Shift shift);

// A frame with 8-bit fields and wide replicated padding. The fourth byte of the first channel group
// holds the boundary map, if there is one.
class PaddedFrame {
 public:
  static constexpr int kMargin = 24, kByteShift = kFieldBits - 8;

  PaddedFrame() = default;
  explicit PaddedFrame(Level level);

  const uint32_t* origin() const { return &pixels_[kMargin * pitch + kMargin]; }

  // Applies the lookup table `table` to one field of all pixels.
  void map_field(int group, int field, const std::array<uint8_t, 256>& table);

  Offset pitch, group_stride;
  int group_count;
  float unit;  // the color distance of one 8-bit step

 private:
  PooledVector<uint32_t> pixels_;
};

// Returns the shift of each region of `labels`, which segments `before`. The search covers the
// neighborhoods of the global shift and of the region's `previous` shift. A textureless region gets
// the global shift.
std::vector<Shift> estimate_motion(const PaddedFrame& before, const PaddedFrame& after,
                                   LabelView labels, std::span<const Shift> previous);

}  // namespace superpix
