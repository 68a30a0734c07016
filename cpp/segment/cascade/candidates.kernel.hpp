// The first stage of refine.kernel.cpp, included only by that file. It selects the boundary pixels
// that can move, their candidate labels, and the smoothness term of each move.
#pragma once

#include "segment/cascade/neighborhood.kernel.hpp"
#include "segment/cascade/refine.kernel.hpp"
#include "simd/bits.hpp"
#include "simd/pairs.hpp"

namespace superpix::SUPERPIX_TARGET {

// Pixels queued for evaluation. Short loops over a batch pipeline better than one long chain of
// dependent gathers.
struct Batch {
  static constexpr int kFlushSize = 192, kCapacity = kFlushSize + 64;
  int32_t columns[kCapacity], rows[kCapacity];  // columns include the border, as in the bitmaps
  int32_t pixels[kCapacity];                    // indices into RowBlock::labels
  int size = 0;
};

// The pixels of a batch that have a candidate label and are allowed to move.
struct MovablePixels {
  int32_t columns[Batch::kCapacity], rows[Batch::kCapacity], pixels[Batch::kCapacity];
  int32_t current[Batch::kCapacity], candidate[Batch::kCapacity];
  int32_t same_label[Batch::kCapacity];     // in a volume; see is_simple_voxel
  float smoothness_gain[Batch::kCapacity];  // the candidate's smoothness term minus the current one
};

// The fields of a channel group times kMeanScale, in the layout of RegionModel.
struct PairedColors {
  Shorts outer, middle;
};

SUPERPIX_INLINE PairedColors pair_colors(Ints words) {
  static_assert(kMeanScale == 1 << (2 * kFieldBits - 16),
                "field 2 must be prescaled by kMeanScale");
  return {(Shorts)(words & (kFieldMax | kFieldMax << 2 * kFieldBits)) *
              (Shorts)splat(kMeanScale | 1 << 16),
          (Shorts)(extract_fields(words, 1) * kMeanScale)};
}

// The upper halves of `scales.middle` must be 0.
SUPERPIX_INLINE Ints compute_squared_offset(PairedColors a, PairedColors b, PairedColors scales) {
  const Ints outer = (Ints)multiply_fractions(a.outer - b.outer, scales.outer),
             middle = (Ints)multiply_fractions(a.middle - b.middle, scales.middle);
  return multiply_pairs(outer, outer) + multiply_pairs(middle, middle);
}

// Returns the plane index, within the row block, of each of `rows`.
SUPERPIX_INLINE Ints get_plane_indices(const RowBlock& row_block, Ints rows) {
  return truncate((to_floats(rows) + 0.5f) * (1.f / row_block.plane_rows));
}

// Converts indices into the labels to indices into the colors, whose plane pitch is larger.
template <int kDims>
struct ColorPixels {
  SUPERPIX_INLINE ColorPixels(const RowBlock& row_block, const int32_t* pixels, const int32_t* rows)
      : indices(kDims == 2 ? pixels : adjusted) {
    if (kDims == 2) return;
    const int32_t gap =
        row_block.colors.plane_pitch - row_block.plane_rows * row_block.colors.pitch;
    store(adjusted, load<Ints>(pixels) + get_plane_indices(row_block, load<Ints>(rows)) * gap);
  }
  int32_t adjusted[kLanes];
  const int32_t* indices;
};

// Computes the squared color difference across each side.
template <int kDims>
SUPERPIX_INLINE void find_contrasts(const RowBlock& row_block, const Refinement& terms,
                                    int group_count, const int32_t* pixels,
                                    Floats (&contrasts)[2 * kDims]) {
  const PairedColors scales = {
      (Shorts)pack_pairs(splat(terms.step_scales[0]), splat(terms.step_scales[2])),
      (Shorts)splat(terms.step_scales[1])};
  for (Floats& contrast : contrasts) contrast = Floats{};
  for (int group = 0; group < group_count; ++group) {
    const int32_t* words = row_block.colors.words + group * row_block.colors.group_stride;
    const auto gather_row = [&](Offset step) {
      return gather_four<Ints>([&](int lane) { return words + step + pixels[lane]; });
    };
    const VectorQuad<Ints> center_row = gather_row(-1);
    const Offset plane_stride = kDims == 3 ? row_block.colors.plane_pitch : 0;
    const Ints sides[] = {center_row.at[0],
                          center_row.at[2],
                          gather_row(-row_block.colors.pitch).at[0],
                          gather_row(row_block.colors.pitch).at[0],
                          gather_row(-plane_stride).at[0],
                          gather_row(plane_stride).at[0]};
    for (int side = 0; side < 2 * kDims; ++side)
      contrasts[side] += to_floats(
          compute_squared_offset(pair_colors(sides[side]), pair_colors(center_row.at[1]), scales));
  }
}

// Returns the watershed term of a move. A pixel prefers the labels of neighbors with a lower
// boundary probability, which moves boundaries onto the ridges of the map. `get_vote` is 1 for a
// neighbor with the candidate label, and -1 for one with the current label.
template <int kDims, class GetVote>
SUPERPIX_INLINE Floats compute_ridge_gain(const RowBlock& row_block, const Refinement& terms,
                                          const int32_t* pixels, GetVote get_vote) {
  Ints edge_map[kNeighborhoodSize<kDims>];
  gather_neighborhood(row_block.edge_map, row_block.colors.pitch, row_block.colors.plane_pitch,
                      pixels, edge_map);
  const auto get_height = [&](NeighborIndex neighbor) {
    return approximate_log2(1 + to_floats(extract_fields(edge_map[neighbor], 0)) *
                                    (1 / terms.edge_floor));
  };
  const Floats current = get_height(kCenter);
  Floats sides = {}, corners = {};
  const auto compute_slope = [&](NeighborIndex neighbor) {
    return to_floats(get_vote(neighbor)) * (current - get_height(neighbor));
  };
  for (int side = 0; side < 2 * kDims; ++side) sides += compute_slope(kSides[side]);
  for (int corner = 0; corner < 4 * kAxisPairs<kDims>; ++corner)
    corners += compute_slope(kCorners[corner]);
  return (sides + 0.5f * corners) * terms.ridge_weight;
}

// How the candidate label is selected among the different labels of a pixel's face neighbors.
enum class CandidateRule {
  first,
  last,
  only,  // a pixel with several is deferred as a junction
  min_contrast
};

// Appends the movable pixels of one vector to `out` at index `out_index`, and returns their count.
// With CandidateRule::only, it also sets the bits of deferred pixels in `junctions`.
template <int kDims, CandidateRule kRule>
SUPERPIX_INLINE int select_candidates(const RowBlock& row_block, const Refinement& terms,
                                      int group_count, const Batch& batch, int first,
                                      uint64_t* junctions, MovablePixels& out, int out_index) {
  Ints labels[kNeighborhoodSize<kDims>], same[kNeighborhoodSize<kDims>];
  gather_neighborhood(row_block.labels, row_block.colors.pitch,
                      row_block.plane_rows * row_block.colors.pitch, batch.pixels + first, labels);
  const auto get_color_indices = [&] {
    return ColorPixels<kDims>(row_block, batch.pixels + first, batch.rows + first);
  };
  const Ints current = labels[kCenter];
#pragma GCC unroll 27
  for (int neighbor = 0; neighbor < kNeighborhoodSize<kDims>; ++neighbor)
    same[neighbor] = labels[neighbor] == current;

  const auto is_other_label = [&](int side) {
    return (same[kSides[side]] | labels[kSides[side]]) >= 0;
  };
  Ints candidate = current, is_junction = {};
  if (kRule == CandidateRule::min_contrast) {
    Floats contrasts[2 * kDims], min_contrast = splat(__builtin_inff());
    find_contrasts<kDims>(row_block, terms, group_count, get_color_indices().indices, contrasts);
    for (int side = 0; side < 2 * kDims; ++side) {
      const Ints better = is_other_label(side) & (contrasts[side] < min_contrast);
      candidate = better ? labels[kSides[side]] : candidate;
      min_contrast = better ? contrasts[side] : min_contrast;
    }
  } else {
    for (int rank = 0; rank < 2 * kDims; ++rank) {
      const int side = kRule == CandidateRule::last ? rank : 2 * kDims - 1 - rank;
      candidate = is_other_label(side) ? labels[kSides[side]] : candidate;
    }
    for (int side = 1; kRule == CandidateRule::only && side < 2 * kDims; ++side)
      is_junction |= is_other_label(side) & (labels[kSides[side]] != candidate);
  }
  const auto get_vote = [&](NeighborIndex neighbor) {
    return same[neighbor] - (labels[neighbor] == candidate);
  };
  const auto sum_corner_votes = [&](int pair) {
    const NeighborIndex* quad = kCorners + 4 * pair;
    return to_floats(get_vote(quad[0]) + get_vote(quad[1]) + get_vote(quad[2]) +
                     get_vote(quad[3])) *
           terms.smoothness_weights.corners[pair];
  };
  const auto sum_side_votes = [&](int axis) {
    return to_floats(get_vote(kSides[2 * axis]) + get_vote(kSides[2 * axis + 1])) *
           terms.smoothness_weights.sides[axis];
  };
  Floats smoothness_gain = sum_corner_votes(0) + sum_side_votes(0) + sum_side_votes(1);
  if constexpr (kDims == 3)
    smoothness_gain += sum_corner_votes(1) + sum_corner_votes(2) + sum_side_votes(2);
  if (row_block.edge_map)
    smoothness_gain +=
        compute_ridge_gain<kDims>(row_block, terms, get_color_indices().indices, get_vote);
  // ~current is negative where the pixel has a label.
  Ints is_movable = (candidate != current) & ~current & (kLaneIndex < batch.size - first);
  if constexpr (kDims == 2) is_movable &= is_simple_point(same);
  if (kRule == CandidateRule::only)
    junctions[first / 64] |= get_sign_bits(is_movable & is_junction) << first % 64;
  const uint64_t lane_mask = get_sign_bits(is_movable & ~is_junction);
  store_compressed(out.columns + out_index, load<Ints>(batch.columns + first), lane_mask);
  store_compressed(out.rows + out_index, load<Ints>(batch.rows + first), lane_mask);
  store_compressed(out.pixels + out_index, load<Ints>(batch.pixels + first), lane_mask);
  store_compressed(out.current + out_index, current, lane_mask);
  store_compressed(out.candidate + out_index, candidate, lane_mask);
  store_compressed(out.smoothness_gain + out_index, (Ints)smoothness_gain, lane_mask);
  if constexpr (kDims == 3)
    store_compressed(out.same_label + out_index, pack_same_label_bits(same), lane_mask);
  return count_lanes(lane_mask);
}

SUPERPIX_INLINE int list_all_set_bits(const uint64_t* bits, int size, int32_t* out) {
  int count = 0;
  for (int first = 0; first < size; first += 64)
    count += list_set_bits(bits[first / 64], 64, first, out + count);
  return count;
}

// Lists the movable pixels of `batch` in `out`, and returns their count. Overwrites `batch`.
template <int kDims, CandidateRule kRule>
SUPERPIX_INLINE int find_movable(const RowBlock& row_block, const Refinement& terms,
                                 int group_count, Batch& batch, MovablePixels& out, int size = 0) {
  store(batch.columns + batch.size, splat(1));  // padding lanes read the first pixel
  store(batch.rows + batch.size, splat(0));
  for (int i = 0; i < batch.size; i += kLanes) {
    store(batch.pixels + i, load<Ints>(batch.rows + i) * int32_t(row_block.colors.pitch) +
                                load<Ints>(batch.columns + i) - 1);
  }
  uint64_t junctions[Batch::kCapacity / 64] = {};
  for (int i = 0; i < batch.size; i += kLanes)
    size += select_candidates<kDims, kRule>(row_block, terms, group_count, batch, i, junctions, out,
                                            size);
  if constexpr (kRule == CandidateRule::only) {
    int32_t junction_indices[Batch::kCapacity + 8];
    batch.size = list_all_set_bits(junctions, batch.size, junction_indices);
    for (int i = 0; i < batch.size; ++i)
      batch.columns[i] = batch.columns[junction_indices[i]],
      batch.rows[i] = batch.rows[junction_indices[i]];
    return find_movable<kDims, CandidateRule::min_contrast>(row_block, terms, group_count, batch,
                                                            out, size);
  }
  return size;
}

}  // namespace superpix::SUPERPIX_TARGET
