#include "segment/kmeans/gradient.kernel.hpp"

#include "simd/pairs.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

// The two 1-D factors of the separable Sobel kernel. They are unsigned because the discarded half
// of a pair may overflow.
template <class GetValue>
SUPERPIX_INLINE UnsignedShorts apply_smoothing(GetValue get_value) {
  return get_value(-2) + get_value(2) + (get_value(-1) + get_value(1)) * 4 + get_value(0) * 6;
}

template <class GetValue>
SUPERPIX_INLINE UnsignedShorts apply_derivative(GetValue get_value) {
  return get_value(2) - get_value(-2) + (get_value(1) - get_value(-1)) * 2;
}

}  // namespace

// Each lane holds a pair: first the smoothed and differentiated column, and then dx and dy.
SUPERPIX_FLATTEN void compute_max_gradient(const ColorView& colors, int row, int32_t* scratch,
                                           int16_t* dx, int16_t* dy) {
  const Offset width = colors.width, size = width + kVectorPadding;
  int32_t *max_gradients = scratch, *columns = scratch + size + 2;
  __builtin_memset(max_gradients, 0, size * sizeof *max_gradients);
  for (int group = 0; group < colors.group_count; ++group) {
    const int32_t* rows[5];
    for (int i = 0; i < 5; ++i)
      rows[i] = colors.words + group * colors.group_stride +
                min(max(row + i - 2, 0), colors.height - 1) * colors.pitch;
    for (Offset x = 0; x < width; x += kLanes) {
      for (int k = 0; k < kFields; ++k) {
        const auto get_value = [&](int step) {
          return (UnsignedShorts)(extract_fields(load<Ints>(rows[step + 2] + x), k) >> 1);
        };
        store(columns + k * size + x,
              pack_pairs((Ints)apply_smoothing(get_value), (Ints)apply_derivative(get_value)));
      }
    }
    for (int32_t* line = columns; line < columns + kFields * size; line += size) {
      line[-2] = line[-1] = line[0];
      line[width + 1] = line[width] = line[width - 1];
      for (Offset x = 0; x < width; x += kLanes) {
        const auto get_value = [&](int step) { return load<UnsignedShorts>(line + x + step); };
        const Ints result = ((Ints)apply_derivative(get_value) & 0xffff) |
                            ((Ints)apply_smoothing(get_value) & ~0xffff),
                   current = load<Ints>(max_gradients + x);
        store(max_gradients + x,
              multiply_pairs(result, result) > multiply_pairs(current, current) ? result : current);
      }
    }
  }
  for (Offset x = 0; x < width; ++x) dx[x] = max_gradients[x], dy[x] = max_gradients[x] >> 16;
}

}  // namespace superpix::SUPERPIX_TARGET
