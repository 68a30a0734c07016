// Bindings for per-region measurements. Labels must be below `count`; negative ones are no-data.
#include "bindings/arrays.hpp"
#include "measure/color_moments.hpp"
#include "measure/distributions.hpp"
#include "measure/moments.hpp"
#include "measure/plane_moments.hpp"
#include "measure/pooling.hpp"
#include "measure/texture.hpp"
#include "measure/volume_texture.hpp"

namespace superpix::bindings {
namespace {

using namespace py::literals;

template <class Value>
ContiguousArray<double> wrap_pool_map(const ContiguousArray<Value>& cells,
                                      const ContiguousArray<int32_t>& labels, int count) {
  const int last = cells.ndim() - 1;
  const MapView<Value> map = {get_extent(cells, last), cells.data(), int(cells.shape(last))};
  const LabelView view = view_labels(labels);
  return make_filled_array<double>({count, map.channels},
                                   [&](double* out) { pool_map(map, view, count, out); });
}

// Returns one row per label, written by measure(labels, out).
template <class Measure>
ContiguousArray<double> measure_regions(const ImageView& image,
                                        const ContiguousArray<int32_t>& labels, int count,
                                        int columns, Measure measure) {
  require_extent(labels, {image.height, image.width});
  const LabelView view = view_labels(labels);
  return make_filled_array<double>({count, columns}, [&](double* out) { measure(view, out); });
}

ContiguousArray<double> wrap_measure_moments(const py::array& pixels,
                                             const ContiguousArray<int32_t>& labels, int count) {
  const ImageView image = view_image(pixels);
  return measure_regions(
      image, labels, count,
      kDoubleCount<RegionShape> + kDoubleCount<ChannelStatistics> * image.channel_count,
      [&](LabelView view, double* out) { measure_moments(image, view, count, out); });
}

ContiguousArray<double> wrap_measure_plane_shapes(const ContiguousArray<int32_t>& labels,
                                                  int count) {
  const LabelView view = view_labels(labels);
  return make_filled_array<double>({count, kDoubleCount<PlaneShape>}, [&](double* out) {
    measure_plane_shapes(view, count, reinterpret_cast<PlaneShape*>(out));
  });
}

ContiguousArray<double> wrap_measure_quartiles(const py::array& pixels,
                                               const ContiguousArray<int32_t>& labels, int count) {
  const ImageView image = view_image(pixels);
  return measure_regions(
      image, labels, count, kQuartiles * image.channel_count,
      [&](LabelView view, double* out) { measure_quartiles(image, view, count, out); });
}

const ValueRange* view_ranges(const ContiguousArray<double>& ranges, const ImageView& image) {
  require_shape(ranges, image.channel_count, 2);
  return reinterpret_cast<const ValueRange*>(ranges.data());
}

ContiguousArray<double> wrap_count_histograms(const py::array& pixels,
                                              const ContiguousArray<int32_t>& labels, int count,
                                              int bins, const ContiguousArray<double>& source) {
  const ImageView image = view_image(pixels);
  const ValueRange* ranges = view_ranges(source, image);
  return measure_regions(image, labels, count, bins * image.channel_count,
                         [&](LabelView view, double* out) {
                           count_histograms(image, view, count, bins, ranges, out);
                         });
}

ContiguousArray<double> wrap_measure_texture(
    const py::array& pixels, const OptionalMask& valid, const ContiguousArray<int32_t>& labels,
    int count, const ContiguousArray<double>& source, int height, int width,
    const std::optional<ContiguousArray<int32_t>>& context_labels) {
  const ImageView image = view_image(pixels, valid);
  const ValueRange* ranges = view_ranges(source, image);
  require(height > 0 && width > 0 && int64_t{height} * width <= kMaxPixels,
          "height and width must be positive, with a product of at most MAX_PIXELS");
  if (context_labels) require_shape(*context_labels, height, width);
  const int32_t* context_data = context_labels ? context_labels->data() : nullptr;
  return measure_regions(image, labels, count, kTextureMeasures, [&](LabelView view, double* out) {
    measure_texture(image, view, count, ranges, height, width, context_data, out);
  });
}

ContiguousArray<double> wrap_sum_volume_texture(const Colors& channel,
                                                const ContiguousArray<int32_t>& labels, int count) {
  require_extent(labels, channel);
  const int32_t* dense = labels.data();
  return make_filled_array<double>({count, kVolumeScales, kVoxelCodes}, [&](double* out) {
    sum_volume_texture(channel, dense, count, out);
  });
}

ContiguousArray<double> wrap_measure_color_moments(const Colors& colors,
                                                   const ContiguousArray<int32_t>& labels,
                                                   int count) {
  require_extent(labels, colors);
  const int32_t* dense = labels.data();
  return make_filled_array<double>(
      {count, kGeometryColumnCount + 2 * kFields * colors.group_count},
      [&](double* out) { measure_color_moments(colors, dense, count, out); });
}

// A keyword argument that maps a member's name to its column slice in a struct of doubles.
#define SUPERPIX_COLUMNS(Record, member)                   \
  py::arg(#member) =                                       \
      py::slice(offsetof(Record, member) / sizeof(double), \
                (offsetof(Record, member) + sizeof(Record::member)) / sizeof(double), 1)

void bind_records(py::module_& module) {
  module.attr("REGION_SHAPE") =
      py::dict(SUPERPIX_COLUMNS(RegionShape, area), SUPERPIX_COLUMNS(RegionShape, centroid),
               SUPERPIX_COLUMNS(RegionShape, box), SUPERPIX_COLUMNS(RegionShape, sides),
               SUPERPIX_COLUMNS(RegionShape, covariance));
  module.attr("PLANE_SHAPE") =
      py::dict(SUPERPIX_COLUMNS(PlaneShape, centroid), SUPERPIX_COLUMNS(PlaneShape, box),
               SUPERPIX_COLUMNS(PlaneShape, faces), SUPERPIX_COLUMNS(PlaneShape, covariance));
  module.attr("CHANNEL_STATISTICS") = py::dict(
      SUPERPIX_COLUMNS(ChannelStatistics, mean), SUPERPIX_COLUMNS(ChannelStatistics, variance),
      SUPERPIX_COLUMNS(ChannelStatistics, min), SUPERPIX_COLUMNS(ChannelStatistics, max));
  module.attr("GEOMETRY_COLUMN_COUNT") = kGeometryColumnCount;
  module.attr("TEXTURE_MEASURES") = list_texture_measures();
}

}  // namespace

void bind_measures(py::module_& module) {
  bind_records(module);
  module.def("pool_map", wrap_pool_map<float>, "cells"_a.noconvert(), "labels"_a, "count"_a);
  module.def("pool_map", wrap_pool_map<double>, "cells"_a, "labels"_a, "count"_a);
  module.def("measure_quartiles", wrap_measure_quartiles, "pixels"_a, "labels"_a, "count"_a);
  module.def("count_histograms", wrap_count_histograms, "pixels"_a, "labels"_a, "count"_a, "bins"_a,
             "ranges"_a);
  module.def("measure_texture", wrap_measure_texture, "pixels"_a, "valid"_a, "labels"_a, "count"_a,
             "ranges"_a, "height"_a, "width"_a, "context_labels"_a);
  module.def("sum_volume_texture", wrap_sum_volume_texture, "channel"_a, "labels"_a, "count"_a);
  module.def("measure_plane_shapes", wrap_measure_plane_shapes, "labels"_a, "count"_a);
  module.def("measure_color_moments", wrap_measure_color_moments, "colors"_a, "labels"_a,
             "count"_a);
  module.def("measure_moments", wrap_measure_moments, "pixels"_a, "labels"_a, "count"_a);
}

}  // namespace superpix::bindings
