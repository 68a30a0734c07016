// Conversion between NumPy arrays and the core's views. Python validates user input, and these
// checks only catch wrong shapes. Callers must guarantee that labels are below their count.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <stdexcept>

#include "boundaries/boundary_map.hpp"
#include "color/colors.hpp"
#include "regions/graph.hpp"
#include "support/parallel.hpp"

namespace superpix::bindings {

namespace py = pybind11;

template <class T>
using ContiguousArray = py::array_t<T, py::array::c_style>;
using OptionalMask = std::optional<ContiguousArray<bool>>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline void require_shape(const py::array& map, int height, int width) {
  require(map.ndim() == 2 && map.shape(0) == height && map.shape(1) == width,
          "an array's shape does not match the expected shape");
}

// Returns the extent of the first `axes` axes, where `axes` is 2 or 3.
inline Extent get_extent(const py::array& array, int axes) {
  require((axes == 2 || axes == 3) && array.size() > 0,
          "an array must be non-empty and have 2 or 3 spatial axes");
  const py::ssize_t* sizes = array.shape() + axes - 2;
  const py::ssize_t depth = axes == 3 ? array.shape(0) : 1;
  require(depth * sizes[0] * sizes[1] <= kMaxPixels, "an array has more than MAX_PIXELS pixels");
  return {int(sizes[0]), int(sizes[1]), int(depth)};
}

inline void require_extent(const py::array& map, Extent expected) {
  const Extent actual = get_extent(map, map.ndim());
  require(actual.rows() == expected.rows() && actual.width == expected.width,
          "an array's shape does not match the expected shape");
}

// Returns the array shape of `extent`, with a plane axis only if depth > 1.
inline std::vector<py::ssize_t> get_shape(Extent extent) {
  if (extent.is_volume()) return {extent.depth, extent.height, extent.width};
  return {extent.height, extent.width};
}

inline SampleType get_sample_type(const py::array& pixels) {
  if (py::isinstance<py::array_t<uint8_t>>(pixels)) return SampleType::uint8;
  if (py::isinstance<py::array_t<uint16_t>>(pixels)) return SampleType::uint16;
  if (py::isinstance<py::array_t<int16_t>>(pixels)) return SampleType::int16;
  if (py::isinstance<py::array_t<float>>(pixels)) return SampleType::float32;
  require(py::isinstance<py::array_t<double>>(pixels),
          "pixels must have dtype uint8, uint16, int16, float32 or float64");
  return SampleType::float64;
}

inline const uint8_t* get_mask_data(const OptionalMask& flags, Extent extent) {
  if (!flags) return nullptr;
  require_extent(*flags, extent);
  return reinterpret_cast<const uint8_t*>(flags->data());
}

// `pixels` must be channels-last, with a plane stride of height * row stride in a volume.
inline ImageView view_image(const py::array& pixels, const OptionalMask& valid = std::nullopt) {
  const int last = pixels.ndim() - 1;
  const Extent extent = get_extent(pixels, last);
  const Offset row_stride = pixels.strides(extent.height == 1 ? 0 : last - 2);
  require(!extent.is_volume() || pixels.strides(0) == extent.height * row_stride,
          "the plane stride of pixels must equal height * row stride");
  return {.data = static_cast<const char*>(pixels.data()),
          .sample = get_sample_type(pixels),
          .height = extent.rows(),
          .width = extent.width,
          .channel_count = int(pixels.shape(last)),
          .row_stride = row_stride,
          .column_stride = pixels.strides(last - 1),
          .channel_stride = pixels.strides(last),
          .valid = get_mask_data(valid, extent)};
}

inline LabelView view_labels(const ContiguousArray<int32_t>& labels) {
  return {get_extent(labels, labels.ndim()), labels.data()};
}

// Returns the handler that runs Python's signal handlers. It is null outside the main thread, where
// Python runs none.
InterruptHandler get_interrupt_handler();

// Runs `work` with the GIL released. An exception from a signal handler cancels it.
template <class Work>
auto call_without_gil(Work work) {
  initialize_thread_storage();
  const InterruptScope scope(get_interrupt_handler(), nullptr);
  py::gil_scoped_release released;
  return work();
}

// Returns a new array that `fill` writes with the GIL released.
template <class T, class Fill>
ContiguousArray<T> make_filled_array(std::vector<py::ssize_t> shape, Fill fill) {
  ContiguousArray<T> array(shape);
  T* data = array.mutable_data();
  call_without_gil([&] { fill(data); });
  return array;
}

// Returns an array that takes ownership of the memory of `values`.
template <class T>
ContiguousArray<T> move_to_array(std::vector<py::ssize_t> shape, std::vector<T> values) {
  auto owner = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule base(owner.get(),
                         [](void* vector) { delete static_cast<std::vector<T>*>(vector); });
  return ContiguousArray<T>(std::move(shape), owner.release()->data(), base);
}

inline int clamp_count(const Colors& colors, int64_t count) {
  require(count > 0, "count must be positive");
  return std::min(count, colors.valid_pixels);
}

inline const BoundaryMap* validate_boundary_map(const Colors& colors,
                                                const BoundaryMap* boundary_map) {
  require(!boundary_map || (get_shape(boundary_map->edge_map) == get_shape(colors) &&
                            boundary_map->edge_map.valid_pixels == colors.valid_pixels),
          "boundary_map and colors must have the same shape and valid pixel count");
  return boundary_map;
}

// Returns the region pairs and the boundary lengths of `edges`.
inline py::tuple make_edge_arrays(const EdgeList& edges) {
  const py::ssize_t size = edges.size();
  ContiguousArray<int32_t> pairs({size, py::ssize_t{2}}), lengths(size);
  int32_t *pair = pairs.mutable_data(), *length = lengths.mutable_data();
  call_without_gil([&] {
    for_each_element(edges, [&](const Edge& edge) {
      *pair++ = edge.a;
      *pair++ = edge.b;
      *length++ = edge.length;
    });
  });
  return py::make_tuple(pairs, lengths);
}

void bind_scales(py::module_& module);
void bind_segmentation(py::module_& module);
void bind_boundaries(py::module_& module);
void bind_stages(py::module_& module);
void bind_labels(py::module_& module);
void bind_graph(py::module_& module);
void bind_measures(py::module_& module);

}  // namespace superpix::bindings
