// Bindings for the working colors and the segmentation algorithms.
#include "bindings/arrays.hpp"
#include "regions/connectivity.hpp"
#include "segment/cascade/cascade.hpp"
#include "segment/cascade/scales.hpp"
#include "segment/kmeans/edge_seeds.hpp"
#include "segment/kmeans/gradient.kernel.hpp"
#include "segment/kmeans/kmeans.hpp"
#include "segment/region_growing/grower.hpp"
#include "segment/tracking/tracker.hpp"

namespace superpix::bindings {
namespace {

using namespace py::literals;

Colors make_colors(const py::array& pixels, const OptionalMask& valid,
                   const ContiguousArray<double>& knots, const ContiguousArray<double>& levels,
                   bool srgb, float unit, float aspect, float thickness, int threads) {
  const ImageView image = view_image(pixels, valid);
  require(threads > 0 && aspect > 0 && thickness > 0,
          "threads, aspect and thickness must be positive");
  require(knots.ndim() == 2 && knots.shape(0) == image.channel_count,
          "knots must have shape (channels, knot count)");
  require_shape(levels, image.channel_count, knots.shape(1));
  const ColorScale scale = {.knots = knots.data(),
                            .levels = levels.data(),
                            .size = int(knots.shape(1)),
                            .srgb = srgb,
                            .unit = unit};
  const int planes = get_extent(pixels, pixels.ndim() - 1).depth;
  return call_without_gil(
      [&] { return Colors(image, planes, scale, {aspect, thickness}, threads); });
}

// Returns the fields of one channel group, with shape (rows, width, 3).
ContiguousArray<int16_t> get_fields(const Colors& colors, int group) {
  require(group >= 0 && group < colors.group_count, "group must be in range(group_count)");
  return make_filled_array<int16_t>({colors.rows(), colors.width, kFields},
                                    [&](int16_t* out) { colors.copy_fields(group, out); });
}

// Returns dx and dy, with shape (2, height, width).
ContiguousArray<int16_t> compute_max_gradients(const Colors& colors) {
  return make_filled_array<int16_t>({2, colors.height, colors.width}, [&](int16_t* out) {
    PooledVector<int32_t> scratch(4 * (size_t(colors.width) + kVectorPadding), 0);
    InterruptCounter interrupts;
    for (int y = 0; y < colors.height; ++y, out += colors.width) {
      interrupts.add_work(colors.width);
      kernel::compute_max_gradient(colors, y, scratch.data(), out, out + colors.pixels());
    }
  });
}

// Python holds seeds as arrays of shape (count, 2).
ContiguousArray<int32_t> make_seed_array(const std::vector<Seed>& seeds) {
  return ContiguousArray<int32_t>({py::ssize_t(seeds.size()), py::ssize_t{2}},
                                  reinterpret_cast<const int32_t*>(seeds.data()));
}

std::vector<Seed> complete_seeds(const Colors& colors, const ContiguousArray<int32_t>& source) {
  require(source.ndim() == 2 && source.shape(1) == 2, "seeds must have shape (count, 2)");
  const auto* first = reinterpret_cast<const Seed*>(source.data());
  std::vector<Seed> seeds(first, first + source.shape(0));
  call_without_gil([&] { seed_mask_components(colors, seeds); });
  return seeds;
}

ContiguousArray<int32_t> wrap_generate_seeds(const Colors& colors, int64_t count, bool hexagonal) {
  return make_seed_array(call_without_gil(
      [&] { return generate_seeds(colors, clamp_count(colors, count), hexagonal); }));
}

py::tuple wrap_grow_regions(const Colors& colors, const ContiguousArray<int32_t>& source,
                            const GrowOptions& options) {
  const std::vector<Seed> seeds = complete_seeds(colors, source);
  int64_t inspections = 0;
  const auto labels = make_filled_array<int32_t>(get_shape(colors), [&](int32_t* out) {
    inspections = grow_regions(colors, seeds, options, out);
  });
  return py::make_tuple(labels, inspections);
}

py::tuple wrap_generate_edge_seeds(const Colors& colors, const ContiguousArray<bool>& edge_map,
                                   int64_t count, bool hexagonal) {
  const uint8_t* flags = get_mask_data(edge_map, colors);
  const auto result = call_without_gil(
      [&] { return generate_edge_seeds(colors, flags, clamp_count(colors, count), hexagonal); });
  return py::make_tuple(make_seed_array(result.seeds), result.moving_centers);
}

ContiguousArray<int32_t> wrap_run_kmeans(const Colors& colors,
                                         const ContiguousArray<int32_t>& source,
                                         KMeansOptions options, const OptionalMask& edge_map) {
  const std::vector<Seed> seeds = complete_seeds(colors, source);
  require(seeds.empty() || size_t(options.fixed_centers) < seeds.size(),
          "fixed_centers must be less than the number of seeds");
  options.edge_map = get_mask_data(edge_map, colors);
  return make_filled_array<int32_t>(get_shape(colors),
                                    [&](int32_t* out) { run_kmeans(colors, seeds, options, out); });
}

ContiguousArray<int32_t> wrap_merge_small_components(const Colors& colors,
                                                     const ContiguousArray<int32_t>& labels,
                                                     int min_size) {
  require_extent(labels, colors);
  const int32_t* source = labels.data();
  return make_filled_array<int32_t>(get_shape(colors), [&](int32_t* out) {
    std::copy_n(source, colors.pixels(), out);
    merge_small_components(colors, min_size, out);
  });
}

ContiguousArray<int32_t> wrap_run_cascade(const Colors& colors, int64_t count, float compactness,
                                          int threads, const BoundaryMap* boundary_map) {
  return make_filled_array<int32_t>(get_shape(colors), [&](int32_t* out) {
    run_cascade(colors, clamp_count(colors, count),
                make_cascade_options(colors, validate_boundary_map(colors, boundary_map),
                                     compactness, threads),
                out);
  });
}

std::vector<ContiguousArray<int32_t>> wrap_compute_nested_scales(const Colors& colors,
                                                                 std::vector<int> counts,
                                                                 float compactness, int threads,
                                                                 const BoundaryMap* boundary_map) {
  require(!counts.empty(), "counts must not be empty");
  counts.front() = clamp_count(colors, counts.front());
  std::vector<ContiguousArray<int32_t>> maps;
  std::vector<int32_t*> outputs;
  for (size_t i = 0; i < counts.size(); ++i) {
    outputs.push_back(maps.emplace_back(get_shape(colors)).mutable_data());
  }
  call_without_gil([&] {
    compute_nested_scales(colors, counts,
                          make_cascade_options(colors, validate_boundary_map(colors, boundary_map),
                                               compactness, threads),
                          outputs);
  });
  return maps;
}

// Returns the labels and the track id of each.
py::tuple update_tracker(Tracker& tracker, const Colors& colors, int64_t count, float compactness,
                         int threads, const BoundaryMap* boundary_map) {
  const auto labels = make_filled_array<int32_t>(get_shape(colors), [&](int32_t* out) {
    tracker.update(colors, clamp_count(colors, count),
                   make_cascade_options(colors, validate_boundary_map(colors, boundary_map),
                                        compactness, threads),
                   out);
  });
  return py::make_tuple(labels,
                        ContiguousArray<int64_t>(tracker.ids().size(), tracker.ids().data()));
}

void rescale_tracker(Tracker& tracker, const Colors& last, int threads) {
  call_without_gil([&] { tracker.rescale(last, threads); });
}

Tracker copy_tracker(const Tracker& tracker) {
  return call_without_gil([&] { return tracker; });
}

// Python constructs these structs with keyword arguments.
void bind_options(py::module_& module) {
  const GrowOptions grow;
  py::class_<GrowOptions>(module, "GrowOptions")
      .def(py::init<float, float, bool, bool>(), py::kw_only(), "compactness"_a = grow.compactness,
           "eir_threshold"_a = grow.eir_threshold, "air"_a = grow.air,
           "exact_order"_a = grow.exact_order);
  const KMeansOptions kmeans;
  py::class_<KMeansOptions>(module, "KMeansOptions")
      .def(py::init<float, int, bool, bool, int, float, int, bool, bool>(), py::kw_only(),
           "compactness"_a = kmeans.compactness, "iteration_count"_a = kmeans.iteration_count,
           "subsample"_a = kmeans.subsample, "adaptive"_a = kmeans.adaptive,
           "fixed_centers"_a = kmeans.fixed_centers, "tolerance"_a = kmeans.tolerance,
           "threads"_a = kmeans.threads, "connected"_a = kmeans.connected,
           "keep_count"_a = kmeans.keep_count);
}

}  // namespace

void bind_segmentation(py::module_& module) {
  bind_options(module);
  py::class_<Colors>(module, "Colors")
      .def(py::init(&make_colors), "pixels"_a, "valid"_a, "knots"_a, "levels"_a, "srgb"_a, "unit"_a,
           "aspect"_a, "thickness"_a, "threads"_a)
      .def_readonly("valid_pixels", &Colors::valid_pixels)
      .def_readonly("group_count", &Colors::group_count)
      .def_readonly("unit", &Colors::unit)
      .def_readonly("lab", &Colors::lab)
      .def("get_fields", get_fields, "group"_a);
  module.def("compute_max_gradients", compute_max_gradients, "colors"_a);
  module.def("generate_seeds", wrap_generate_seeds, "colors"_a, "count"_a, "hexagonal"_a);
  module.def("generate_edge_seeds", wrap_generate_edge_seeds, "colors"_a, "edge_map"_a, "count"_a,
             "hexagonal"_a);
  module.def("run_cascade", wrap_run_cascade, "colors"_a, "count"_a, "compactness"_a, "threads"_a,
             "boundary_map"_a = py::none());
  module.def("compute_nested_scales", wrap_compute_nested_scales, "colors"_a, "counts"_a,
             "compactness"_a, "threads"_a, "boundary_map"_a = py::none());
  py::class_<Tracker>(module, "Tracker")
      .def(py::init())
      .def("update", update_tracker, "colors"_a, "count"_a, "compactness"_a, "threads"_a,
           "boundary_map"_a)
      .def("rescale", rescale_tracker, "last"_a, "threads"_a)
      .def("copy", copy_tracker)
      .def_property_readonly("restarted", &Tracker::restarted);
  module.def("grow_regions", wrap_grow_regions, "colors"_a, "seeds"_a, "options"_a);
  module.def("run_kmeans", wrap_run_kmeans, "colors"_a, "seeds"_a, "options"_a,
             "edge_map"_a = py::none());
  module.def("merge_small_components", wrap_merge_small_components, "colors"_a, "labels"_a,
             "min_size"_a);
}

}  // namespace superpix::bindings
