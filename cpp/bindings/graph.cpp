// Bindings for the region adjacency graph and diffusion on it. Labels must be below `count`.
#include "bindings/arrays.hpp"

#include "regions/diffusion.hpp"
#include "regions/graph.hpp"

namespace superpix::bindings {
namespace {

using namespace py::literals;

py::tuple wrap_find_edges(const ContiguousArray<int32_t>& labels, int count) {
  const LabelView view = view_labels(labels);
  return make_edge_arrays(call_without_gil([&] { return find_edges(view, count, nullptr); }));
}

// Returns each edge in both directions, sorted: the regions with shape (2, edges), and one row per
// edge with the boundary length and the mean color difference across the boundary.
py::tuple wrap_find_directed_edges(const Colors& colors, const ContiguousArray<int32_t>& labels,
                                   int count) {
  require_extent(labels, colors);
  const LabelView view = view_labels(labels);
  const EdgeList edges = call_without_gil([&] { return find_directed_edges(view, count, colors); });
  const py::ssize_t size = edges.size();
  ContiguousArray<int64_t> endpoints({py::ssize_t{2}, size});
  ContiguousArray<double> measures({size, py::ssize_t{2}});
  int64_t* end = endpoints.mutable_data();
  double* measure = measures.mutable_data();
  call_without_gil([&] {
    for_each_element(edges, [&](const Edge& edge) {
      end[0] = edge.a, end[size] = edge.b, ++end;
      *measure++ = edge.length;
      *measure++ = edge.measure_sum / edge.length * colors.unit;
    });
  });
  return py::make_tuple(endpoints, measures);
}

// Returns an array shaped like `values`, written by work(graph, values, columns, out).
template <class Work>
ContiguousArray<double> run_on_graph(const ContiguousArray<int32_t>& pairs,
                                     const ContiguousArray<double>& weights,
                                     const ContiguousArray<double>& self_weights,
                                     const ContiguousArray<double>& values, Work work) {
  require_shape(pairs, weights.size(), 2);
  require(values.ndim() == 2 && values.shape(0) == self_weights.size(),
          "values must have shape (len(self_weights), columns)");
  const WeightedGraph graph = {pairs.data(),
                               {weights.data(), size_t(weights.size())},
                               {self_weights.data(), size_t(self_weights.size())}};
  const double* rows = values.data();
  const int columns = values.shape(1);
  return make_filled_array<double>({values.shape(0), columns},
                                   [&](double* out) { work(graph, rows, columns, out); });
}

ContiguousArray<double> wrap_diffuse_values(const ContiguousArray<int32_t>& pairs,
                                            const ContiguousArray<double>& weights,
                                            const ContiguousArray<double>& self_weights,
                                            const ContiguousArray<double>& values,
                                            int iteration_count) {
  return run_on_graph(
      pairs, weights, self_weights, values,
      [&](const WeightedGraph& graph, const double* rows, int columns, double* out) {
        diffuse_values(graph, rows, columns, iteration_count, out);
      });
}

ContiguousArray<double> wrap_solve_diffusion(const ContiguousArray<int32_t>& pairs,
                                             const ContiguousArray<double>& weights,
                                             const ContiguousArray<double>& self_weights,
                                             const ContiguousArray<double>& values) {
  return run_on_graph(pairs, weights, self_weights, values, solve_diffusion);
}

}  // namespace

void bind_graph(py::module_& module) {
  module.def("find_edges", wrap_find_edges, "labels"_a, "count"_a);
  module.def("find_directed_edges", wrap_find_directed_edges, "colors"_a, "labels"_a, "count"_a);
  module.def("diffuse_values", wrap_diffuse_values, "pairs"_a, "weights"_a, "self_weights"_a,
             "values"_a, "iteration_count"_a);
  module.def("solve_diffusion", wrap_solve_diffusion, "pairs"_a, "weights"_a, "self_weights"_a,
             "values"_a);
}

}  // namespace superpix::bindings
