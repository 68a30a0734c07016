#include "segment/cascade/merge.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "color/pyramid.kernel.hpp"
#include "regions/graph.hpp"
#include "regions/graph.kernel.hpp"
#include "regions/labels.hpp"
#include "support/disjoint_sets.hpp"
#include "support/parallel.hpp"

namespace superpix {
namespace {

// A merge candidate: the cost in the high 32 bits and the edge index in the low 32 bits.
using Candidate = uint64_t;
constexpr Candidate kNoCandidate = ~Candidate{0};

// A stable counting sort into at most 1024 uniform cost bins.
void sort_candidates(PooledVector<Candidate>& candidates) {
  const auto get_cost = [](Candidate candidate) { return uint32_t(candidate >> 32); };
  uint32_t min_cost = UINT32_MAX, max_cost = 0;
  for_each_element(candidates, [&](const Candidate candidate) {
    min_cost = std::min(min_cost, get_cost(candidate)),
    max_cost = std::max(max_cost, get_cost(candidate));
  });
  const int bits = std::clamp<int>(std::bit_width(candidates.size()) + 1, 7, 10);
  const int shift = std::max<int>(std::bit_width(max_cost - min_cost), bits) - bits;
  const auto get_bin = [&](Candidate candidate) {
    return (get_cost(candidate) - min_cost) >> shift;
  };
  PooledVector<uint32_t> slots(((max_cost - min_cost) >> shift) + 1, 0);
  for_each_element(candidates, [&](const Candidate candidate) { ++slots[get_bin(candidate)]; });
  std::exclusive_scan(slots.begin(), slots.end(), slots.begin(), 0u);
  PooledVector<Candidate> sorted(candidates.size());
  for_each_element(candidates, [&](const Candidate candidate) {
    sorted[slots[get_bin(candidate)]++] = candidate;
  });
  candidates.swap(sorted);
}

PooledVector<float> sum_details(const Colors& colors, const Colors& finer, const int32_t* labels,
                                int count) {
  const DownsampleCounts step = colors.downsample_counts - finer.downsample_counts;
  PooledVector<float> sums = make_vector<float>(count + 1), row(colors.width);
  InterruptCounter interrupts;
  for (int y = 0; y < colors.rows(); ++y, labels += colors.width) {
    interrupts.add_work(Offset{colors.width} * colors.group_count);
    kernel::measure_detail(finer, step.get_first_fine_row(finer, y), step, colors.width,
                           row.data());
    for (int x = 0; x < colors.width; ++x) sums[labels[x] < 0 ? count : labels[x]] += row[x];
  }
  return sums;
}

// Sums the boundary map and the embedding. A pixel uses the embedding cell that contains its
// center.
PooledVector<BoundaryFeatures> sum_boundary_features(const Colors& edge_map,
                                                     const Embedding& embedding,
                                                     const int32_t* labels, int count) {
  const auto get_cell = [](int64_t index, int shift, int cell_shift, int cells) {
    return std::min<int64_t>((2 * index + 1) << shift >> (cell_shift + 1), cells - 1);
  };
  PooledVector<BoundaryFeatures> sums = make_vector<BoundaryFeatures>(count + 1);
  InterruptCounter interrupts;
  for (int y = 0; y < edge_map.rows(); ++y, labels += edge_map.width) {
    interrupts.add_work(edge_map.width);
    const auto get_sums = [&](int x) -> BoundaryFeatures& {
      return sums[labels[x] < 0 ? count : labels[x]];
    };
    for (int x = 0; x < edge_map.width; ++x)
      get_sums(x).probability += extract_field(edge_map.row(y)[x], 0);
    if (embedding.cells.empty()) continue;
    const Embedding::Cell* row =
        &embedding.cells[get_cell(y, edge_map.downsample_counts.rows,
                                  embedding.downsample_counts.rows, embedding.height) *
                         embedding.width];
    for (int x = 0; x < edge_map.width; ++x) {
      const auto& values = row[get_cell(x, edge_map.downsample_counts.columns,
                                        embedding.downsample_counts.columns, embedding.width)]
                               .values;
      for (int i = 0; i < Embedding::kLength; ++i) get_sums(x).embedding[i] += values[i];
    }
  }
  return sums;
}

void operator+=(BoundaryFeatures& sum, const BoundaryFeatures& other) {
  for (int i = 0; i < Embedding::kLength; ++i) sum.embedding[i] += other.embedding[i];
  sum.probability += other.probability;
}

// Divides by `size`, and converts from fixed point.
BoundaryFeatures compute_mean(BoundaryFeatures sum, float size) {
  for (float& value : sum.embedding) value *= 1 / (size * (1 << kValueBits));
  sum.probability /= size * kFieldMax;
  return sum;
}

// Returns the factor that makes the squared length of a superpixel's side equal to its area. In a
// volume, the side is a face.
float compute_length_weight(const Colors& colors, float area, float section) {
  const FaceWeights lengths = compute_face_weights(colors);
  if (!colors.is_volume()) return 1.f / (lengths.vertical * lengths.horizontal);
  const float face = area / std::sqrt(section * colors.aspect) * lengths.vertical;
  return area / (face * face);
}

template <class Sum>
void combine_regions(PooledVector<Sum>& sums, const PooledVector<int32_t>& label_map, int count) {
  PooledVector<Sum> combined = make_vector<Sum>(count);
  for_each_index(label_map.size(),
                 [&](size_t region) { combined[label_map[region]] += sums[region]; });
  sums.swap(combined);
}

}  // namespace

Merger::Merger(Level level, const Colors& finer, const int32_t* labels, int count,
               const CascadeOptions& options)
    : colors_(level.colors),
      options_(options),
      sums_(colors_, labels, count, options.threads),
      edges_(find_edges({colors_, labels}, count, level.edge_map ? level.edge_map : &colors_,
                        level.edge_map ? EdgeMeasure::mean : EdgeMeasure::difference)),
      merged_labels_(count),
      details_(sum_details(colors_, finer, labels, count)),
      models_(size_t(count) * colors_.group_count),
      contexts_(size_t(count) * colors_.group_count),
      region_features_(count),
      planes_(colors_.is_volume() ? count : 0),
      costs_(edges_.size() + kVectorPadding) {
  for_each_index(count, [&](int32_t region) { merged_labels_[region] = region; });
  if (!level.edge_map) return;
  boundary_sums_ =
      sum_boundary_features(*level.edge_map, options.boundary_map->embedding, labels, count);
  boundary_features_ = Buffer<BoundaryFeatures>(count);
}

FeatureSet Merger::feature_set() const {
  if (boundary_sums_.empty()) return FeatureSet::colors;
  return options_.boundary_map->embedding.cells.empty() ? FeatureSet::map : FeatureSet::network;
}

void Merger::set_tracks(std::vector<int32_t> origins, float octaves) {
  origins_ = std::move(origins);
  track_penalty_ = octaves * kLevelsPerOctave;
}

void Merger::inherit_origins(const PooledVector<int32_t>& label_map, int count) {
  std::vector<int32_t> origins(count, -1);
  std::vector<double> sizes(count, 0);
  for_each_index(label_map.size(), [&](size_t region) {
    const int32_t merged_label = label_map[region];
    if (origins_[region] >= 0 && sums_.size(region) > sizes[merged_label])
      origins[merged_label] = origins_[region], sizes[merged_label] = sums_.size(region);
  });
  origins_.swap(origins);
}

void Merger::merge_to(int target) {
  for (const int stop = get_reachable_count(target); sums_.count() > stop;) {
    compute_edge_costs(target);
    run_merge_iteration(sums_.count() - stop);
  }
}

void Merger::relabel(const int32_t* labels, int32_t* out) const {
  run_parallel_rows(colors_.rows(), colors_.width, options_.threads, [&](int begin, int end) {
    const Offset first = Offset{begin} * colors_.width;
    remap_labels({{end - begin, colors_.width}, labels + first}, merged_labels_.data(),
                 out + first);
  });
}

int Merger::get_reachable_count(int target) const {
  if (!colors_.is_masked()) return target;
  DisjointSets sets(sums_.count());
  for_each_element(edges_, [&](const Edge& edge) { sets.join(edge.a, edge.b); });
  const auto mask_components = std::move(sets).label_sets();
  if (mask_components.count <= target) return target;
  std::vector<int64_t> areas(mask_components.count);
  for_each_index(sums_.count(),
                 [&](int region) { areas[mask_components.labels[region]] += sums_.size(region); });
  int reachable_count = 0;
  for (const int64_t area : areas)
    reachable_count += std::max<int64_t>(1, target * area / colors_.valid_pixels);
  return reachable_count;
}

EdgeCosts Merger::export_edge_costs(int target) {
  std::vector<float> features(edges_.size() * kFeatureCounts[int(feature_set())]);
  compute_edge_costs(target, features.data());
  return {.edges = edges_,
          .features = std::move(features),
          .costs = {costs_.data(), costs_.data() + edges_.size()}};
}

void Merger::compute_edge_costs(int target, float* features) {
  sums_.compute_moments(models_.data());
  kernel::compute_contexts(edges_.data(), edges_.size(), models_.data(), sums_.count(),
                           colors_.group_count, contexts_.data());
  const size_t group_count = colors_.group_count;
  for_each_index(sums_.count(), [&](int region) {
    const float size = sums_.size(region), detail = details_[region] / size;
    float first = 0, other_variance = 0;
    for (size_t i = region * group_count; i < (region + 1) * group_count; ++i) {
      contexts_[i].size = size;
      first += models_[i].variance[0];
      other_variance += models_[i].variance[1] + models_[i].variance[2];
    }
    region_features_[region] = {.lightness_variance = colors_.lab ? first : first + other_variance,
                                .chroma_variance = colors_.lab ? other_variance : 0,
                                .squared_detail = detail * detail,
                                .y = models_[region * group_count].y};
    if (colors_.is_volume()) planes_[region] = sums_.plane(region);
    if (!boundary_sums_.empty())
      boundary_features_[region] = compute_mean(boundary_sums_[region], size);
  });

  const Tuning& tuning = options_.tuning;
  const float area = float(colors_.valid_pixels) / target,
              section = colors_.compute_cross_section(area);
  const CostParameters parameters = {
      .models = models_.data(),
      .contexts = contexts_.data(),
      .region_features = region_features_.data(),
      .boundary_features = boundary_features_.data(),
      .planes = colors_.is_volume() ? planes_.data() : nullptr,
      .feature_set = feature_set(),
      .pixel_area = float(1ll << colors_.downsample_counts.total()),
      .group_count = colors_.group_count,
      .lab = colors_.lab,
      .unit = colors_.unit,
      .superpixel_area = area,
      .length_weight = compute_length_weight(colors_, area, section),
      .spatial = tuning.merge_spatial * options_.spatial_factor() * (area / section),
      .aspect = colors_.aspect,
      .plane_weight = colors_.plane_weight() / colors_.aspect,
      .smaller_power = tuning.smaller_power,
      .total_power = tuning.total_power,
      .length_power = tuning.length_power,
      .min_probability = tuning.min_probability};
  const size_t size = edges_.size();
  resize_vector(edges_, size + kVectorPadding);
  std::fill_n(&edges_[size], kVectorPadding, Edge{.a = 0, .b = 0, .length = 1, .measure_sum = 0});
  // A task is a multiple of the kernel's batch size, so no task writes into the next one's range.
  constexpr size_t kEdgesPerTask = 128 * kVectorPadding;
  run_parallel_tasks(
      (size + kEdgesPerTask - 1) / kEdgesPerTask, limit_thread_count(options_.threads, 8 * size),
      [&] {
        return [&](size_t part) {
          const size_t first = part * kEdgesPerTask;
          kernel::compute_merge_costs(
              &edges_[first], std::min(kEdgesPerTask, size - first), parameters, &costs_[first],
              features ? features + first * kFeatureCounts[int(feature_set())] : nullptr);
        };
      });
  edges_.resize(size);
}

void Merger::run_merge_iteration(int max_merge_count) {
  const int count = sums_.count();
  for_each_index(origins_.empty() ? 0 : edges_.size(), [&](size_t i) {
    costs_[i] += (origins_[edges_[i].a] | origins_[edges_[i].b]) < 0 ? 0 : track_penalty_;
  });
  PooledVector<Candidate> candidates = make_vector<Candidate>(count, kNoCandidate);
  for_each_index(edges_.size(), [&](size_t i) {
    const Candidate candidate = Candidate(costs_[i]) << 32 | i;
    for (const int32_t end : {edges_[i].a, edges_[i].b})
      candidates[end] = std::min(candidates[end], candidate);
  });
  if (colors_.is_masked())
    std::erase(candidates, kNoCandidate);  // regions that fill a mask component have no edge
  sort_candidates(candidates);
  candidates.resize(
      std::min<size_t>(candidates.size(), 1 + candidates.size() * options_.tuning.merge_fraction));
  // Without this limit, tracks would be merged before the cheaper edges of the next iteration.
  if (!origins_.empty()) candidates.resize(std::min<size_t>(candidates.size(), max_merge_count));

  // Greedy matching: the cost of an edge is stale once one of its regions has merged.
  PooledVector<uint8_t> changed(count, false);
  PooledVector<uint32_t> matched_edges(candidates.size());
  size_t match_count = 0;
  for_each_element(candidates, [&](const Candidate candidate) {
    const Edge edge = edges_[matched_edges[match_count] = uint32_t(candidate)];
    const uint8_t is_matched = !(changed[edge.a] | changed[edge.b]);
    changed[edge.a] |= is_matched;
    changed[edge.b] |= is_matched;
    match_count += is_matched;
  });
  DisjointSets sets(count);
  int merged = 0;
  const auto merge_edge = [&](uint32_t edge) {
    merged += sets.join(edges_[edge].a, edges_[edge].b);
  };
  for_each_index(match_count, [&](size_t i) {
    if (merged < max_merge_count) merge_edge(matched_edges[i]);
  });
  // A star-shaped graph, as under a comb-shaped mask, would otherwise take one iteration per edge.
  if (match_count < candidates.size() / 8) {
    for_each_element(candidates, [&](Candidate candidate) {
      if (merged < max_merge_count) merge_edge(candidate);
    });
  }

  const auto set_labels = std::move(sets).label_sets();
  if (!origins_.empty()) inherit_origins(set_labels.labels, set_labels.count);
  sums_.combine_regions(set_labels.labels.data(), set_labels.count);
  combine_regions(details_, set_labels.labels, set_labels.count);
  if (!boundary_sums_.empty()) combine_regions(boundary_sums_, set_labels.labels, set_labels.count);
  contract_edges(edges_, set_labels.labels.data());
  for_each_element(merged_labels_, [&](int32_t& region) { region = set_labels.labels[region]; });
}

}  // namespace superpix
