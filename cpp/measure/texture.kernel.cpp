// Per-pixel texture features. No-data pixels have negative levels, and a no-data neighbor is
// replaced by the center pixel.
#include "measure/texture.kernel.hpp"

#include "regions/runs.kernel.hpp"
#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

using FloatOctet = float __attribute__((vector_size(32)));
using PatternCounts = uint8_t __attribute__((vector_size(16)));

// See TextureCode.
struct OneHotPatterns {
  struct Bytes {
    uint8_t at[16];
  } rows[kPatterns] = {};
  constexpr OneHotPatterns() {
    for (int pattern = 0; pattern < kPatterns; ++pattern)
      rows[pattern].at[pattern % 4 * 4 + pattern / 4] = 1;
  }
};
constexpr OneHotPatterns kOneHotPatterns;

struct Gradient {
  Floats dx, dy;
  Floats length() const { return sqrt(dx * dx + dy * dy); }
};

SUPERPIX_INLINE Floats load_neighbor(const float* pixel, Offset step) {
  const Floats value = load<Floats>(pixel + step);
  return (Ints)value < 0 ? load<Floats>(pixel) : value;
}

SUPERPIX_INLINE Gradient compute_gradient(const float* pixel, Offset pitch) {
  const Floats half = load<Ints>(pixel) < 0 ? Floats{} : splat(0.5f);
  return {(load_neighbor(pixel, 1) - load_neighbor(pixel, -1)) * half,
          (load_neighbor(pixel, pitch) - load_neighbor(pixel, -pitch)) * half};
}

// Quantizes to sectors of 45 degrees, centered on the axes and diagonals.
SUPERPIX_INLINE Ints quantize_direction(Gradient g) {
  constexpr float kTangent = 0.41421356f;
  const Floats abs_dx = max(g.dx, -g.dx), abs_dy = max(g.dy, -g.dy);
  const Ints diagonal = g.dx * g.dy > 0 ? splat(1) : splat(3);
  return abs_dy <= abs_dx * kTangent ? splat(0) : abs_dx <= abs_dy * kTangent ? splat(2) : diagonal;
}

SUPERPIX_INLINE Ints compute_pattern(const float* pixel, Offset pitch) {
  const Offset ring[8] = {1, 1 - pitch, -pitch, -1 - pitch, -1, pitch - 1, pitch, pitch + 1};
  Ints is_brighter[8], ones = {}, changes = {};
  for (int i = 0; i < 8; ++i) is_brighter[i] = load_neighbor(pixel, ring[i]) >= load<Floats>(pixel);
  for (int i = 0; i < 8; ++i) {
    ones -= is_brighter[i];
    changes -= is_brighter[i] ^ is_brighter[(i + 1) % 8];
  }
  return changes <= 2 ? ones : splat(kPatterns - 1);
}

}  // namespace

SUPERPIX_FLATTEN void encode_texture(const TextureRow& view_ref, int y, float* scratch,
                                     TextureCode* out) {
  const TextureRow row = view_ref;  // a local copy, so that stores cannot alias it
  const Offset size = row.width + kVectorPadding;
  // `scratch` is a ring buffer of the gray gradients of three rows, each as dx and then dy.
  const auto get_gradient_row = [&](int step) { return scratch + (y + step + 3) % 3 * 2 * size; };
  const auto load_gradient = [&](const float* pixel) {
    return Gradient{load<Floats>(pixel), load<Floats>(pixel + size)};
  };
  for (int step = y ? 1 : -1; step <= 1; ++step) {
    const bool inside = step == 0 || (step == 1 && row.has_below);
    for (int x = 0; x < row.width; x += kLanes) {
      const Gradient g =
          inside ? compute_gradient(row.levels.channels[0] + step * row.pitch + x, row.pitch)
                 : Gradient{};
      store(get_gradient_row(step) + x, g.dx), store(get_gradient_row(step) + size + x, g.dy);
    }
  }
  // Sum the structure tensor over three rows here, and over three columns below.
  const float* gradient_rows[] = {get_gradient_row(-1), get_gradient_row(0), get_gradient_row(1)};
  float *xx = scratch + 6 * size + 1, *yy = xx + size, *xy = yy + size;
  for (int x = 0; x < row.width; x += kLanes) {
    Floats sums[3] = {};
    for (const float* line : gradient_rows) {
      const Gradient g = load_gradient(line + x);
      sums[0] += g.dx * g.dx, sums[1] += g.dy * g.dy, sums[2] += g.dx * g.dy;
    }
    store(xx + x, sums[0]), store(yy + x, sums[1]), store(xy + x, sums[2]);
  }
  xx[-1] = yy[-1] = xy[-1] = xx[row.width] = yy[row.width] = xy[row.width] = 0;

  for (int x = 0; x < row.width; x += kLanes) {
    const auto sum_columns = [&](const float* sums) {
      return load<Floats>(sums + x - 1) + load<Floats>(sums + x) + load<Floats>(sums + x + 1);
    };
    const Floats energy =
        sum_columns(xx) + sum_columns(yy) + 1;  // the 1 suppresses noise in flat areas
    const Floats inverse_energy = 1 / energy,
                 axial = (sum_columns(xx) - sum_columns(yy)) * inverse_energy,
                 diagonal = 2 * sum_columns(xy) * inverse_energy;
    const Gradient gray = load_gradient(gradient_rows[1] + x);
    const Floats magnitude = gray.length(), coherence = sqrt(axial * axial + diagonal * diagonal);
    const Floats alignment = axial * axial - diagonal * diagonal;
    const Floats red_green = compute_gradient(row.levels.channels[1] + x, row.pitch).length();
    const Floats yellow_blue = compute_gradient(row.levels.channels[2] + x, row.pitch).length();
    const Ints directions = quantize_direction(gray);
    const auto select_direction = [&](int index) {
      return (directions == index) & (Ints)magnitude;
    };
    store_records(out[x].averaged,
                  {{(Ints)coherence, (Ints)alignment, (Ints)red_green, (Ints)yellow_blue}},
                  sizeof *out);
    store_records(
        out[x].directions,
        {{select_direction(0), select_direction(1), select_direction(2), select_direction(3)}},
        sizeof *out);
    float magnitudes[kLanes];
    store(magnitudes, magnitude);
    for (int lane = 0; lane < kLanes; ++lane) {
      const double value = magnitudes[lane];
      store(&out[x + lane].magnitude, DoublePair{value, value * value});
    }
  }
  for (int x = 0; x < row.width; x += kLanes) {
    int32_t patterns[kLanes];
    store(patterns, compute_pattern(row.levels.channels[0] + x, row.pitch));
    for (int lane = 0; lane < kLanes; ++lane)
      store(out[x + lane].patterns, kOneHotPatterns.rows[patterns[lane]]);
  }
}

SUPERPIX_FLATTEN void compare_pairs(const TextureRow& row, const int32_t* labels,
                                    const int32_t* above, FloatQuad* out) {
  for (int x = 0; x < row.width; x += kLanes) {
    const int count = row.width - x;
    const Ints center_labels = load_first(labels + x, count);
    Ints left_labels = x ? load_first(labels + x - 1, count) : splat(-1);
    for (int lane = 1; x == 0 && lane < kLanes; ++lane) left_labels[lane] = center_labels[lane - 1];
    const float* gray = row.levels.channels[0] + x;
    Floats pairs = {}, contrast = {}, homogeneity = {};
    const auto add_pairs = [&](Ints neighbor_labels, Offset step) {
      const Floats inside = neighbor_labels == center_labels ? splat(1.f) : Floats{};
      const Floats offset = (load<Floats>(gray) - load<Floats>(gray + step)) * inside;
      pairs += inside;
      contrast += offset * offset;
      homogeneity += inside / (1 + offset * offset);
    };
    add_pairs(left_labels, -1);
    if (above) add_pairs(load_first(above + x, count), -row.pitch);
    store_records(out + x, {{(Ints)pairs, (Ints)contrast, (Ints)homogeneity}});
  }
}

SUPERPIX_FLATTEN void sum_texture(const int32_t* labels, int width, const TextureCode* const* codes,
                                  const FloatQuad* pairs, int32_t* starts, TextureSums* sums) {
  constexpr int kMaxBatchSize = 64;  // limits the byte counters and the float rounding error
  const auto add_floats = [](double* destination, FloatQuad values) {
    store(destination, load<DoubleQuad>(destination) + widen_to_doubles(values));
  };
  for (int run = 0, runs = find_run_starts(labels, width, starts); run < runs; ++run) {
    if (labels[starts[run]] < 0) continue;
    TextureSums& region = sums[labels[starts[run]]];
    for (int x = starts[run], end = starts[run + 1]; x < end;) {
      FloatOctet floats[kTextureScales] = {};
      DoublePair magnitudes[kTextureScales] = {};
      PatternCounts patterns[kTextureScales] = {};
      FloatQuad pair_sums = {};
      for (const int stop = min(end, x + kMaxBatchSize); x < stop; ++x) {
        for (int scale = 0; scale < kTextureScales; ++scale) {
          const TextureCode& code = codes[scale][x >> scale];
          floats[scale] += load<FloatOctet>(code.averaged);
          magnitudes[scale] += load<DoublePair>(&code.magnitude);
          patterns[scale] += load<PatternCounts>(code.patterns);
        }
        pair_sums += pairs[x];
      }
      add_floats(&region.pairs, pair_sums);
#pragma GCC unroll 4
      for (int scale = 0; scale < kTextureScales; ++scale) {
        TextureSums::Scale& scale_sums = region.scales[scale];
        add_floats(scale_sums.averaged,
                   __builtin_shufflevector(floats[scale], floats[scale], 0, 1, 2, 3));
        add_floats(scale_sums.directions,
                   __builtin_shufflevector(floats[scale], floats[scale], 4, 5, 6, 7));
        store(&scale_sums.magnitude, load<DoublePair>(&scale_sums.magnitude) + magnitudes[scale]);
        for (int k = 0; k < 4; ++k)
          store(scale_sums.patterns + 4 * k, load<IntQuad>(scale_sums.patterns + 4 * k) +
                                                 ((IntQuad)patterns[scale] >> 8 * k & 255));
      }
    }
  }
}

}  // namespace superpix::SUPERPIX_TARGET
