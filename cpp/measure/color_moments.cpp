#include "measure/color_moments.hpp"

#include <span>

#include "regions/region_sums.hpp"

namespace superpix {

void measure_color_moments(const Colors& colors, const int32_t* labels, int count, double* out) {
  const RegionSums sums(colors, labels, count, 1);
  PooledVector<RegionMoments> moments =
      make_vector<RegionMoments>(size_t(count) * colors.group_count);
  sums.compute_moments(moments.data());
  for_each_index(count, [&](int label) {
    const std::span groups(&moments[size_t(label) * colors.group_count], colors.group_count);
    *out++ = sums.size(label);
    *out++ = groups[0].y;
    *out++ = groups[0].x;
    for (const RegionMoments& group : groups) {
      for (int k = 0; k < kFields; ++k) {
        *out++ = group.mean[k] * colors.unit;
        *out++ = group.variance[k] * colors.unit * colors.unit;
      }
    }
  });
}

}  // namespace superpix
