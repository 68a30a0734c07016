#include "regions/diffusion.kernel.hpp"

#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

template <int kQuads>
SUPERPIX_INLINE void add_columns(const Neighbor* first, const Neighbor* last, double self_factor,
                                 const double* base, const double* values, Offset width,
                                 double* out) {
  DoubleQuad sums[kQuads];
  // Skip a zero factor, because 0 * infinity is NaN.
  for (int i = 0; i < kQuads; ++i)
    sums[i] = self_factor ? load<DoubleQuad>(base + 4 * i) * self_factor : DoubleQuad{};
  for (; first < last; ++first) {
    for (int i = 0; i < kQuads; ++i)
      sums[i] += load<DoubleQuad>(values + first->region * width + 4 * i) * first->weight;
  }
  for (int i = 0; i < kQuads; ++i) store(out + 4 * i, sums[i]);
}

}  // namespace

void add_neighbors(const NeighborLists& lists, const double* self_factors, const double* base,
                   const double* values, Offset width, double* out) {
  for (int region = 0; region < lists.count; ++region, base += width, out += width) {
    const Neighbor *first = lists.neighbors + lists.offsets[region],
                   *last = lists.neighbors + lists.offsets[region + 1];
    Offset column = 0;
    for (; column + 24 <= width; column += 24)
      add_columns<6>(first, last, self_factors[region], base + column, values + column, width,
                     out + column);
    for (; column + 8 <= width; column += 8)
      add_columns<2>(first, last, self_factors[region], base + column, values + column, width,
                     out + column);
    if (column < width)
      add_columns<1>(first, last, self_factors[region], base + column, values + column, width,
                     out + column);
  }
}

}  // namespace superpix::SUPERPIX_TARGET
