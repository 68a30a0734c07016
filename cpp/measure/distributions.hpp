// Quartiles and histograms of each channel in each region.
#pragma once

#include "support/views.hpp"

namespace superpix {

constexpr int kQuartiles = 3;

// Writes channel_count * kQuartiles values per label below `count`, interpolated as in NumPy.
void measure_quartiles(const ImageView& image, LabelView labels, int count, double* out);

// Writes channel_count * `bins` counts per label. Values outside the range go to the end bins.
void count_histograms(const ImageView& image, LabelView labels, int count, int bins,
                      const ValueRange* ranges, double* out);

}  // namespace superpix
