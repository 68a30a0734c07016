// Bindings for relabeling, painting and run-length encoding of label maps.
#include "bindings/arrays.hpp"

#include "regions/labels.hpp"
#include "regions/stored_runs.hpp"

namespace superpix::bindings {
namespace {

using namespace py::literals;

std::optional<ContiguousArray<int32_t>> wrap_find_unique_labels(
    const ContiguousArray<int32_t>& labels) {
  const LabelView view = view_labels(labels);
  const auto result = call_without_gil([&] { return find_unique_labels(view); });
  if (!result) return std::nullopt;
  return ContiguousArray<int32_t>(result->size(), result->data());
}

ContiguousArray<int32_t> wrap_remap_labels(const ContiguousArray<int32_t>& labels,
                                           const ContiguousArray<int32_t>& new_labels) {
  const LabelView view = view_labels(labels);
  const int32_t* table = new_labels.data();
  return make_filled_array<int32_t>({labels.shape(), labels.shape() + labels.ndim()},
                                    [&](int32_t* out) { remap_labels(view, table, out); });
}

void wrap_paint_rows(const ContiguousArray<int32_t>& labels, const ContiguousArray<uint8_t>& rows,
                     py::array& out) {
  const LabelView view = view_labels(labels);
  require(rows.ndim() == 2 && rows.size() > 0 && out.flags() & py::array::c_style &&
              out.nbytes() == labels.size() * rows.shape(1),
          "rows must be 2-D, and out must be C-contiguous with one row per label element");
  auto* bytes = static_cast<uint8_t*>(out.mutable_data());
  call_without_gil([&] { paint_rows(view, rows.data(), rows.shape(0), rows.shape(1), bytes); });
}

// Returns a row (row, begin, end, label) per run, and the areas of the `count` new labels.
template <class Int>
py::tuple store_typed_runs(const ContiguousArray<int32_t>& labels,
                           const ContiguousArray<int32_t>& new_labels, int count) {
  const LabelView view = view_labels(labels);
  std::vector<double> areas(count);
  const auto runs =
      call_without_gil([&] { return store_runs<Int>(view, new_labels.data(), areas.data()); });
  return py::make_tuple(ContiguousArray<Int>({py::ssize_t(runs.size()), py::ssize_t{4}},
                                             reinterpret_cast<const Int*>(runs.data())),
                        ContiguousArray<double>(count, areas.data()));
}

py::tuple wrap_store_runs(const ContiguousArray<int32_t>& labels,
                          const ContiguousArray<int32_t>& new_labels, int count) {
  const bool small = std::max<py::ssize_t>({labels.shape(0), labels.shape(1), count}) <= UINT16_MAX;
  return (small ? store_typed_runs<uint16_t> : store_typed_runs<int32_t>)(labels, new_labels,
                                                                          count);
}

template <class Int>
void wrap_paint_runs(const ContiguousArray<Int>& runs, const ContiguousArray<int32_t>& new_labels,
                     int top, int left, ContiguousArray<int32_t>& out) {
  const LabelView view = view_labels(out);
  const MutableLabelView canvas = {view, out.mutable_data()};
  const std::span stored_runs(reinterpret_cast<const StoredRun<Int>*>(runs.data()),
                              runs.size() / 4);
  call_without_gil([&] { paint_runs(stored_runs, new_labels.data(), top, left, canvas); });
}

}  // namespace

void bind_labels(py::module_& module) {
  module.def("find_unique_labels", wrap_find_unique_labels, "labels"_a);
  module.def("remap_labels", wrap_remap_labels, "labels"_a, "new_labels"_a);
  module.def("paint_rows", wrap_paint_rows, "labels"_a, "rows"_a, "out"_a);
  module.def("store_runs", wrap_store_runs, "labels"_a, "new_labels"_a, "count"_a);
  const auto bind_painting = [&](auto overload) {
    module.def("paint_runs", overload, "runs"_a.noconvert(), "new_labels"_a, "top"_a, "left"_a,
               "out"_a.noconvert());
  };
  bind_painting(&wrap_paint_runs<uint16_t>);
  bind_painting(&wrap_paint_runs<int32_t>);
}

}  // namespace superpix::bindings
