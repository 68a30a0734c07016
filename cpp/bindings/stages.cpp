// Bindings for the individual stages of cascade. Only the tests and tools/ call them.
#include "bindings/arrays.hpp"
#include "color/denoise.hpp"
#include "segment/cascade/cascade.hpp"
#include "segment/cascade/merge.hpp"
#include "segment/cascade/merge_networks/colors.hpp"
#include "segment/cascade/merge_networks/map.hpp"
#include "segment/cascade/merge_networks/network.hpp"
#include "segment/cascade/refine.hpp"

namespace superpix::bindings {
namespace {

using namespace py::literals;

ContiguousArray<int32_t> run_tuned_cascade(const Colors& colors, int64_t count,
                                           const Tuning& tuning, const BoundaryMap* boundary_map) {
  return make_filled_array<int32_t>(get_shape(colors), [&](int32_t* out) {
    run_cascade(colors, clamp_count(colors, count),
                {.boundary_map = boundary_map, .tuning = tuning}, out);
  });
}

// `finer` is `colors` or the next finer level. Returns the edges, the network inputs of each, and
// their quantized costs.
py::tuple compute_edge_costs(const Colors& colors, const Colors& finer,
                             const ContiguousArray<int32_t>& labels, int count, int target,
                             const BoundaryMap* boundary_map) {
  require_extent(labels, colors);
  const CascadeOptions options = make_cascade_options(colors, boundary_map);
  Merger merger(options.full_level(colors), finer, labels.data(), count, options);
  const EdgeCosts edge_costs = merger.export_edge_costs(target);
  const py::ssize_t size = edge_costs.edges.size();
  return py::make_tuple(
      make_edge_arrays(edge_costs.edges),
      ContiguousArray<float>({size, py::ssize_t{kFeatureCounts[int(merger.feature_set())]}},
                             edge_costs.features.data()),
      ContiguousArray<int32_t>(size, edge_costs.costs.data()));
}

// `labels` segment `model_colors`, which is `colors` itself or the next coarser level.
ContiguousArray<int32_t> refine_level(const Colors& colors, const Colors& model_colors,
                                      const ContiguousArray<int32_t>& labels, int count, int sweeps,
                                      const BoundaryMap* boundary_map) {
  const bool is_downsampled = &model_colors != &colors;
  require_extent(labels, model_colors);
  const int32_t* source = labels.data();
  return make_filled_array<int32_t>(get_shape(colors), [&](int32_t* out) {
    if (!is_downsampled) std::copy_n(source, colors.pixels(), out);
    const CascadeOptions options = make_cascade_options(colors, boundary_map);
    refine_boundaries(options.full_level(colors), sweeps,
                      RegionSums(model_colors, source, count, 1), options,
                      is_downsampled ? source : nullptr, out);
  });
}

template <int kFeatures, int kUnits>
py::tuple make_network_arrays(const MergeNetwork<kFeatures, kUnits>& network) {
  return py::make_tuple(ContiguousArray<float>({kUnits, kFeatures}, network.weights[0]),
                        ContiguousArray<float>(kUnits, network.biases),
                        ContiguousArray<float>(kUnits, network.output_weights),
                        network.output_bias);
}

}  // namespace

void bind_stages(py::module_& module) {
  py::module_ stages = module.def_submodule("stages");
  py::class_<Tuning> tuning(stages, "Tuning");
  tuning.def(py::init(&get_default_tuning), "has_boundary_map"_a = false, "volume"_a = false);
#define SUPERPIX_BIND(name, without_map, with_map) tuning.def_readwrite(#name, &Tuning::name);
  SUPERPIX_TUNING(SUPERPIX_BIND)
  stages.def("downsample", [](const Colors& colors) { return colors.downsample(1); }, "colors"_a);
  stages.def(
      "downsample",
      [](const BoundaryMap& boundary_map) {
        return BoundaryMap{boundary_map.edge_map.downsample(1), boundary_map.embedding};
      },
      "boundary_map"_a);
  stages.def(
      "sharpen", [](const Colors& colors, float amount) { return colors.sharpen(amount, 1); },
      "colors"_a, "amount"_a);
  stages.def(
      "measure_roughness", [](const Colors& colors) { return measure_noise(colors).roughness; },
      "colors"_a);
  stages.def(
      "blur", [](const Colors& colors, float sigma) { return blur_colors(colors, sigma, 1); },
      "colors"_a, "sigma"_a);
  stages.def("run_cascade", run_tuned_cascade, "colors"_a, "count"_a, "tuning"_a,
             "boundary_map"_a = py::none());
  stages.def("compute_edge_costs", compute_edge_costs, "colors"_a, "finer"_a, "labels"_a, "count"_a,
             "target"_a, "boundary_map"_a = py::none());
  stages.def("refine_boundaries", refine_level, "colors"_a, "model_colors"_a, "labels"_a, "count"_a,
             "sweeps"_a, "boundary_map"_a = py::none());
  stages.def("get_merge_networks", [] {
    return py::dict("colors"_a = make_network_arrays(kMergeByColors),
                    "map"_a = make_network_arrays(kMergeByMap),
                    "network"_a = make_network_arrays(kMergeByNetwork));
  });
}

}  // namespace superpix::bindings
