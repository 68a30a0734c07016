// Pixel neighborhoods, and the simple point test: whether removing a pixel keeps its region
// connected.
#pragma once

#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {

// Row-major indices in the 3 x 3 neighborhood. A volume adds the previous and the next plane.
using NeighborIndex = int;
constexpr NeighborIndex kUpLeft = 0, kUp = 1, kUpRight = 2, kLeft = 3, kCenter = 4, kRight = 5,
                        kDownLeft = 6, kDown = 7, kDownRight = 8, kBefore = 9, kAfter = 18;
template <int kDims>
constexpr int kNeighborhoodSize = kDims == 2 ? 9 : 27;
template <int kDims>
constexpr int kAxisPairs = kDims == 2 ? 1 : 3;

// The face neighbors: two along each of x, y and z.
constexpr NeighborIndex kSides[] = {kLeft, kRight, kUp, kDown, kBefore + kCenter, kAfter + kCenter};
// The diagonal neighbors, each between two sides: four in each of the planes xy, xz and yz.
// clang-format off
constexpr NeighborIndex kCorners[] = {
    kUpLeft,         kUpRight,         kDownLeft,      kDownRight,
    kBefore + kLeft, kBefore + kRight, kAfter + kLeft, kAfter + kRight,
    kBefore + kUp,   kBefore + kDown,  kAfter + kUp,   kAfter + kDown};
// clang-format on

// Gathers the neighborhood of each pixel in a vector.
template <int kCount>
SUPERPIX_INLINE void gather_neighborhood(const int32_t* map, Offset pitch, Offset plane_pitch,
                                         const int32_t* pixels, Ints (&neighborhood)[kCount]) {
  const Offset planes[] = {0, -plane_pitch, plane_pitch};
#pragma GCC unroll 9
  for (int row = 0; row < kCount / 3; ++row) {
    const int32_t* start = map + planes[row / 3] + (row % 3 - 1) * pitch - 1;
    const auto quad = gather_four<Ints>([&](int lane) { return start + pixels[lane]; });
    for (int column = 0; column < 3; ++column) neighborhood[3 * row + column] = quad.at[column];
  }
}

// A pixel is simple if its same-label sides form exactly one component, connected through
// same-label corners. In 2-D the component count is the number of such sides minus the corners that
// connect two of them (Yokoi's connectivity number). The signs are reversed because a true
// comparison is -1.
SUPERPIX_INLINE Ints is_simple_point(const Ints (&same)[9]) {
  const Ints sides = same[kLeft] + same[kRight] + same[kUp] + same[kDown];
  const Ints connecting_corners = (same[kUp] & same[kUpLeft] & same[kLeft]) +
                                  (same[kUp] & same[kUpRight] & same[kRight]) +
                                  (same[kDown] & same[kDownLeft] & same[kLeft]) +
                                  (same[kDown] & same[kDownRight] & same[kRight]);
  return connecting_corners - sides == 1;
}

// In a volume the connections can form cycles, so counting fails. A lookup table is used instead,
// and only for voxels that would move.
constexpr int kCornerBits = 12;
SUPERPIX_INLINE Ints pack_same_label_bits(const Ints (&same)[27]) {
  Ints bits = {};  // subtracting -1 sets the low bit
#pragma GCC unroll 6
  for (int side = 5; side >= 0; --side) bits += bits - same[kSides[side]];
#pragma GCC unroll 12
  for (int corner = kCornerBits - 1; corner >= 0; --corner) bits += bits - same[kCorners[corner]];
  return bits;
}

// Lookup tables indexed by bit masks of sides and corners.
struct ConnectivityTables {
  uint16_t between[1 << 6] = {};          // the corners between two of these sides
  uint8_t joined[1 << kCornerBits] = {};  // the sides connected to the first corner

  constexpr ConnectivityTables() {
    for (int corner = 0; corner < kCornerBits; ++corner) {
      for (int sides = 0; sides < 1 << 6; ++sides)
        between[sides] |= ((sides & get_corner_sides(corner)) == get_corner_sides(corner))
                          << corner;
    }
    for (int corners = 1; corners < 1 << kCornerBits; ++corners) {
      int component = get_corner_sides(__builtin_ctz(corners));
      for (int previous = 0; previous != component;) {
        previous = component;
        for (int remaining = corners; remaining; remaining &= remaining - 1)
          component |= component & get_corner_sides(__builtin_ctz(remaining))
                           ? get_corner_sides(__builtin_ctz(remaining))
                           : 0;
      }
      joined[corners] = component;
    }
  }

  static constexpr int get_corner_sides(int corner) {
    const int first_axis = corner / 8, second_axis = corner < 4 ? 1 : 2;
    return 1 << (2 * first_axis + corner % 2) | 1 << (2 * second_axis + corner / 2 % 2);
  }
};
inline constexpr ConnectivityTables kConnectivity;

SUPERPIX_INLINE bool is_simple_voxel(int32_t same_label) {
  const int sides = same_label >> kCornerBits;
  const bool is_one_component =
      kConnectivity.joined[same_label & kConnectivity.between[sides]] == sides;
  return (sides != 0) & (is_one_component | ((sides & (sides - 1)) == 0));
}

}  // namespace superpix::SUPERPIX_TARGET
