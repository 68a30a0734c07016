// Ray casting for one center; see visibility.hpp.
#pragma once

#include "segment/kmeans/assign.kernel.hpp"

namespace superpix {

constexpr int kMaxRays = 4096;

// The rays [begin, end) that intersect a pixel of the window, and the pixel's Manhattan distance.
// `end` can exceed the ray count, and then wraps around.
struct Arc {
  int16_t begin, end, steps;
};

// The edge pixels of a window. Row i has the `edge_columns` from begins[i * pitch] to ends[i *
// pitch]. The arc of a pixel is arcs[first_arc + i * arc_pitch + column].
struct RayCast {
  const int32_t *edge_columns, *begins, *ends;
  Offset pitch;
  const Arc* arcs;
  int rows, first_arc, arc_pitch, ray_count;
};

// Writes the depth of each ray and returns true, or returns false if there is no edge pixel.
// `scratch` must hold one value per window pixel. It and `edge_columns` need kVectorPadding extra.
SUPERPIX_KERNEL(cast_rays, bool(const RayCast& ray_cast, int32_t* scratch, int16_t* depths));

}  // namespace superpix
