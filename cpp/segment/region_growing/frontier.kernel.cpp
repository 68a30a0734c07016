// One step of region growing for a batch of pixels, in stages without data-dependent branches.
#include "segment/region_growing/frontier.kernel.hpp"

#include "simd/bits.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

using Doubles = double __attribute__((vector_size(8 * kLanes)));

constexpr int kSize = Inspection::kSize;
constexpr int kSizeLane = kFields;  // in a cluster's sums for one channel group

// The pixels that this step assigns.
struct Frontier {
  int32_t pixels[kSize], keys[kSize], labels[kSize], xs[kSize], ys[kSize], zs[kSize];
  IntQuad positions[kSize];                         // (x, y, z, 0)
  uint64_t improved[kMaxSides], frozen[kMaxSides];  // per side, one bit per pixel
};

SUPERPIX_INLINE double* get_sums(const GrowthState& growth, int group_count, int32_t label) {
  return growth.sums + Offset{label} * 4 * (1 + group_count);
}

// Assigns the label of each entry that has its pixel's lowest key. Lists those entries in
// `accepted`, and returns their count.
template <int kSides>
SUPERPIX_INLINE int assign_labels(const GrowthState& growth, const QueueEntry* popped, int count,
                                  int32_t* accepted) {
  int size = 0;
  for (int i = 0; i < count; ++i) {
    Cell* cell = growth.cells + popped[i].pixel;
    __builtin_prefetch(cell - growth.pitch);
    __builtin_prefetch(cell + growth.pitch);
    if (kSides > 4) {
      __builtin_prefetch(cell - growth.plane_pitch);
      __builtin_prefetch(cell + growth.plane_pitch);
    }
    // The branch-free form of: if (is_best) state = ~label.
    const int32_t state = cell->state, is_best = popped[i].key <= state;
    cell->state = state ^ ((state ^ ~popped[i].label) & -is_best);
    accepted[size] = i;
    size += is_best;
  }
  return size;
}

SUPERPIX_INLINE Ints divide_lanes(Ints values, int32_t divisor) {
  return __builtin_convertvector((__builtin_convertvector(values, Doubles) + 0.5) * (1.0 / divisor),
                                 Ints);
}

template <int kSides>
SUPERPIX_INLINE void unpack_entries(const GrowthState& growth, const QueueEntry* popped,
                                    const int32_t* accepted, int first, Frontier& frontier) {
  const auto [pixels, keys, labels, buckets] =
      gather_four<Ints>([&](int lane) { return popped + accepted[first + lane]; }).at;
  const Ints zs = kSides > 4 ? divide_lanes(pixels, growth.plane_pitch) : Ints{},
             in_plane = pixels - zs * growth.plane_pitch, ys = divide_lanes(in_plane, growth.pitch);
  store(frontier.pixels + first, pixels);
  store(frontier.keys + first, keys);
  store(frontier.labels + first, labels);
  const Ints xs = in_plane - ys * growth.pitch;
  store_records(frontier.positions + first, {{xs, ys, zs}});
  store(frontier.xs + first, xs);
  store(frontier.ys + first, ys);
  if (kSides > 4) store(frontier.zs + first, zs);
}

SUPERPIX_INLINE void add_to_cluster(const GrowthState& growth, int group_count, int i,
                                    const Frontier& frontier) {
  double* sums = get_sums(growth, group_count, frontier.labels[i]);
  accumulate(sums, load<IntQuad>(frontier.positions + i));
  accumulate(sums + 4, unpack_fields_with_count(growth.cells[frontier.pixels[i]].word));
  for (int group = 1; group < group_count; ++group) {
    const int32_t word = growth.words[group * growth.group_stride + frontier.pixels[i]];
    accumulate(sums + 4 + 4 * group, unpack_fields_with_count(word));
  }
}

SUPERPIX_INLINE Ints get_bucket(const GrowthState& growth, Floats distance) {
  constexpr int kMantissaBits = 23, kShift = kMantissaBits - __builtin_ctz(kBucketsPerOctave);
  // The offset of 4 puts imperceptibly small distances into few buckets.
  const Ints buckets = ((Ints)(distance + 4) - (Ints)splat(4.f)) >> kShift;
  return min(max(buckets & -growth.bucket_width, splat(growth.min_bucket)), splat(kBuckets - 1));
}

// Inspects the neighbors of one vector of pixels.
template <int kSides>
SUPERPIX_INLINE void inspect_neighbors(const GrowthState& growth, int group_count, bool eir,
                                       int first, Frontier& frontier, Inspection& out) {
  const int32_t *pixels = frontier.pixels + first, *labels = frontier.labels + first;
  const int32_t steps[] = {
      -1, 1, -growth.pitch, growth.pitch, -growth.plane_pitch, growth.plane_pitch};
  const auto gather_sums = [&](int quad) {
    return transpose<Floats>([&](int lane) {
      return __builtin_convertvector(
          load<DoubleQuad>(get_sums(growth, group_count, labels[lane]) + 4 * quad), FloatQuad);
    });
  };
  const VectorQuad<Floats> position = gather_sums(0);
  VectorQuad<Floats> color = gather_sums(1);
  const Floats inverse_size = 1 / color.at[kSizeLane];
  const Floats dx = to_floats(load<Ints>(frontier.xs + first)) - position.at[0] * inverse_size;
  const Floats dy = to_floats(load<Ints>(frontier.ys + first)) - position.at[1] * inverse_size;
  const Floats dz = kSides > 4
                        ? to_floats(load<Ints>(frontier.zs + first)) - position.at[2] * inverse_size
                        : Floats{};
  const auto compute_spatial_term = [&](Floats x, Floats y, Floats z) {
    const Floats in_plane = x * x + y * y * growth.row_weight;
    return (kSides > 4 ? in_plane + z * z * growth.plane_weight : in_plane) * growth.spatial_weight;
  };
  Floats distance[] = {compute_spatial_term(dx - 1, dy, dz), compute_spatial_term(dx + 1, dy, dz),
                       compute_spatial_term(dx, dy - 1, dz), compute_spatial_term(dx, dy + 1, dz),
                       compute_spatial_term(dx, dy, dz - 1), compute_spatial_term(dx, dy, dz + 1)};
  Floats axis_differences[kSides / 2] = {};  // between opposite neighbors, per axis

  Ints words[kSides], states[kSides], closed[kSides];
  for (int side = 0; side < kSides; ++side) {
    const auto cell =
        gather_four<Ints>([&](int lane) { return growth.cells + steps[side] + pixels[lane]; });
    words[side] = cell.at[0], states[side] = cell.at[1];
    closed[side] = (words[side] & kFrozen) != 0;
  }
  for (int group = 0;;) {
    for (int k = 0; k < kFields; ++k) {
      const Floats mean = color.at[k] * inverse_size;
      Floats values[kSides];
      for (int side = 0; side < kSides; ++side) {
        values[side] = to_floats(extract_fields(words[side], k));
        distance[side] += (values[side] - mean) * (values[side] - mean) * growth.field_weights[k];
      }
      for (int axis = 0; eir && axis < kSides / 2; ++axis) {
        const Floats step = values[2 * axis] - values[2 * axis + 1];
        axis_differences[axis] += step * step * growth.field_weights[k];
      }
    }
    if (++group == group_count) break;
    color = gather_sums(1 + group);
    for (int side = 0; side < kSides; ++side) {
      words[side] = gather(growth.words + group * growth.group_stride + steps[side], pixels);
    }
  }

  for (int side = 0; growth.edge_map && side < kSides; ++side) {
    const Ints edge_map = extract_fields(gather(growth.edge_map + steps[side], pixels), 0);
    distance[side] += to_floats(edge_map) * growth.edge_weight;
  }

  const Floats limit = load<Floats>(frontier.keys + first) * growth.eir_threshold;
  for (int side = 0; side < kSides; ++side) {
    const Ints keys = (Ints)distance[side], better = keys < states[side];
    store_records(out.entries + side * kSize + first,
                  {{load<Ints>(pixels) + steps[side], keys, load<Ints>(labels),
                    get_bucket(growth, distance[side])}});
    frontier.improved[side] |= get_sign_bits(eir ? better & ~closed[side] : better) << first;
    if (!eir) continue;
    const Ints continues_label = states[side ^ 1] == ~load<Ints>(labels);
    frontier.frozen[side] |=
        get_sign_bits(~states[side] & continues_label & (axis_differences[side / 2] < limit))
        << first;
  }
}

// kGroupCount is the channel group count, or 0 if it is known only at run time.
template <int kSides, int kGroupCount, bool kEir>
SUPERPIX_FLATTEN void expand_specialized(const GrowthState& growth_ref, const QueueEntry* popped,
                                         int count, Inspection& out) {
  const GrowthState growth = growth_ref;  // a local copy, so that stores cannot alias it
  const int group_count = kGroupCount ? kGroupCount : growth.group_count;
  int32_t indices[Inspection::kSlotCount + 8];
  const int size = assign_labels<kSides>(growth, popped, count, indices);
  out.count = 0;
  if (size == 0) return;
  store(indices + size, splat(indices[0]));  // padding lanes repeat the first pixel
  Frontier frontier;
  for (int first = 0; first < size; first += kLanes)
    unpack_entries<kSides>(growth, popped, indices, first, frontier);
  for (int i = 0; i < size; ++i) add_to_cluster(growth, group_count, i, frontier);

  for (int side = 0; side < kSides; ++side) frontier.improved[side] = frontier.frozen[side] = 0;
  for (int first = 0; first < size; first += kLanes)
    inspect_neighbors<kSides>(growth, group_count, kEir, first, frontier, out);
  const auto list_slots = [&](const uint64_t (&sides)[kMaxSides], int32_t* slots) {
    int slot_count = 0;
    for (int side = 0; side < kSides; ++side)
      slot_count +=
          list_set_bits(sides[side] & make_low_mask(size), size, side * kSize, slots + slot_count);
    return slot_count;
  };
  out.count = list_slots(frontier.improved, out.improved);
  for (int i = 0, frozen = kEir ? list_slots(frontier.frozen, indices) : 0; i < frozen; ++i)
    growth.cells[out.entries[indices[i]].pixel].word |= kFrozen;
}

template <int kSides>
void expand_with_sides(const GrowthState& growth, const QueueEntry* popped, int count,
                       Inspection& out) {
  const bool eir = growth.eir_threshold > 0;
  if (growth.group_count == 1)
    return (eir ? expand_specialized<kSides, 1, true>
                : expand_specialized<kSides, 1, false>)(growth, popped, count, out);
  (eir ? expand_specialized<kSides, 0, true> : expand_specialized<kSides, 0, false>)(growth, popped,
                                                                                     count, out);
}

}  // namespace

void expand_frontier(const GrowthState& growth, const QueueEntry* popped, int count,
                     Inspection& out) {
  (growth.plane_pitch ? expand_with_sides<6> : expand_with_sides<4>)(growth, popped, count, out);
}

}  // namespace superpix::SUPERPIX_TARGET
