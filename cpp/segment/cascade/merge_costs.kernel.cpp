// The cost of merging two regions. A small network, fitted on the BSDS500 training images, predicts
// the log2 probability of a true boundary between them. Additional terms for size, boundary length
// and distance keep the superpixels uniform and compact.
#include "segment/cascade/merge_costs.kernel.hpp"

#include "segment/cascade/merge_networks/colors.hpp"
#include "segment/cascade/merge_networks/map.hpp"
#include "segment/cascade/merge_networks/network.hpp"
#include "simd/pairs.hpp"
#include "support/interrupts.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

// The network inputs, each taken as a log2. The first three have two entries: lightness and chroma.
// For data that is not CIELAB, all channels count as lightness. Sizes and lengths are relative to
// those of a final superpixel.
enum Feature {
  kMeans = 0,             // squared difference of the means
  kMeansWithContext = 2,  // the same, with the context difference added
  kVariances = 4,         // sum of the variances
  kLightness = 6,         // squared mean lightness; CIELAB only
  kChroma,                // squared mean chroma; CIELAB only
  kContext,               // squared difference of the neighbor means
  kStep,                  // squared mean color difference across the boundary
  kMaxDetail,             // the larger of the two squared details
  kMinDetail,
  kTotal,
  kLength,  // squared
  // With a boundary map, kStep is the map's mean along the boundary, and these four are added.
  kEmbedding,       // squared distance between the mean embeddings
  kMaxProbability,  // the larger of the two regions' mean probabilities
  kMinProbability,
  kPixelArea,  // indicates how much downsampling has widened the map's ridges
  // These two are not network inputs. The additional terms use them.
  kSmaller,
  kDistance,  // squared distance between the centroids
  kMeasures
};
static_assert(kFeatureCounts[0] == kEmbedding && kFeatureCounts[1] == kSmaller);

// The lanes of members of RegionContext and Edge, which are gathered as four lanes each.
constexpr int kSizeLane = kFields, kLengthLane = 2, kStepLane = 3;
constexpr float kColorFloor = 0.25f;      // added before the log2, in squared color units
constexpr float kBoundaryFloor = 0.002f;  // the same, for boundary map features

constexpr float kMaxPixelArea = 64;  // the maximum in the training data

using Measures = Floats[kMeasures];

template <class Record>
SUPERPIX_INLINE VectorQuad<Floats> gather_endpoint(const Edge* edges, int end,
                                                   const Record* records, int stride = 1) {
  return gather_four<Floats>(
      [&](int lane) { return records + Offset{end ? edges[lane].b : edges[lane].a} * stride; });
}

// The measure_* functions write values before the log2, in field steps and pixels. This one returns
// the squared x distance between the centroids.
SUPERPIX_INLINE Floats measure_colors(const Edge* edges, const CostParameters& parameters,
                                      int group_count, bool lab, Measures& out) {
  Floats sums[kStep] = {}, dx = {};
  for (int group = 0; group < group_count; ++group) {
    const auto gather_means = [&](int end) {
      return gather_endpoint(edges, end, parameters.models + group, group_count);
    };
    const auto gather_contexts = [&](int end) {
      return gather_endpoint(edges, end, parameters.contexts + group, group_count);
    };
    const VectorQuad<Floats> a = gather_means(0), b = gather_means(1),
                             context_a = gather_contexts(0), context_b = gather_contexts(1);
    for (int k = 0; k < kFields; ++k) {
      const int chroma = lab && k > 0;
      const Floats means = a.at[k] - b.at[k],
                   context_difference = context_a.at[k] - context_b.at[k];
      sums[kMeans + chroma] += means * means;
      sums[kMeansWithContext + chroma] +=
          (means + context_difference) * (means + context_difference);
      sums[kContext] += context_difference * context_difference;
      const Floats mean_value =
          (a.at[k] + b.at[k]) * 0.5f - (chroma ? kChromaOrigin * kStepsPerUnit : 0);
      if (lab) sums[kLightness + chroma] += mean_value * mean_value;
    }
    dx = a.at[kPositionLane] - b.at[kPositionLane];
    out[kSmaller] = min(context_a.at[kSizeLane], context_b.at[kSizeLane]);
    out[kTotal] = context_a.at[kSizeLane] + context_b.at[kSizeLane];
  }
  for (int i = 0; i < kStep; ++i) out[i] = sums[i];
  return dx * dx;
}

SUPERPIX_INLINE void measure_variance_and_shape(const Edge* edges, const CostParameters& parameters,
                                                Floats squared_dx, Measures& out) {
  const auto [lightness_a, chroma_a, detail_a, y_a] =
      gather_endpoint(edges, 0, parameters.region_features).at;
  const auto [lightness_b, chroma_b, detail_b, y_b] =
      gather_endpoint(edges, 1, parameters.region_features).at;
  out[kVariances] = lightness_a + lightness_b;
  out[kVariances + 1] = chroma_a + chroma_b;
  out[kMaxDetail] = max(detail_a, detail_b);
  out[kMinDetail] = min(detail_a, detail_b);
  out[kDistance] =
      squared_dx * (1 / parameters.aspect) + (y_a - y_b) * (y_a - y_b) * parameters.aspect;
  if (parameters.planes) {
    Floats dz;
    for (int lane = 0; lane < kLanes; ++lane)
      dz[lane] = parameters.planes[edges[lane].a] - parameters.planes[edges[lane].b];
    out[kDistance] += dz * dz * parameters.plane_weight;
  }
  const auto edge = gather_four<Ints>([&](int lane) { return edges + lane; });
  const Floats length = to_floats(edge.at[kLengthLane]), step = (Floats)edge.at[kStepLane] / length;
  out[kLength] = length * length * parameters.length_weight;
  out[kStep] =
      parameters.feature_set == FeatureSet::colors ? step * step : step * (1.f / kFieldMax);
}

SUPERPIX_INLINE void measure_boundary_map(const Edge* edges, const CostParameters& parameters,
                                          Measures& out) {
  const auto gather_half = [&](int end, int index) {
    return gather_endpoint(
        edges, end, reinterpret_cast<const FloatQuad*>(parameters.boundary_features) + index, 2);
  };
  const VectorQuad<Floats> a[] = {gather_half(0, 0), gather_half(0, 1)},
                           b[] = {gather_half(1, 0), gather_half(1, 1)};
  constexpr int kProbabilityLane =
      __builtin_offsetof(BoundaryFeatures, probability) / sizeof(float);
  out[kEmbedding] = Floats{};
  for (int lane = 0; lane < kProbabilityLane; ++lane) {
    const Floats offset = a[lane / 4].at[lane % 4] - b[lane / 4].at[lane % 4];
    out[kEmbedding] += offset * offset;
  }
  out[kMaxProbability] = max(a[1].at[kProbabilityLane % 4], b[1].at[kProbabilityLane % 4]);
  out[kMinProbability] = min(a[1].at[kProbabilityLane % 4], b[1].at[kProbabilityLane % 4]);
  out[kPixelArea] = splat(min(parameters.pixel_area, kMaxPixelArea));
}

// The network runs in integers, on pairs of inputs. Each input is log2 * kLevelsPerOctave.
constexpr int kWeightScale = 1 << 11;
template <int kFeatures, int kUnits>
struct QuantizedNetwork {
  static constexpr int kPairs = kFeatures / 2, kHiddenUnits = kUnits;
  int32_t weights[kUnits][kPairs] = {}, biases[kUnits] = {};
  constexpr QuantizedNetwork(const MergeNetwork<kFeatures, kUnits>& fitted) {
    const auto quantize = [](float value) {
      return int32_t(value * kWeightScale + (value < 0 ? -0.5f : 0.5f));
    };
    for (int unit = 0; unit < kUnits; ++unit) {
      const float* row = fitted.weights[unit];
      for (int pair = 0; pair < kPairs; ++pair)
        weights[unit][pair] = (quantize(row[2 * pair]) & 0xffff) | quantize(row[2 * pair + 1])
                                                                       << 16;
      biases[unit] = quantize(fitted.biases[unit] * kLevelsPerOctave);
    }
  }
};

// Returns approximate_log2(value) * kLevelsPerOctave, rounded down.
SUPERPIX_INLINE Ints quantize_log2(Floats value) {
  static_assert(kLevelsPerOctave == 1 << 8);
  return compute_fixed_point_log2((Ints)value) >> 15;
}

// The network inputs for one vector of edges, and the sum of the additional cost terms.
template <int kPairs>
struct NetworkInput {
  Ints pairs[kPairs];
  Floats cost;
};

template <int kPairs>
SUPERPIX_INLINE void prepare_input(const Measures& measures, const CostParameters& parameters,
                                   NetworkInput<kPairs>& out) {
  constexpr bool kHasBoundaryMap = 2 * kPairs > kEmbedding;
  const float per_area = 1 / parameters.superpixel_area;
  const auto quantize_feature = [&](int i) {
    if (kHasBoundaryMap && (i == kStep || (kEmbedding <= i && i < kSmaller)))
      return quantize_log2(measures[i] + kBoundaryFloor);
    return quantize_log2(i < kTotal
                             ? measures[i] * (parameters.unit * parameters.unit) + kColorFloor
                             : measures[i] * per_area);
  };
#pragma GCC unroll 16
  for (int pair = 0; pair < kPairs; ++pair)
    out.pairs[pair] = pack_pairs(quantize_feature(2 * pair), quantize_feature(2 * pair + 1));
  out.cost = to_floats(quantize_log2(1 + measures[kDistance] * (parameters.spatial * per_area))) +
             to_floats(quantize_feature(kSmaller)) * parameters.smaller_power +
             to_floats(quantize_feature(kTotal)) * parameters.total_power -
             to_floats(quantize_feature(kLength)) * parameters.length_power;
}

// The number of vectors that share one load of each weight.
constexpr int kBatchVectors = 4;
template <const auto& kFitted, int kPairs>
SUPERPIX_INLINE void add_network(float min_probability,
                                 NetworkInput<kPairs> (&batch)[kBatchVectors]) {
  static constexpr QuantizedNetwork kNetwork(kFitted);
  Floats log_probabilities[kBatchVectors];
  for (Floats& log_probability : log_probabilities)
    log_probability = splat(kFitted.output_bias * kLevelsPerOctave);
#pragma GCC unroll 1
  for (int unit = 0; unit < kNetwork.kHiddenUnits; ++unit) {
    Ints sums[kBatchVectors];
    for (Ints& sum : sums) sum = splat(kNetwork.biases[unit]);
    for (int pair = 0; pair < kPairs; ++pair) {
      const Ints weights = splat(kNetwork.weights[unit][pair]);
      for (int i = 0; i < kBatchVectors; ++i)
        sums[i] += multiply_pairs(batch[i].pairs[pair], weights);
    }
    for (int i = 0; i < kBatchVectors; ++i)
      log_probabilities[i] +=
          to_floats(max(sums[i], Ints{})) * (kFitted.output_weights[unit] / kWeightScale);
  }
  const Floats floor = to_floats(quantize_log2(splat(min_probability)));
  for (int i = 0; i < kBatchVectors; ++i) batch[i].cost += max(log_probabilities[i], floor);
}

// kGroupCount is the channel group count, or 0 if it is known only at run time.
template <int kGroupCount, bool kLab>
SUPERPIX_FLATTEN void measure_edges(const Edge* edges, const CostParameters& parameters_ref,
                                    Measures (&measures)[kBatchVectors]) {
  const CostParameters parameters = parameters_ref;  // a local copy, so that stores cannot alias it
  // Short loops pipeline better than one long chain of dependent gathers.
  Floats squared_dx[kBatchVectors];
#pragma GCC unroll 1
  for (int i = 0; i < kBatchVectors; ++i)
    squared_dx[i] =
        measure_colors(edges + i * kLanes, parameters,
                       kGroupCount ? kGroupCount : parameters.group_count, kLab, measures[i]);
#pragma GCC unroll 1
  for (int i = 0; i < kBatchVectors; ++i)
    measure_variance_and_shape(edges + i * kLanes, parameters, squared_dx[i], measures[i]);
  if (parameters.feature_set == FeatureSet::colors) return;
#pragma GCC unroll 1
  for (int i = 0; i < kBatchVectors; ++i)
    measure_boundary_map(edges + i * kLanes, parameters, measures[i]);
}

// Writes the costs, and the features of the first `count` edges unless `features` is null.
template <const auto& kFitted>
SUPERPIX_FLATTEN void evaluate_costs(const Measures (&measures)[kBatchVectors],
                                     const CostParameters& parameters_ref, int32_t* costs,
                                     int count, float* features) {
  const CostParameters parameters = parameters_ref;
  NetworkInput<decltype(QuantizedNetwork(kFitted))::kPairs> batch[kBatchVectors];
#pragma GCC unroll 1
  for (int i = 0; i < kBatchVectors; ++i) prepare_input(measures[i], parameters, batch[i]);
  add_network<kFitted>(parameters.min_probability, batch);
  constexpr float kMiddle = 1 << (kCostBits - 1);
  for (int i = 0; i < kBatchVectors; ++i)
    store(costs + i * kLanes, truncate(clamp(batch[i].cost + kMiddle, 0, 2 * kMiddle - 1)));

  for (int i = 0; features && i < min(kBatchVectors * kLanes, count); ++i) {
    for (const Ints& pair : batch[i / kLanes].pairs) {
      *features++ = float(int16_t(pair[i % kLanes])) / kLevelsPerOctave;
      *features++ = float(pair[i % kLanes] >> 16) / kLevelsPerOctave;
    }
  }
}

}  // namespace

void compute_contexts(const Edge* edges, int size, const RegionMoments* models, int count,
                      int group_count, RegionContext* contexts) {
  for_each_batch(size_t(count) * group_count, [=](size_t begin, size_t end) {
    __builtin_memset(contexts + begin, 0, sizeof *contexts * (end - begin));
  });
  // Until the final division, the last lane accumulates the boundary length.
  for (int group = 0; group < group_count; ++group) {
    if (group) check_interrupt();
    for_each_index(size, [=](size_t i) {
      const Edge* edge = edges + i;
      const Offset a = Offset{edge->a} * group_count + group,
                   b = Offset{edge->b} * group_count + group;
      const float length = edge->length;
      const auto add_neighbor = [&](Offset target, Offset source) {
        const FloatQuad color = __builtin_shufflevector(load<FloatQuad>(models[source].mean),
                                                        FloatQuad{1, 1, 1, 1}, 0, 1, 2, 7);
        store(contexts + target, load<FloatQuad>(contexts + target) + color * length);
      };
      add_neighbor(a, b);
      add_neighbor(b, a);
    });
  }
  for_each_index(size_t(count) * group_count, [=](size_t i) {
    store(contexts + i, load<FloatQuad>(contexts + i) / max(contexts[i].size, 1.f));
  });
}

void compute_merge_costs(const Edge* edges, int count, const CostParameters& parameters,
                         int32_t* costs, float* features) {
  const auto measure_batch = parameters.lab                ? measure_edges<1, true>
                             : parameters.group_count == 1 ? measure_edges<1, false>
                                                           : measure_edges<0, false>;
  const auto evaluate_batch =
      parameters.feature_set == FeatureSet::colors ? evaluate_costs<kMergeByColors>
      : parameters.feature_set == FeatureSet::map  ? evaluate_costs<kMergeByMap>
                                                   : evaluate_costs<kMergeByNetwork>;
  const Offset row = kFeatureCounts[int(parameters.feature_set)];
  for (int first = 0; first < count; first += kBatchVectors * kLanes) {
    Measures measures[kBatchVectors];
    measure_batch(edges + first, parameters, measures);
    evaluate_batch(measures, parameters, costs + first, count - first,
                   features ? features + first * row : nullptr);
  }
}

}  // namespace superpix::SUPERPIX_TARGET
