#include "segment/kmeans/visibility.kernel.hpp"

#include "simd/pairs.hpp"
#include "support/interrupts.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

constexpr int kBlock = 2 * kLanes;  // rays per vector

SUPERPIX_INLINE int list_arcs(const RayCast& ray_cast, int32_t* out) {
  int size = 0;
  for (int row = 0; row < ray_cast.rows; ++row) {
    const int first = ray_cast.begins[row * ray_cast.pitch],
              count = ray_cast.ends[row * ray_cast.pitch] - first;
    // Copy 16 at a time. That covers most rows, so the loop branch is predictable.
    int copied = 0;
    do {
      for (const int stop = copied + 16; copied < stop; copied += kLanes)
        store(out + size + copied, load<Ints>(ray_cast.edge_columns + first + copied) +
                                       (ray_cast.first_arc + row * ray_cast.arc_pitch));
    } while (copied < count);
    size += count;
  }
  return size;
}

}  // namespace

bool cast_rays(const RayCast& ray_cast, int32_t* scratch, int16_t* depths) {
  const int count = list_arcs(ray_cast, scratch);
  if (count == 0) return false;
  // Consecutive edge pixels hit the same rays. Alternating buffers break that dependency chain.
  constexpr int kDepthBuffers = 2;
  Shorts depth_buffers[kDepthBuffers][kMaxRays * 5 / 4 / kBlock + 4], lane_indices;
  const int blocks = ray_cast.ray_count * 5 / 4 / kBlock + 3;
  for (auto& buffer : depth_buffers) {
    for (int block = 0; block < blocks; ++block) buffer[block] = kUnoccluded - Shorts{};
  }
  for (int i = 0; i < kBlock; ++i) lane_indices[i] = i;
  for_each_index(count, [&](int i) {
    const Arc& arc = ray_cast.arcs[scratch[i]];
    const Shorts begin = arc.begin - Shorts{}, end = arc.end - Shorts{},
                 steps = arc.steps - Shorts{};
    // Process two blocks at a time, so that the loop branch is predictable.
    uint32_t block = uint32_t(arc.begin) / kBlock;
    do {
      for (const uint32_t stop = block + 2; block < stop; ++block) {
        const Shorts rays = lane_indices + int16_t(block * kBlock);
        Shorts& current = depth_buffers[i % kDepthBuffers][block];
        current = min(current, (((rays < begin) | ~(rays < end)) & kUnoccluded) | steps);
      }
    } while (int(block * kBlock) < arc.end);
  });
  for (int block = 0; block < blocks; ++block)
    depth_buffers[0][block] = min(depth_buffers[0][block], depth_buffers[1][block]);
  const int16_t* result = reinterpret_cast<const int16_t*>(depth_buffers[0]);
  for (int ray = 0; ray < ray_cast.ray_count; ++ray) depths[ray] = result[ray];
  for (int ray = 0; ray <= ray_cast.ray_count / 4; ++ray)
    depths[ray] = min(depths[ray], result[ray_cast.ray_count + ray]);
  return true;
}

}  // namespace superpix::SUPERPIX_TARGET
