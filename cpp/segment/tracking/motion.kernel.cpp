#include "segment/tracking/motion.kernel.hpp"

#include "simd/pairs.hpp"

namespace superpix::SUPERPIX_TARGET {

// Each lane holds one shift, so no horizontal sum is needed and the patch can have any shape.
SUPERPIX_FLATTEN void compare_patch(const Patch& patch, const uint32_t* after, int32_t* out) {
  for (int dx = 0; dx < kShifts; dx += kLanes) {
    Ints sums[kShifts] = {};
    for (Offset group = 0; group < patch.group_count * patch.group_stride;
         group += patch.group_stride) {
      UnsignedShorts pairs[kShifts] = {};
      for (int i = 0; i < patch.size; ++i) {
        const Offset index = group + patch.pixels[i];
        const Bytes reference = (Bytes)splat(int32_t(patch.frame[index]));
        for (int dy = 0; dy < kShifts; ++dy) {
          const Bytes shifted = load<Bytes>(after + index + dy * patch.pitch + dx);
          const auto steps = (UnsignedShorts)(max(reference, shifted) - min(reference, shifted));
          pairs[dy] += (steps & 255) + (steps >> 8);
        }
      }
      for (int dy = 0; dy < kShifts; ++dy)
        sums[dy] += multiply_pairs((Ints)pairs[dy], splat(1 | 1 << 16));
    }
    for (int dy = 0; dy < kShifts; ++dy) store(out + dy * kShifts + dx, sums[dy]);
  }
}

}  // namespace superpix::SUPERPIX_TARGET
