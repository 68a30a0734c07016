// Texture measures of every region. docs/columns.md defines the columns.
#pragma once

#include <string>
#include <vector>

#include "measure/texture.kernel.hpp"

namespace superpix {

// The gradient's mean and standard deviation, TextureCode::averaged, directions and patterns.
constexpr int kMeasuresPerScale = 2 + 4 + kDirections + kPatterns;
// The scales are followed by the co-occurrence contrast, homogeneity and pair count.
constexpr int kTextureMeasures = kTextureScales * kMeasuresPerScale + 3;

// Returns the names of the measures in column order.
std::vector<std::string> list_texture_measures();

// Writes one row per label below `count`, measured on the image resized to `height` x `width`.
// `ranges` maps each channel to the gray levels 0 to 255. For a tile, `context_labels` also has the
// labels of the halo, so that co-occurrence pairs can extend into it. Otherwise it is null.
void measure_texture(const ImageView& image, LabelView labels, int count, const ValueRange* ranges,
                     int height, int width, const int32_t* context_labels, double* out);

}  // namespace superpix
