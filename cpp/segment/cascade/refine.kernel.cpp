// Boundary refinement. The first sweep visits the boundary pixels, and later sweeps visit only the
// neighbors of pixels that moved. Pixels with the same parities of plane, row and column are never
// adjacent, so the moves within a parity class are independent and can be vectorized.
#include "segment/cascade/refine.kernel.hpp"

#include "segment/cascade/candidates.kernel.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

// The data cost of assigning pixels to labels. The first two terms form the negative log-likelihood
// of the color under the region's Gaussian.
struct DataCost {
  Ints color;          // the squared Mahalanobis distance
  Ints log_precision;  // the float bits of the scales' product, an approximate log2
  Unsigned distance;   // the squared distance from the centroid
};

SUPERPIX_INLINE DataCost compute_data_cost(const RegionModel* models, int group_count,
                                           const int32_t* labels, Ints words, Ints positions) {
  const auto [outer_means, outer_scales, middle, centroids] =
      gather_four<Ints>([&](int lane) { return models + Offset{labels[lane]} * group_count; }).at;
  const Ints middle_scale = middle >> 16,
             offsets = (Ints)((UnsignedShorts)positions - (UnsignedShorts)centroids);
  return {.color = compute_squared_offset(pair_colors(words), {(Shorts)outer_means, (Shorts)middle},
                                          {(Shorts)outer_scales, (Shorts)middle_scale}),
          .log_precision = (Ints)(to_floats(multiply_pairs(outer_scales, outer_scales >> 16)) *
                                  to_floats(middle_scale)),
          .distance = (Unsigned)multiply_pairs(offsets, offsets)};
}

// kGroupCount is the channel group count, or 0 if it is known only at run time.
template <int kDims, int kGroupCount>
SUPERPIX_FLATTEN __attribute__((noinline)) void evaluate_moves(const RowBlock& row_block_ref,
                                                               const Refinement& terms_ref,
                                                               bool backwards, Batch& batch) {
  const RowBlock row_block = row_block_ref;  // local copies, so that stores cannot alias them
  const Refinement terms = terms_ref;
  const int group_count = kGroupCount ? kGroupCount : row_block.colors.group_count;
  MovablePixels movable;
  const int size =
      terms.contrasts
          ? find_movable<kDims, kDims == 2 ? CandidateRule::only : CandidateRule::min_contrast>(
                row_block, terms, group_count, batch, movable)
      : backwards
          ? find_movable<kDims, CandidateRule::last>(row_block, terms, group_count, batch, movable)
          : find_movable<kDims, CandidateRule::first>(row_block, terms, group_count, batch,
                                                      movable);
  // Pad the last vector with lanes that have zero gain.
  store(movable.columns + size, Ints{});
  store(movable.rows + size, Ints{});
  store(movable.pixels + size, Ints{});
  store(movable.current + size, Ints{});
  store(movable.candidate + size, Ints{});
  store(movable.smoothness_gain + size, Floats{});

  uint64_t accepted_bits[Batch::kCapacity / 64] = {};
  for (int i = 0; i < size; i += kLanes) {
    const Ints planes =
                   kDims == 3 ? get_plane_indices(row_block, load<Ints>(movable.rows + i)) : Ints{},
               rows = load<Ints>(movable.rows + i) - planes * row_block.plane_rows;
    const Unsigned x = (load<Unsigned>(movable.columns + i) - 1) * terms.position_scale.x_scale,
                   y = ((Unsigned)rows + row_block.top) * terms.position_scale.y_scale;
    const Ints positions = pack_pairs((Ints)x >> kPositionShift, (Ints)y >> kPositionShift);
    Floats gain = load<Floats>(movable.smoothness_gain + i);
    if constexpr (kDims == 3) {
      const Ints z =
          (Ints)(((Unsigned)planes + row_block.first_plane) * terms.position_scale.z_scale >>
                 kPositionShift);
      const auto compute_z_distance = [&](const int32_t* labels) {
        const Ints offsets = (z - gather(terms.planes, labels + i)) & 0xffff;
        return multiply_pairs(offsets, offsets);
      };
      gain +=
          to_floats(compute_z_distance(movable.current) - compute_z_distance(movable.candidate)) *
          terms.distance_weight;
    }
    const ColorPixels<kDims> pixels(row_block, movable.pixels + i, movable.rows + i);
    for (int group = 0; group < group_count; ++group) {
      const Ints words =
          gather(row_block.colors.words + group * row_block.colors.group_stride, pixels.indices);
      const DataCost current = compute_data_cost(terms.models + group, group_count,
                                                 movable.current + i, words, positions),
                     candidate = compute_data_cost(terms.models + group, group_count,
                                                   movable.candidate + i, words, positions);
      gain +=
          to_floats(current.color - candidate.color) * terms.color_weight -
          to_floats(current.log_precision - candidate.log_precision) * terms.log_precision_weight;
      if (group == 0)
        gain += to_floats((Ints)(current.distance - candidate.distance)) * terms.distance_weight;
    }
    accepted_bits[i / 64] |= get_sign_bits(gain > terms.min_gain) << i % 64;
  }
  int32_t accepted[Batch::kCapacity + 8];
  const int moves = list_all_set_bits(accepted_bits, size, accepted);
  for (int move = 0; move < moves; ++move) {
    const int i = accepted[move];
    if (kDims == 3 && !is_simple_voxel(movable.same_label[i])) continue;
    const uint32_t column = movable.columns[i];
    row_block.labels[movable.pixels[i]] = movable.candidate[i];
    uint64_t* bits = row_block.moved + Offset{movable.rows[i]} * row_block.words_per_row;
    bits[column / 64] |= 1ull << column % 64;
  }
  batch.size = 0;
}

// Appends the pixels of one bitmap word to `batch`. Only bits of the given `parity` may be set.
SUPERPIX_INLINE void enqueue_pixels(uint64_t bits, int row, int first_column, int parity,
                                    Batch& batch) {
  // Fold 16 bits into one byte: the upper eight fill the unused positions of the lower eight.
  static constexpr BitIndexTable kFoldedIndices({0, 8, 2, 10, 4, 12, 6, 14});
  const uint64_t folded = bits >> parity | bits >> parity >> 7;
  int size = batch.size;
  for (int shift = 0; shift < 64; shift += 16) {
    const uint8_t byte = folded >> shift;
    store(batch.columns + size,
          load<IntOctet>(kFoldedIndices.indices[byte]) + (first_column + parity + shift));
    store(batch.rows + size, row - IntOctet{});
    size += kBitIndices.count[byte];
  }
  batch.size = size;
}

// Calls visit(row) for rows and planes at intervals of `step`, from `first_row` and `first_plane`.
template <class Visit>
SUPERPIX_INLINE void for_each_row(const RowBlock& row_block, int first_plane, int first_row,
                                  int step, Visit visit) {
  for (int plane = first_plane; plane < row_block.planes; plane += step) {
    for (int row = first_row; row < row_block.rows; row += step)
      visit(plane * row_block.plane_rows + row);
  }
}

template <int kDims>
SUPERPIX_FLATTEN void mark_boundaries(const RowBlock& row_block) {
  const Offset pitch = row_block.colors.pitch, plane_stride = row_block.plane_rows * pitch;
  for_each_row(row_block, 0, 0, 1, [&](int row) {
    for (int first = 0; first < pitch; first += 64) {
      const int count = min<Offset>(64, pitch - first);
      uint64_t bits = 0;
      for (int i = 0; i < count; i += kLanes) {
        const int32_t* pixel = row_block.labels + row * pitch - 1 + first + i;
        const Ints current = load<Ints>(pixel);
        const auto is_other_label = [&](Offset step) {
          return ~((load<Ints>(pixel + step) == current) | load<Ints>(pixel + step));
        };
        Ints is_boundary =
            is_other_label(-1) | is_other_label(1) | is_other_label(-pitch) | is_other_label(pitch);
        if (kDims == 3) is_boundary |= is_other_label(-plane_stride) | is_other_label(plane_stride);
        bits |= get_sign_bits(is_boundary & ~current) << i;
      }
      row_block.boundary[Offset{row} * row_block.words_per_row + first / 64] =
          bits & make_low_mask(count);
    }
  });
}

struct Parities {
  int plane, row, column;
};
// A 2-D image uses the first four classes. Consecutive classes are as far apart as possible.
constexpr Parities kClasses[] = {{0, 0, 0}, {0, 1, 1}, {0, 0, 1}, {0, 1, 0},
                                 {1, 0, 1}, {1, 1, 0}, {1, 0, 0}, {1, 1, 1}};

template <int kDims>
void run_sweeps(const RowBlock& row_block, const Refinement& refinement) {
  constexpr int kPasses = 1 << kDims;  // per sweep
  const auto flush =
      row_block.colors.group_count == 1 ? evaluate_moves<kDims, 1> : evaluate_moves<kDims, 0>;
  mark_boundaries<kDims>(row_block);
  Batch batch;
  const Offset words = row_block.words_per_row, plane_stride = row_block.plane_rows * words;
  for (int pass = 0; pass < refinement.passes; ++pass) {
    const Parities parity = kClasses[pass % kPasses];
    const uint64_t columns = 0x5555555555555555ull << parity.column,
                   first_sweep = pass < kPasses ? ~0ull : 0;
    const bool backwards = (pass + pass / kPasses) % 2;
    for_each_row(
        row_block, parity.plane, parity.row, 2, [&](int row) __attribute__((always_inline)) {
          const uint64_t* boundary = row_block.boundary + row * words;
          uint64_t* moved = row_block.moved + row * words;
          for (int word = 0; word < words; ++word) {
            uint64_t adjacent = moved[word] << 1 | moved[word - 1] >> 63 | moved[word] >> 1 |
                                moved[word + 1] << 63 | moved[word - words] | moved[word + words];
            if (kDims == 3) adjacent |= moved[word - plane_stride] | moved[word + plane_stride];
            moved[word] &= ~columns;
            enqueue_pixels((adjacent | (boundary[word] & first_sweep)) & columns, row, 64 * word,
                           parity.column, batch);
            if (batch.size > Batch::kFlushSize) flush(row_block, refinement, backwards, batch);
          }
        });
    if (batch.size) flush(row_block, refinement, backwards, batch);
  }
}

}  // namespace

void refine_row_block(const RowBlock& row_block, const Refinement& refinement) {
  (row_block.colors.is_volume() ? run_sweeps<3> : run_sweeps<2>)(row_block, refinement);
}

}  // namespace superpix::SUPERPIX_TARGET
