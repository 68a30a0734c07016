#include "segment/agglomeration.hpp"

#include <bit>
#include <cmath>
#include <memory_resource>
#include <queue>
#include <utility>

#include "regions/graph.hpp"
#include "regions/region_sums.hpp"
#include "support/disjoint_sets.hpp"
#include "support/fast_math.hpp"

namespace superpix {
namespace {

// A merge changes the cost of every edge of the merged region. For a high-degree region, such as
// the background among many small objects, that takes quadratic time. So its costs are updated only
// after it has grown by the factor kHubGrowth.
constexpr size_t kHubDegree = 256;
constexpr double kHubGrowth = 1.02;

// With a target count, tiny high-contrast regions would use up the count if the cost were only
// contrast. So the cost is a product that rises slightly with size and falls slightly with boundary
// length. The exponents were chosen on the BSDS500 training images.
constexpr float kSizePower = 0.2, kLengthPower = 0.1, kColorPower = 0.3;
constexpr float kProbabilityFloor = 0.01, kDistanceFloor = 0.25, kDistanceFloorWithEdges = 5;

// A hash table from a pair of regions to the index of their edge. Its chains are arrays, because
// rehashing or freeing millions of nodes takes seconds and cannot be interrupted.
class EdgeTable {
 public:
  explicit EdgeTable(const EdgeList& edges)
      : edges_(edges),
        hash_bits_(std::bit_width(edges.size() | 1)),
        heads_(make_vector<int32_t>(size_t{1} << hash_bits_, -1)),
        next_(edges.size()) {}

  // Returns -1 if the table has no edge between the regions `a` and `b`.
  int32_t find_edge(int a, int b) {
    int32_t index = get_head(a, b);
    while (index >= 0 && make_key(edges_[index].a, edges_[index].b) != make_key(a, b))
      index = next_[index];
    return index;
  }

  // The regions of an edge must not change while it is in the table.
  void insert_edge(int32_t index) {
    next_[index] = std::exchange(get_head(edges_[index].a, edges_[index].b), index);
  }

  void erase_edge(int32_t index) {
    int32_t* entry = &get_head(edges_[index].a, edges_[index].b);
    while (*entry != index) entry = &next_[*entry];
    *entry = next_[index];
  }

 private:
  static uint64_t make_key(int a, int b) { return uint64_t(std::min(a, b)) << 32 | std::max(a, b); }
  int32_t& get_head(int a, int b) {
    return heads_[make_key(a, b) * 0x9e3779b97f4a7c15 >> (64 - hash_bits_)];
  }

  const EdgeList& edges_;
  const int hash_bits_;
  PooledVector<int32_t> heads_, next_;
};

class Agglomeration {
 public:
  Agglomeration(const Colors& colors, const int32_t* labels, int count,
                const AgglomerationOptions& options)
      : options_(options),
        unit_(colors.unit),
        channel_count_(colors.group_count * kFields),
        volume_(colors.is_volume()),
        graph_edges_(find_edges({colors, labels}, count, options.edge_map, EdgeMeasure::mean)),
        costs_(make_vector<float>(graph_edges_.size(), NAN)),
        edge_table_(graph_edges_),
        sets_(count),
        region_count_(count) {
    const RegionSums sums(colors, labels, count, options.threads);
    const Buffer<RegionMoments> moments(size_t(count) * colors.group_count);
    sums.compute_moments(moments.data());
    means_.reserve(size_t(count) * channel_count_);
    for_each_index(size_t(count) * colors.group_count, [&](size_t i) {
      means_.insert(means_.end(), moments[i].mean, moments[i].mean + kFields);
    });
    regions_.reserve(count);
    for_each_index(count, [&](int i) {
      regions_.push_back({sums.size(i), sums.size(i), std::pmr::vector<int32_t>(&arena_)});
      regions_.back().edges.reserve(kInitialEdgeCapacity);
    });
    for_each_index(graph_edges_.size(), [&](size_t i) {
      edge_table_.insert_edge(i);
      regions_[graph_edges_[i].a].edges.push_back(i);
      regions_[graph_edges_[i].b].edges.push_back(i);
    });
  }

  std::vector<int32_t> run() && {
    // Deferred cost updates can leave mergeable edges after the queue is empty.
    for (int previous_count = 0; region_count_ != previous_count && !is_finished();) {
      previous_count = region_count_;
      for (size_t edge = 0; edge < graph_edges_.size(); ++edge) update_cost(edge);
      while (!queue_.empty() && !is_finished()) {
        interrupts_.add_work(1);
        const auto [cost, edge] = queue_.top();
        queue_.pop();
        if (cost == costs_[edge] && !update_cost(edge)) merge_edge(edge);
      }
    }
    const auto set_labels = std::move(sets_).label_sets();
    return {set_labels.labels.begin(), set_labels.labels.end()};
  }

 private:
  static constexpr size_t kInitialEdgeCapacity = 6;  // the mean degree of a planar graph is lower

  struct Region {
    double size, size_at_last_update;
    std::pmr::vector<int32_t> edges;  // includes removed edges, which have length 0
  };

  bool is_finished() const { return region_count_ <= options_.count; }
  double* get_mean(int region) { return &means_[size_t(region) * channel_count_]; }

  // Returns NaN if `edge` must not be merged.
  float compute_cost(const Edge& edge) {
    if (!edge.length) return NAN;
    double squares = 0;
    for (int channel = 0; channel < channel_count_; ++channel) {
      const double offset = get_mean(edge.a)[channel] - get_mean(edge.b)[channel];
      squares += offset * offset;
    }
    const float distance = std::sqrt(squares) * unit_,
                probability = edge.measure_sum / edge.length / kFieldMax;
    const float contrast = options_.edge_map ? probability : distance;
    if (contrast >= options_.threshold) return NAN;
    if (!options_.count) return contrast;
    const float size = 1 / (1 / regions_[edge.a].size + 1 / regions_[edge.b].size);
    const float log_contrast =
        options_.edge_map ? approximate_log2(probability + kProbabilityFloor) +
                                kColorPower * approximate_log2(distance + kDistanceFloorWithEdges)
                          : approximate_log2(distance + kDistanceFloor);
    const float length = volume_
                             ? approximate_log2(edge.length) - approximate_log2(size) * (2.f / 3)
                             : approximate_log2(edge.length / std::sqrt(size));
    return log_contrast + kSizePower * approximate_log2(size) - kLengthPower * length;
  }

  // Returns whether the cost has changed.
  bool update_cost(int32_t edge) {
    interrupts_.add_work(channel_count_);
    const float cost = compute_cost(graph_edges_[edge]);
    if (cost == costs_[edge]) return false;
    costs_[edge] = cost;
    if (!std::isnan(cost)) queue_.push({cost, edge});
    return true;
  }

  // Reconnects edge `index` between `a` and `b`, or adds it to the existing edge between them.
  // Returns the index of the remaining edge.
  int32_t reattach_edge(int32_t index, int a, int b) {
    edge_table_.erase_edge(index);
    Edge& edge = graph_edges_[index];
    if (const int32_t existing = edge_table_.find_edge(a, b); existing >= 0) {
      graph_edges_[existing].length += std::exchange(edge.length, 0);
      graph_edges_[existing].measure_sum += edge.measure_sum;
      return existing;
    }
    regions_[a].edges.push_back(index);
    edge.a = a, edge.b = b;
    edge_table_.insert_edge(index);
    return index;
  }

  void merge_edge(int32_t edge_index) {
    int kept = graph_edges_[edge_index].a, removed = graph_edges_[edge_index].b;
    if (regions_[kept].edges.size() < regions_[removed].edges.size()) std::swap(kept, removed);
    Region& region = regions_[kept];
    region.size += regions_[removed].size;
    const double weight = regions_[removed].size / region.size;
    for (int channel = 0; channel < channel_count_; ++channel)
      get_mean(kept)[channel] += (get_mean(removed)[channel] - get_mean(kept)[channel]) * weight;
    sets_.join(kept, removed);
    --region_count_;

    graph_edges_[edge_index].length = 0;
    edge_table_.erase_edge(edge_index);
    for (const int32_t index : regions_[removed].edges) {
      const Edge& edge = graph_edges_[index];
      if (edge.length) update_cost(reattach_edge(index, kept, edge.a == removed ? edge.b : edge.a));
    }
    if (region.edges.size() > kHubDegree && region.size < kHubGrowth * region.size_at_last_update)
      return;
    region.size_at_last_update = region.size;
    std::erase_if(region.edges, [&](int32_t index) { return !graph_edges_[index].length; });
    for (const int32_t index : region.edges) update_cost(index);
  }

  using Candidate = std::pair<float, int32_t>;  // (cost, edge index)

  const AgglomerationOptions& options_;
  const float unit_;
  const int channel_count_;
  const bool volume_;
  EdgeList graph_edges_;
  PooledVector<float> costs_;
  std::pmr::monotonic_buffer_resource arena_;  // frees the edge lists of all regions_ at once
  std::vector<Region> regions_;
  std::vector<double> means_;
  EdgeTable edge_table_;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue_;
  DisjointSets sets_;
  int region_count_;
  InterruptCounter interrupts_;
};

}  // namespace

std::vector<int32_t> agglomerate_regions(const Colors& colors, const int32_t* labels, int count,
                                         const AgglomerationOptions& options) {
  return Agglomeration(colors, labels, count, options).run();
}

}  // namespace superpix
