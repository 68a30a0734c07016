#include "regions/graph.hpp"

#include <algorithm>
#include <bit>
#include <functional>

namespace superpix {
namespace {

// Sums parallel edges, removes those of length 0, and returns the remaining count.
//
// Edges are hashed into a table, where the last one written occupies each slot. A colliding edge is
// added to the occupant if both connect the same regions, and is otherwise retried with a new hash.
// The first hash preserves locality for the cache. Factors of 0 or 1 replace unpredictable
// branches.
size_t merge_parallel_edges(Edge* edges, size_t size) {
  const uint32_t slots = std::bit_ceil(std::clamp<size_t>(2 * size, 64, 1u << 30));
  const Buffer<uint32_t> scratch(slots + 2 * size);
  uint32_t *table = scratch.data(), *edge_slots = table + slots, *pending = edge_slots + size;
  const auto run_hash_pass = [&](size_t count, auto index, auto hash) {
    for_each_index(count, [&](size_t i) {
      table[edge_slots[i] = hash(edges[index(i)]) & (slots - 1)] = index(i);
    });
    size_t collision_count = 0;
    for_each_index(count, [&](size_t i) {
      const uint32_t current = index(i), occupant = table[edge_slots[i]];
      pending[collision_count] = current;
      edge_slots[collision_count] = occupant;
      collision_count += occupant != current;
    });
    size_t pending_count = 0;
    for_each_index(collision_count, [&](size_t i) {
      Edge &current = edges[pending[i]], &occupant = edges[edge_slots[i]];
      const int32_t same = (current.a == occupant.a) & (current.b == occupant.b),
                    length = current.length * same;
      occupant.length += length;
      occupant.measure_sum += current.measure_sum * same;
      current.length -= length;
      pending[pending_count] = pending[i];
      pending_count += !same;
    });
    return pending_count;
  };
  constexpr uint64_t kHashMultiplier = 0x9e3779b97f4a7c15;
  size_t pending_count = run_hash_pass(
      size, [](size_t i) { return i; },
      [](const Edge& edge) {
        return uint32_t(edge.a) * 8 +
               (uint32_t(edge.b - edge.a) * uint32_t(kHashMultiplier >> 32) >> 29);
      });
  for (uint64_t multiplier = kHashMultiplier; pending_count > 0; multiplier *= kHashMultiplier) {
    pending_count = run_hash_pass(
        pending_count, [&](size_t i) { return pending[i]; },
        [&](const Edge& edge) { return (uint64_t(edge.a) << 32 | edge.b) * multiplier >> 32; });
  }
  uint32_t* kept_indices = pending;
  size_t count = 0;
  for_each_index(size, [&](size_t i) {
    kept_indices[count] = i;
    count += edges[i].length > 0;
  });
  for_each_index(count, [&](size_t i) { edges[i] = edges[kept_indices[i]]; });
  return count;
}

}  // namespace

FaceWeights compute_face_weights(const Colors& colors) {
  constexpr float kMaxFaceWeight = 16;  // keeps a boundary length within 32 bits
  const float plane_spacing = colors.is_volume() ? colors.thickness : 0,
              max_spacing = std::max({1.f, colors.aspect, plane_spacing});
  const auto quantize = [&](float side) {
    return int32_t(std::clamp(max_spacing / side + 0.5f, 1.f, kMaxFaceWeight));
  };
  return {.vertical = quantize(1),
          .horizontal = quantize(colors.aspect),
          .between_planes = quantize(colors.thickness)};
}

// Merging the faces of a few rows at a time stays in the cache, and keeps the memory proportional
// to the graph instead of the image.
EdgeList find_edges(LabelView labels, int count, const Colors* colors, EdgeMeasure measure) {
  const ColorView view = colors ? ColorView(*colors) : ColorView{labels};
  const FaceWeights lengths = colors ? compute_face_weights(*colors) : FaceWeights{1, 1, 1};
  constexpr size_t kFacesPerBatch = 1 << 14;
  const size_t faces_per_row = (2 + labels.is_volume()) * size_t(labels.width);
  // Connected regions have fewer than 3 edges per region in 2-D, and about 8 in a volume.
  const size_t expected = (labels.is_volume() ? 8 : 3) * size_t(count);
  EdgeList edges;
  edges.reserve(expected + std::min(kFacesPerBatch, faces_per_row * labels.rows()) + faces_per_row +
                kVectorPadding);
  size_t size = 0, merged_count = 0, full_merge_threshold = expected * 8 / 3 + kFacesPerBatch;
  InterruptCounter interrupts;
  for (int y = 0; y < labels.rows(); ++y) {
    interrupts.add_work(labels.width);
    resize_vector(edges, size + faces_per_row);
    size += kernel::find_boundary_faces(view, measure, y, labels.data + Offset{y} * labels.width,
                                        lengths, &edges[size]);
    if (size - merged_count < kFacesPerBatch || y + 1 == labels.rows()) continue;
    if (merged_count >= full_merge_threshold) merged_count = 0;
    size = merged_count + merge_parallel_edges(&edges[merged_count], size - merged_count);
    if (merged_count == 0) full_merge_threshold = std::max(full_merge_threshold, 2 * size);
    merged_count = size;
  }
  edges.resize(merge_parallel_edges(edges.data(), size));
  return edges;
}

EdgeList find_directed_edges(LabelView labels, int count, const Colors& colors) {
  EdgeList edges = find_edges(labels, count, &colors);
  const size_t size = edges.size();
  if (colors.aspect != 1 || colors.thickness != 1) {
    const EdgeList unweighted = find_edges(labels, count, nullptr);
    for_each_index(size, [&](size_t i) {
      edges[i].measure_sum *= float(unweighted[i].length) / edges[i].length;
      edges[i].length = unweighted[i].length;
    });
  }
  resize_vector(edges, 2 * size);
  for_each_index(size, [&](size_t i) {
    edges[size + i] = edges[i];
    std::swap(edges[i].a, edges[i].b);
  });
  const auto get_key = [](const Edge& edge) { return int64_t{edge.a} << 32 | edge.b; };
  run_with_comparator(edges.size(), std::less(),
                      [&](auto less) { std::ranges::sort(edges, less, get_key); });
  return edges;
}

void contract_edges(EdgeList& edges, const int32_t* label_map) {
  for_each_element(edges, [&](Edge& edge) {
    const int32_t a = label_map[edge.a], b = label_map[edge.b];
    edge.a = std::min(a, b);
    edge.b = std::max(a, b);
    edge.length *= a != b;
  });
  edges.resize(merge_parallel_edges(edges.data(), edges.size()));
}

}  // namespace superpix
