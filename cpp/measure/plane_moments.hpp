// The geometry of a volume's regions along z. RegionShape has the geometry within the planes.
#pragma once

#include "support/views.hpp"

namespace superpix {

struct PlaneShape {
  double centroid;
  double box[2];         // half open
  double faces;          // the boundary faces between two planes
  double covariance[3];  // (z, z), (z, row), (z, column)
};

// Writes one PlaneShape per label below `count`. A label without voxels gets NaN.
void measure_plane_shapes(LabelView labels, int count, PlaneShape* out);

}  // namespace superpix
