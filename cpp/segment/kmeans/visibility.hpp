// BSLIC's boundary term: whether an edge pixel lies between a center and a pixel.
//
// Tracing a line for each pair would cost O(S) per pixel. Instead, each center has a visibility
// map: the distance to the first edge pixel along each of a set of rays. A pixel uses the nearest
// ray, which passes within 0.25 pixels of it in windows of up to 512 x 512.
#pragma once

#include <vector>

#include "segment/kmeans/visibility.kernel.hpp"
#include "segment/seeds.hpp"

namespace superpix {

struct WindowRadius {
  int rows, columns;  // on each side of the center
};

class VisibilityMaps {
 public:
  // `edge_map` is height x width, and nonzero on edges.
  VisibilityMaps(const uint8_t* edge_map, int height, int width, WindowRadius radius, int centers);

  // Updates the map of `center` if it has moved. Different centers can be updated concurrently.
  void cast_rays(int center, Seed position);

  // `depths` is null in the result if the window contains no edge.
  VisibilityMap get_map(int center) const;

 private:
  struct Source {
    Seed position;
    bool has_occlusion;
  };

  Offset index(int dy, int dx) const {
    return kVectorPadding + (dy + radius_.rows) * pitch_ + dx + radius_.columns;
  }

  int height_, width_, ray_count_;
  WindowRadius radius_;
  Offset pitch_;
  PooledVector<int32_t> edge_columns_;
  Buffer<int32_t> edges_before_;  // the edge pixels before each pixel, in raster order

  PooledVector<int32_t> rays_;  // the nearest ray for each offset in a window
  PooledVector<Arc> arcs_;      // the rays that intersect each offset
  std::vector<Source> sources_;
  Buffer<int16_t> depths_;
};

}  // namespace superpix
