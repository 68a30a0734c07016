// Bindings for boundary maps, the boundary network and agglomeration.
#include "bindings/arrays.hpp"
#include "segment/agglomeration.hpp"

namespace superpix::bindings {
namespace {

using namespace py::literals;

Network make_network(
    const std::vector<std::pair<ContiguousArray<int16_t>, ContiguousArray<int32_t>>>& source) {
  std::vector<Layer> layers;
  for (const auto& [weights, biases] : source) {
    require(weights.ndim() == 4 && weights.shape(1) == weights.shape(2) &&
                weights.shape(0) == biases.size() && weights.shape(3) % 2 == 0,
            "weights must have shape (len(biases), size, size, inputs), with even inputs");
    layers.emplace_back(weights.data(), biases.data(), biases.size(), weights.shape(1),
                        weights.shape(3));
  }
  return Network(std::move(layers));
}

BoundaryMap wrap_make_boundary_map(const Colors& colors,
                                   const ContiguousArray<float>& probabilities, int threads) {
  require_extent(probabilities, colors);
  return call_without_gil([&] { return make_boundary_map(colors, probabilities.data(), threads); });
}

BoundaryMap wrap_predict_boundary_map(const Colors& colors, const Network& network, int level,
                                      int threads) {
  return call_without_gil([&] { return predict_boundary_map(colors, network, level, threads); });
}

// No-data pixels get 0.
ContiguousArray<float> get_probabilities(const BoundaryMap& boundary_map) {
  const Colors& edge_map = boundary_map.edge_map;
  return make_filled_array<float>(get_shape(edge_map), [&](float* out) {
    InterruptCounter interrupts;
    for (int y = 0; y < edge_map.rows(); ++y) {
      interrupts.add_work(edge_map.width);
      out = std::transform(edge_map.row(y), edge_map.row(y) + edge_map.width, out,
                           [](int32_t word) { return extract_field(word, 0) / float{kFieldMax}; });
    }
  });
}

// Returns the mean probability along each graph edge, in the order of find_edges.
ContiguousArray<double> average_along_edges(const BoundaryMap& boundary_map,
                                            const ContiguousArray<int32_t>& labels, int count) {
  require_extent(labels, boundary_map.edge_map);
  const LabelView view = view_labels(labels);
  const EdgeList edges = call_without_gil(
      [&] { return find_edges(view, count, &boundary_map.edge_map, EdgeMeasure::mean); });
  return make_filled_array<double>({py::ssize_t(edges.size())}, [&](double* out) {
    for_each_element(
        edges, [&](const Edge& edge) { *out++ = edge.measure_sum / edge.length / kFieldMax; });
  });
}

ContiguousArray<int16_t> get_embedding(const BoundaryMap& boundary_map) {
  const Embedding& embedding = boundary_map.embedding;
  return ContiguousArray<int16_t>({embedding.height, embedding.width, Embedding::kLength},
                                  reinterpret_cast<const int16_t*>(embedding.cells.data()));
}

ContiguousArray<int32_t> wrap_agglomerate_regions(const Colors& colors,
                                                  const ContiguousArray<int32_t>& labels,
                                                  int region_count, int count, float threshold,
                                                  const BoundaryMap* boundary_map, int threads) {
  require_extent(labels, colors);
  const AgglomerationOptions options = {
      .count = count,
      .threshold = threshold,
      .edge_map = validate_boundary_map(colors, boundary_map) ? &boundary_map->edge_map : nullptr,
      .threads = threads};
  const auto merged_labels = call_without_gil(
      [&] { return agglomerate_regions(colors, labels.data(), region_count, options); });
  return ContiguousArray<int32_t>(merged_labels.size(), merged_labels.data());
}

}  // namespace

void bind_boundaries(py::module_& module) {
  module.attr("VALUE_BITS") = kValueBits;
  module.attr("WEIGHT_BITS") = kWeightBits;
  py::class_<Network>(module, "Network").def(py::init(&make_network), "layers"_a);
  py::class_<BoundaryMap>(module, "BoundaryMap")
      .def("get_probabilities", get_probabilities)
      .def("average_along_edges", average_along_edges, "labels"_a, "count"_a)
      .def("get_embedding", get_embedding);
  module.def("make_boundary_map", wrap_make_boundary_map, "colors"_a, "probabilities"_a,
             "threads"_a);
  module.def("predict_boundary_map", wrap_predict_boundary_map, "colors"_a, "network"_a, "level"_a,
             "threads"_a);
  module.def("agglomerate_regions", wrap_agglomerate_regions, "colors"_a, "labels"_a,
             "region_count"_a, "count"_a, "threshold"_a, "boundary_map"_a, "threads"_a);
}

}  // namespace superpix::bindings
