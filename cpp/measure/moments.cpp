#include "measure/moments.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "measure/moments.kernel.hpp"
#include "support/buffer.hpp"

namespace superpix {

void measure_moments(const ImageView& image, LabelView labels, int count, double* out) {
  constexpr int kValuesInCache = 2048;
  const size_t group_count = (image.channel_count + 3) / 4;
  const int span = std::min(image.width, std::max(32, kValuesInCache / image.channel_count));
  PooledVector<ChannelMoments> channel_moments =
      make_vector<ChannelMoments>(count * group_count);  // aligned, unlike a std::vector
  PooledVector<ShapeMoments> shapes = make_vector<ShapeMoments>(count);
  std::vector<int32_t> starts(span + kVectorPadding);
  std::vector<double> values(size_t(span) * image.channel_count + kVectorPadding);
  kernel::sum_moments(image, labels, channel_moments.data(), shapes.data(), span, starts.data(),
                      values.data());

  const size_t row_size =
      kDoubleCount<RegionShape> + size_t{kDoubleCount<ChannelStatistics>} * image.channel_count;
  InterruptCounter interrupts;
  for (int label = 0; label < count; ++label, out += row_size) {
    interrupts.add_work(image.channel_count);
    const ShapeMoments& sums = shapes[label];
    const double area = sums.area;
    auto* shape = reinterpret_cast<RegionShape*>(out);
    if (area == 0) {
      std::fill_n(out, row_size, std::numeric_limits<double>::quiet_NaN());
      shape->area = 0;
      continue;
    }
    const auto compute_covariance = [&](double products, double a, double b) {
      return (area * products - a * b) / (area * area);
    };
    *shape = {
        .area = area,
        .centroid = {sums.first_row + sums.rows / area, sums.first_column + sums.columns / area},
        .box = {double(sums.top), double(sums.left), double(sums.bottom), double(sums.right)},
        .sides = {sums.horizontal_sides, sums.vertical_sides},
        .covariance = {compute_covariance(sums.rows_squared, sums.rows, sums.rows),
                       compute_covariance(sums.products, sums.rows, sums.columns),
                       compute_covariance(sums.columns_squared, sums.columns, sums.columns)}};
    auto* statistics = reinterpret_cast<ChannelStatistics*>(shape + 1);
    for (int channel = 0; channel < image.channel_count; ++channel) {
      const ChannelMoments& group_moments = channel_moments[label * group_count + channel / 4];
      const int lane = channel % 4;
      const double variance = compute_covariance(group_moments.squares[lane],
                                                 group_moments.sum[lane], group_moments.sum[lane]);
      const bool overflowed = std::isnan(variance);  // the difference of two infinities
      statistics[channel] = {.mean = group_moments.origin[lane] + group_moments.sum[lane] / area,
                             .variance = overflowed ? std::numeric_limits<double>::infinity()
                                                    : std::max(variance, 0.0),
                             .min = group_moments.min[lane],
                             .max = group_moments.max[lane]};
    }
  }
}

}  // namespace superpix
