// Bindings for value sampling and the fitting of normalization curves.
#include "bindings/arrays.hpp"
#include "color/curves.hpp"
#include "color/value_sample.hpp"

namespace superpix::bindings {
namespace {

using namespace py::literals;

// Returns the members of a ValueSample, each with shape (pixels, channels).
py::tuple wrap_sample_values(const py::array& pixels, const OptionalMask& valid, int count,
                             int threads) {
  const ImageView image = view_image(pixels, valid);
  require(count > 0 && threads > 0, "count and threads must be positive");
  ValueSample sample = call_without_gil([&] { return sample_values(image, count, threads); });
  const auto rows = [&](std::vector<double>& values) {
    const py::ssize_t channel_count = image.channel_count, size = values.size();
    return move_to_array({size / channel_count, channel_count}, std::move(values));
  };
  return py::make_tuple(rows(sample.values), rows(sample.neighbors), rows(sample.extremes));
}

std::vector<double> copy_column(const ContiguousArray<double>& rows, py::ssize_t channel) {
  const auto values = rows.unchecked<2>();
  std::vector<double> result(values.shape(0));
  for (size_t i = 0; i < result.size(); ++i) result[i] = values(i, channel);
  return result;
}

// Returns the knots, levels and (low, high), with one row per channel. Knots and levels are padded
// by repeating the last value.
py::tuple fit_curves(const ContiguousArray<double>& values,
                     const ContiguousArray<double>& neighbors,
                     const ContiguousArray<double>& extremes, bool is_photo) {
  require(values.ndim() == 2 && extremes.ndim() == 2,
          "values and extremes must have shape (pixels, channels)");
  const py::ssize_t channel_count = values.shape(1), width = kMaxKnots;
  require_shape(neighbors, values.shape(0), channel_count);
  require_shape(extremes, extremes.shape(0), channel_count);
  ContiguousArray<double> knots({channel_count, width}), levels({channel_count, width}),
      ranges({channel_count, py::ssize_t{2}});
  double *knot = knots.mutable_data(), *level = levels.mutable_data(), *end = ranges.mutable_data();
  call_without_gil([&] {
    for (py::ssize_t channel = 0; channel < channel_count; ++channel) {
      check_interrupt();
      const Curve curve = fit_curve({copy_column(values, channel), copy_column(neighbors, channel),
                                     copy_column(extremes, channel)},
                                    is_photo);
      for (size_t i = 0; i < kMaxKnots; ++i) {
        const size_t knot_index = std::min(i, curve.knots.size() - 1);
        *knot++ = curve.knots[knot_index];
        *level++ = curve.levels[knot_index];
      }
      *end++ = curve.low;
      *end++ = curve.high;
    }
  });
  return py::make_tuple(knots, levels, ranges);
}

}  // namespace

void bind_scales(py::module_& module) {
  module.attr("FIELD_MAX") = kFieldMax;
  module.attr("STEPS_PER_UNIT") = kStepsPerUnit;
  module.def("sample_values", wrap_sample_values, "pixels"_a, "valid"_a, "count"_a, "threads"_a);
  module.def("fit_curves", fit_curves, "values"_a, "neighbors"_a, "extremes"_a, "is_photo"_a);
}

}  // namespace superpix::bindings
