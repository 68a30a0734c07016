#include "measure/plane_moments.hpp"

#include <cmath>

#include "regions/runs.hpp"

namespace superpix {
namespace {

// z is relative to the region's first plane, which keeps the sums small.
struct Sums {
  int first_plane, last_plane;
  double size, z, y, x, zz, zy, zx, faces;
};

}  // namespace

void measure_plane_shapes(LabelView labels, int count, PlaneShape* out) {
  PooledVector<Sums> region_sums = make_vector<Sums>(count);
  int plane = 0;
  const auto add_run = [&](Run run) {
    Sums& sums = region_sums[run.label];
    if (sums.size == 0) sums.first_plane = plane;
    sums.last_plane = plane;
    const double length = run.end - run.begin, z = plane - sums.first_plane,
                 rows = length * (run.row - plane * labels.height),
                 columns = length * (run.begin + run.end - 1) / 2;
    sums.size += length;
    sums.z += length * z, sums.y += rows, sums.x += columns;
    sums.zz += length * z * z, sums.zy += z * rows, sums.zx += z * columns;
    int shared_faces = 0;
    if (plane > 0) {
      const int32_t* previous_plane = labels.data + Offset{run.row - labels.height} * labels.width;
      for (int x = run.begin; x < run.end; ++x) shared_faces += previous_plane[x] == run.label;
    }
    sums.faces += 2 * (length - shared_faces);  // front and back faces are equal in number
  };
  for_each_run(labels, add_run, [&](int row) { plane = row / labels.height; });
  for_each_element(region_sums, [&](const Sums& sums) {
    const auto compute_covariance = [&](double products, double other) {
      return (sums.size * products - sums.z * other) / (sums.size * sums.size);
    };
    *out++ = sums.size == 0 ? PlaneShape{NAN, {NAN, NAN}, NAN, {NAN, NAN, NAN}}
                            : PlaneShape{.centroid = sums.first_plane + sums.z / sums.size,
                                         .box = {double(sums.first_plane), sums.last_plane + 1.0},
                                         .faces = sums.faces,
                                         .covariance = {compute_covariance(sums.zz, sums.z),
                                                        compute_covariance(sums.zy, sums.y),
                                                        compute_covariance(sums.zx, sums.x)}};
  });
}

}  // namespace superpix
