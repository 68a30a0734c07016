// Noise estimation and blurring of volumes.
#pragma once

#include "color/colors.hpp"

namespace superpix {

// Color variation along short sampled lines. Constant lines are ignored.
struct NoiseStatistics {
  float contrast;  // the standard deviation among distant voxels, in color units
  // The median second difference between neighbors, divided by `contrast`. It is near 0 for smooth
  // or piecewise constant data, and about 1.6 for pure noise.
  float roughness;
};
NoiseStatistics measure_noise(const Colors& colors);

// Approximates a Gaussian blur. `sigma` is in units of the smallest voxel spacing.
Colors blur_colors(const Colors& colors, float sigma, int threads);

}  // namespace superpix
