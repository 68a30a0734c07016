#include "color/denoise.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/fast_math.hpp"
#include "support/parallel.hpp"

namespace superpix {
namespace {

// One voxel of a weighted sum of colors.
struct Term {
  Offset offset;
  int factor;
};
float compute_squared_norm(const Colors& colors, const int32_t* center,
                           std::initializer_list<Term> terms) {
  float squares = 0;
  for (int group = 0; group < colors.group_count; ++group, center += colors.group_stride) {
    for (int k = 0; k < kFields; ++k) {
      int sum = 0;
      for (const auto [offset, factor] : terms) sum += factor * extract_field(center[offset], k);
      squares += sum * sum;
    }
  }
  return squares;
}

// Returns the weights at offsets 0, 1, ... of a Gaussian truncated at 3 sigma. It uses a
// polynomial, because std::exp may round differently on other platforms.
std::vector<int> make_gaussian_kernel(float sigma) {
  std::vector<float> densities;
  float total = -1;
  for (int offset = 0; offset == 0 || offset < 3 * sigma; ++offset) {
    const float base = offset ? 1 - offset * offset / (9 * sigma * sigma) : 1;
    total += 2 * densities.emplace_back(base * base * base);
  }
  std::vector<int> weights = {kBlendWeightSum};
  for (size_t offset = 1; offset < densities.size(); ++offset) {
    const int weight = densities[offset] / total * kBlendWeightSum + 0.5f;
    if (weight > 0) weights[0] -= 2 * weights.emplace_back(weight);
  }
  return weights;
}

// Filters along one axis, which has `before` elements before `middle` and `after` after it.
void blend_axis(const int32_t* middle, Offset step, int before, int after,
                const std::vector<int>& weights, int width, int32_t* out) {
  const int radius = weights.size() - 1;
  kernel::blend_rows(middle,
                     Blend{.step = step,
                           .first = -std::min(before, radius),
                           .last = std::min(after, radius),
                           .weights = weights.data()},
                     width, out);
}

}  // namespace

NoiseStatistics measure_noise(const Colors& colors) {
  constexpr int kSamples = 4096, kSpan = 8;
  // Use the finest axis that is long enough. Ties go to x, which is contiguous in memory.
  const struct Axis {
    float spacing;
    int length;
    Offset step;
  } axes[] = {{1, colors.width, 1},
              {colors.aspect, colors.height, colors.pitch},
              {colors.thickness, colors.depth, colors.plane_pitch}};
  const Offset step = std::ranges::min(axes, {}, [](Axis axis) {
                        return axis.length > kSpan ? axis.spacing : INFINITY;
                      }).step;
  std::vector<float> second_differences;
  double squared_difference_sum = 0;
  const int attempt_count =
      std::min<int64_t>(kSamples * colors.pixels() / std::max<int64_t>(colors.valid_pixels, 1),
                        colors.pixels() / kSpan);
  for_each_index(attempt_count, [&](int i) {
    const int64_t index = sample_golden_ratio(i, colors.pixels());
    const int32_t* center = colors.row(index / colors.width) + index % colors.width;
    int valid_count = 0;
    float change = 0;
    for (; valid_count <= kSpan && center[valid_count * step] >= 0; ++valid_count)
      change += compute_squared_norm(colors, center, {{0, 1}, {valid_count * step, -1}});
    if (valid_count <= kSpan || change == 0)
      return;  // a constant area would bias the noise estimate
    second_differences.push_back(
        compute_squared_norm(colors, center + kSpan / 2 * step, {{-step, 1}, {0, -2}, {step, 1}}));
    squared_difference_sum += compute_squared_norm(colors, center, {{0, 1}, {kSpan * step, -1}});
  });
  if (squared_difference_sum == 0) return {0, 0};
  const auto median = second_differences.begin() + second_differences.size() / 2;
  std::nth_element(second_differences.begin(), median, second_differences.end());
  const float contrast = std::sqrt(squared_difference_sum / 2 / second_differences.size());
  return {contrast * colors.unit, std::sqrt(*median) / contrast};
}

Colors blur_colors(const Colors& colors, float sigma, int threads) {
  const float finest_spacing = colors.min_spacing();
  const auto x_weights = make_gaussian_kernel(sigma * finest_spacing),
             y_weights = make_gaussian_kernel(sigma * finest_spacing / colors.aspect),
             z_weights = make_gaussian_kernel(sigma * finest_spacing / colors.thickness);
  const int height = colors.height, width = colors.width, margin = x_weights.size();
  return colors.generate_like(threads, [&](const Colors& out, int begin, int end) {
    const Offset pitch = width + kVectorPadding;
    const Buffer<int32_t> plane(height * pitch);
    std::vector<int32_t> line(2 * margin + pitch, kNoData);
    for (int z = begin / height; z * height < end; ++z) {
      const int top = std::max(begin - z * height, 0), bottom = std::min(end - z * height, height),
                radius = y_weights.size() - 1;
      for (int group = 0; group < colors.group_count; ++group) {
        check_interrupt();
        for (int y = std::max(top - radius, 0); y < std::min(bottom + radius, height); ++y) {
          blend_axis(colors.row(z * height + y, group), colors.plane_pitch, z, colors.depth - 1 - z,
                     z_weights, width, &plane[y * pitch]);
        }
        for (int y = top; y < bottom; ++y) {
          blend_axis(&plane[y * pitch], pitch, y, height - 1 - y, y_weights, width, &line[margin]);
          blend_axis(&line[margin], 1, margin, margin, x_weights, width,
                     out.row(z * height + y, group));
        }
      }
    }
  });
}

}  // namespace superpix
