// A sample of an image's values, from which its normalization is fitted.
#pragma once

#include <vector>

#include "support/views.hpp"

namespace superpix {

// Each member holds pixels with interleaved channels.
struct ValueSample {
  std::vector<double> values;     // evenly spaced valid pixels
  std::vector<double> neighbors;  // a neighbor of each, for the noise estimate
  std::vector<double> extremes;   // the minima and maxima of each row block
};

// Samples about `count` pixels. The extremes cover all pixels, so no small object is missed.
ValueSample sample_values(const ImageView& image, int count, int threads);

}  // namespace superpix
