#include "color/pyramid.kernel.hpp"

#include "simd/pairs.hpp"

namespace superpix::SUPERPIX_TARGET {

namespace {

// Along an axis that is not downsampled, each pixel is counted twice.
template <int kColumnShift>
void downsample_row(const int32_t* __restrict upper, const int32_t* __restrict lower, Offset width,
                    int32_t* __restrict out) {
  // Masking the outer and middle fields separately leaves enough bits for a sum of four.
  constexpr uint32_t kOuter = kFieldMax | kFieldMax << 2 * kFieldBits,
                     kMiddle = kFieldMax << kFieldBits;
  constexpr uint32_t kOnes = 1 | 1 << kFieldBits | 1 << 2 * kFieldBits;
  for (Offset x = 0; x < width; ++x) {
    const Offset left = x << kColumnShift, right = left + kColumnShift;
    const int32_t sources[4] = {upper[left], upper[right], lower[left], lower[right]};
    // A valid pixel replaces the no-data pixels, including the border.
    const int32_t valid = max(max(sources[0], sources[1]), max(sources[2], sources[3]));
    uint32_t outer = 2 * (kOnes & kOuter), middle = 2 * (kOnes & kMiddle);
    for (const int32_t word : sources) {
      const uint32_t value = word < 0 ? valid : word;
      outer += value & kOuter;
      middle += value & kMiddle;
    }
    out[x] = valid < 0 ? kNoData : int32_t((outer >> 2 & kOuter) | (middle >> 2 & kMiddle));
  }
}

template <int kSides>
SUPERPIX_FLATTEN void sharpen(const ColorView& colors, float amount, const ColorView& sharp,
                              int begin, int end) {
  const Offset steps[] = {
      -1, 1, -colors.pitch, colors.pitch, -colors.plane_pitch, colors.plane_pitch};
  for (int group = 0; group < colors.group_count; ++group) {
    for (int y = begin; y < end; ++y) {
      const Offset row = group * colors.group_stride + colors.get_row_offset(y);
      for (int x = 0; x < colors.width; x += kLanes) {
        const Offset index = row + x;
        const Ints center = load<Ints>(colors.words + index);
        Ints neighbors[kSides], words = {};
        for (int side = 0; side < kSides; ++side) {
          const Ints word = load<Ints>(colors.words + index + steps[side]);
          neighbors[side] = word < 0 ? center : word;
        }
        for (int k = 0; k < kFields; ++k) {
          const Ints value = extract_fields(center, k);
          Ints excess = kSides * value, min_value = value, max_value = value;
          for (const Ints word : neighbors) {
            excess -= extract_fields(word, k);
            min_value = min(min_value, extract_fields(word, k));
            max_value = max(max_value, extract_fields(word, k));
          }
          const Ints moved = value + truncate(to_floats(excess) * (amount / kSides));
          words |= min(max(moved, min_value), max_value) << k * kFieldBits;
        }
        store_first(sharp.words + index, center < 0 ? center : words, colors.width - x);
      }
    }
  }
}

}  // namespace

void downsample_rows(const ColorView& fine, DownsampleCounts step, const ColorView& coarse,
                     int begin, int end) {
  const auto downsample_plane_row = [&](const int32_t* upper, int width, int32_t* out) {
    (step.columns ? downsample_row<1> : downsample_row<0>)(upper, upper + step.rows * fine.pitch,
                                                           width, out);
  };
  for (int group = 0; group < fine.group_count; ++group) {
    for (int y = begin; y < end; ++y) {
      const int32_t* row = fine.words + group * fine.group_stride +
                           fine.get_row_offset(step.get_first_fine_row(fine, y));
      int32_t* out = coarse.words + group * coarse.group_stride + coarse.get_row_offset(y);
      if (!step.planes) downsample_plane_row(row, coarse.width, out);
      constexpr int kSpan = 256;
      for (int x = 0; step.planes && x < coarse.width; x += kSpan) {
        int32_t planes[2][kSpan];
        const int count = min(kSpan, coarse.width - x);
        for (int z = 0; z < 2; ++z)
          downsample_plane_row(row + z * fine.plane_pitch + (x << step.columns), count, planes[z]);
        downsample_row<0>(planes[0], planes[1], count, out + x);
      }
    }
  }
}

void sharpen_rows(const ColorView& colors, float amount, const ColorView& sharp, int begin,
                  int end) {
  (colors.is_volume() ? sharpen<6> : sharpen<4>)(colors, amount, sharp, begin, end);
}

SUPERPIX_FLATTEN void blend_rows(const int32_t* middle, Blend blend, int width, int32_t* out) {
  // A field times kBlendWeightSum fits in 16 bits.
  const auto get_outer_fields = [](Ints words) {
    return (UnsignedShorts)pack_pairs(extract_fields(words, 0), extract_fields(words, 2));
  };
  const auto get_middle_field = [](Ints words) { return (UnsignedShorts)extract_fields(words, 1); };
  for (int x = 0; x < width; x += kLanes) {
    const Ints center = load<Ints>(middle + x);
    UnsignedShorts outer_sums = {}, middle_sums = {};
    uint16_t remaining_weight = kBlendWeightSum;
    for (int i = blend.first; i <= blend.last; ++i) {
      const Ints word = load<Ints>(middle + x + i * blend.step),
                 valid_word = word < 0 ? center : word;
      const uint16_t weight = blend.weights[i < 0 ? -i : i];
      outer_sums += get_outer_fields(valid_word) * weight,
          middle_sums += get_middle_field(valid_word) * weight, remaining_weight -= weight;
    }
    const auto compute_mean = [&](UnsignedShorts sum, UnsignedShorts fields) {
      return (Ints)((sum + fields * remaining_weight + kBlendWeightSum / 2) / kBlendWeightSum);
    };
    const Ints outer_means = compute_mean(outer_sums, get_outer_fields(center));
    const Ints words = (outer_means & kFieldMax) |
                       compute_mean(middle_sums, get_middle_field(center)) << kFieldBits |
                       outer_means >> 16 << 2 * kFieldBits;
    store_first(out + x, center < 0 ? center : words, width - x);
  }
}

SUPERPIX_FLATTEN void measure_detail(const ColorView& colors, int row, DownsampleCounts step,
                                     int count, float* __restrict out) {
  const auto get_squared_difference = [](int32_t first, int32_t second) {
    int32_t sum = 0;
    for (int shift = 0; shift < kFields * kFieldBits; shift += kFieldBits) {
      const int32_t offset = (first >> shift & kFieldMax) - (second >> shift & kFieldMax);
      sum += offset * offset;
    }
    return sum & ~((first | second) >> 31);  // 0 if either pixel is no-data
  };
  for (int i = 0; i < count; ++i) out[i] = 0;
  for (int group = 0; group < colors.group_count; ++group) {
    const int32_t *upper = colors.words + group * colors.group_stride + colors.get_row_offset(row),
                  *lower = upper + colors.pitch;
    const auto add_diagonals = [&](Offset stride) {
      for (Offset i = 0; i < count; ++i)
        out[i] += get_squared_difference(upper[stride * i], lower[stride * i + 1]) +
                  get_squared_difference(upper[stride * i + 1], lower[stride * i]);
    };
    step.columns ? add_diagonals(2) : add_diagonals(1);  // a constant stride allows vectorization
  }
  for (int i = 0; i < count; ++i) out[i] = __builtin_sqrtf(out[i]);
}

void upsample_map_row(const ColorView& coarse, DownsampleCounts step, int y, int width,
                      int32_t* __restrict out) {
  const int32_t *near_row = coarse.words + (y >> step.rows) * coarse.pitch,
                *far_row = near_row + (y % 2 * 2 - 1) * step.rows * coarse.pitch;
  const auto interpolate_pixel = [&](Offset x, int side) {
    const int32_t center = near_row[x] & kFieldMax;
    const auto replace_invalid = [center](int32_t word) { return word < 0 ? center : word; };
    return (9 * center + 3 * (replace_invalid(near_row[x + side]) + replace_invalid(far_row[x])) +
            replace_invalid(far_row[x + side]) + 8) >>
           4;
  };
  if (!step.columns) {
    for (Offset x = 0; x < width; ++x) out[x] = interpolate_pixel(x, 0);
    return;
  }
  for (Offset x = 0; x < width / 2; ++x)
    out[2 * x] = interpolate_pixel(x, -1), out[2 * x + 1] = interpolate_pixel(x, 1);
  if (width % 2) out[width - 1] = interpolate_pixel(width / 2, -1);
}

void upsample_label_row(const int32_t* __restrict coarse, DownsampleCounts step,
                        const int32_t* __restrict words, int width, int32_t* __restrict out) {
  if (!step.columns) {
    for (Offset x = 0; x < width; ++x) out[x] = coarse[x] | words[x] >> 31;
    return;
  }
  for (Offset x = 0; x < width / 2; ++x) {
    out[2 * x] = coarse[x] | words[2 * x] >> 31;
    out[2 * x + 1] = coarse[x] | words[2 * x + 1] >> 31;
  }
  out[width - 1] = coarse[(width - 1) / 2] | words[width - 1] >> 31;
}

}  // namespace superpix::SUPERPIX_TARGET
