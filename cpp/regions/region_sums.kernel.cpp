#include "regions/region_sums.kernel.hpp"

#include "regions/runs.kernel.hpp"
#include "simd/vectors.hpp"
#include "support/interrupts.hpp"

namespace superpix::SUPERPIX_TARGET {

namespace {

// Prefix sums along the row make each run one subtraction, which avoids a variable-length loop.
template <bool kSquares, bool kVolume>
void sum_row(const ColorView& colors, int row, const int32_t* labels, double* sums) {
  constexpr int kSpan = 512;  // the sum of this many squared fields fits 32 bits
  int32_t starts[kSpan + kVectorPadding];
  IntQuad prefix_sums[kSpan + 1][1 + kSquares];
  const Offset stride = kPositionSums + kColorSums * colors.group_count;
  const int z = kVolume ? row / colors.height : 0, y = row - z * colors.height;
  for (int column = 0; column < colors.width; column += kSpan) {
    const int count = min(kSpan, colors.width - column);
    const int runs = find_run_starts(labels + column, count, starts);
    for (int group = 0; group < colors.group_count; ++group) {
      const int32_t* words =
          colors.words + group * colors.group_stride + colors.get_row_offset(row) + column;
      IntQuad sum = prefix_sums[0][0] = IntQuad{}, squares = prefix_sums[0][kSquares] = IntQuad{};
#pragma GCC unroll 4
      for (int x = 0; x < count; ++x) {
        const IntQuad values = unpack_fields_with_count(words[x]);
        prefix_sums[x + 1][0] = sum += values;
        if (kSquares) prefix_sums[x + 1][kSquares] = squares += values * values;
      }
      for (int run = 0; run < runs; ++run) {
        const int begin = starts[run], end = starts[run + 1], label = labels[column + begin];
        if (label < 0) continue;
        auto* position = reinterpret_cast<PositionSums*>(sums + label * stride);
        ColorSums& color_sums = reinterpret_cast<ColorSums*>(position + 1)[group];
        accumulate(color_sums.fields, prefix_sums[end][0] - prefix_sums[begin][0]);
        if (kSquares)
          accumulate(color_sums.squares, prefix_sums[end][kSquares] - prefix_sums[begin][kSquares]);
        if (group > 0) continue;
        const DoublePair doubled_center = {double(2 * column + begin + end - 1), 2.0 * y};
        store(position, load<DoublePair>(position) + doubled_center * (0.5 * (end - begin)));
        if (kVolume) position->z += double(z) * (end - begin);
      }
    }
  }
}

}  // namespace

void sum_colors(const ColorView& colors, int row, const int32_t* labels, bool squares,
                double* sums) {
  if (colors.is_volume())
    return (squares ? sum_row<true, true> : sum_row<false, true>)(colors, row, labels, sums);
  (squares ? sum_row<true, false> : sum_row<false, false>)(colors, row, labels, sums);
}

void compute_region_moments(const double* all_sums, int count, int group_count,
                            RegionMoments* moments) {
  const Offset stride = kPositionSums + kColorSums * group_count;
  for_each_index(count, [&](int region) {
    const double* sums = all_sums + region * stride;
    RegionMoments* out = moments + Offset{region} * group_count;
    const auto* color_sums = reinterpret_cast<const ColorSums*>(sums + kPositionSums);
    if (color_sums->size == 0) return;
    const double weight = 1 / color_sums->size;
    const FloatQuad position = __builtin_convertvector(load<DoubleQuad>(sums) * weight, FloatQuad);
    for (int group = 0; group < group_count; ++group) {
      const DoubleQuad mean = load<DoubleQuad>(color_sums[group].fields) * weight;
      const DoubleQuad variance =
          load<DoubleQuad>(color_sums[group].squares) * weight - mean * mean;
      const FloatQuad means = __builtin_convertvector(mean, FloatQuad),
                      variances = max(__builtin_convertvector(variance, FloatQuad), FloatQuad{});
      store(out[group].mean, __builtin_shufflevector(means, position, 0, 1, 2, 4));
      store(out[group].variance, __builtin_shufflevector(variances, position, 0, 1, 2, 5));
    }
  });
}

// Works in place, because a region's new index never exceeds its old one.
void combine_regions(double* sums, int count, int group_count, const int32_t* label_map) {
  const Offset stride = kPositionSums + kColorSums * group_count;
  int output_count = 0;
  for_each_index(count, [&](int region) {
    const int32_t is_first = label_map[region] == output_count;
    const double keep_factor = 1 - is_first;  // clears a new slot; a branch would be slower
    output_count += is_first;
    double *destination = sums + label_map[region] * stride, *source = sums + region * stride;
    for (Offset i = 0; i < stride; i += 4)
      store(destination + i,
            load<DoubleQuad>(destination + i) * keep_factor + load<DoubleQuad>(source + i));
  });
}

}  // namespace superpix::SUPERPIX_TARGET
