// Per-pixel texture features and their per-region sums.
#pragma once

#include "measure/texture_levels.kernel.hpp"

namespace superpix {

constexpr int kTextureScales = 4;
constexpr int kDirections = 4;  // gradient orientation bins
constexpr int kPatterns = 10;   // rotation-invariant uniform local binary patterns of 8 neighbors

// One row of the three padded channels.
struct TextureRow {
  LevelRows levels;
  Offset pitch;
  int width;
  bool has_below;
};

struct TextureCode {
  float averaged[4];              // coherence, alignment, and the two color gradients
  float directions[kDirections];  // the gradient magnitude in its bin, and 0 in the others
  double magnitude, squared_magnitude;
  uint8_t patterns[16];  // one-hot; pattern 4 k + i is byte k of word i
};

// The sums of a region's texture codes.
struct TextureSums {
  struct Scale {
    double averaged[4], directions[kDirections], magnitude, squared_magnitude;
    int32_t patterns[16];
  } scales[kTextureScales];
  double pairs, contrast, homogeneity, padding;  // see compare_pairs
};

// `out` must hold width + kVectorPadding codes, and `scratch` nine times as many floats. Rows must
// be encoded in order, because `scratch` keeps state between them.
SUPERPIX_KERNEL(encode_texture,
                void(const TextureRow& row, int y, float* scratch, TextureCode* out));

// For each pixel, writes the count, squared difference and homogeneity of its pairs with the left
// and upper neighbors that have the same label. `above` is null in the first row.
SUPERPIX_KERNEL(compare_pairs, void(const TextureRow& row, const int32_t* labels,
                                    const int32_t* above, FloatQuad* out));

// Adds one row of labels. Each pixel adds the code of the coarse pixel that contains it, so even
// the smallest region has values. `starts` must hold `width` + kVectorPadding values.
SUPERPIX_KERNEL(sum_texture, void(const int32_t* labels, int width, const TextureCode* const* codes,
                                  const FloatQuad* pairs, int32_t* starts, TextureSums* sums));

}  // namespace superpix
