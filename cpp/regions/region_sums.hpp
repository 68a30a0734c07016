// The size, centroid, color mean and color variance of every region. The sums are integers stored
// in doubles, so they are exact and independent of the summation order.
#pragma once

#include "color/colors.hpp"
#include "regions/region_sums.kernel.hpp"

namespace superpix {

class RegionSums {
 public:
  RegionSums(int count, int group_count)
      : count_(count), group_count_(group_count), sums_(make_vector<double>(count * stride())) {}
  RegionSums(const Colors& colors, const int32_t* labels, int count, int threads);

  // Returns the pyramid level at which the positions were summed.
  DownsampleCounts downsample_counts() const { return downsample_counts_; }
  int count() const { return count_; }
  double size(int region) const { return get_color_sums(region)->size; }
  // Returns the z coordinate of the centroid, which RegionMoments does not hold.
  float plane(int region) const {
    return reinterpret_cast<const PositionSums*>(get_sums(region))->z / size(region);
  }

  // Adds one image row, whose labels are `labels`. If `squares` is false, the variances are 0.
  void add_row(const Colors& colors, int row, const int32_t* labels, bool squares = true) {
    kernel::sum_colors(colors, row, labels, squares, sums_.data());
  }
  void add(const RegionSums& other);

  // Moves the means and variances of `region` toward `previous` by the fraction `weight`.
  void blend(int region, const RegionMoments* previous, double weight);

  // Merges region i into region label_map[i]. The `count` new regions must be ordered by their
  // lowest members.
  void combine_regions(const int32_t* label_map, int count);

  // Writes the moments of each region and channel group. Empty regions are left unchanged.
  void compute_moments(RegionMoments* out) const { compute_moments(count_, out); }
  // Writes the moments of only the first `count` regions.
  void compute_moments(int count, RegionMoments* out) const {
    kernel::compute_region_moments(sums_.data(), count, group_count_, out);
  }

 private:
  size_t stride() const { return kPositionSums + kColorSums * size_t(group_count_); }
  const double* get_sums(int region) const { return &sums_[region * stride()]; }

  const ColorSums* get_color_sums(int region) const {
    return reinterpret_cast<const ColorSums*>(get_sums(region) + kPositionSums);
  }

  int count_, group_count_;
  DownsampleCounts downsample_counts_ = {};
  PooledVector<double> sums_;  // PositionSums and ColorSums, flat so that one loop adds them
};

}  // namespace superpix
