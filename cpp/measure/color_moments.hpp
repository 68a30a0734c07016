// The mean and variance of each region in the working colors.
#pragma once

#include "color/colors.hpp"

namespace superpix {

constexpr int kGeometryColumnCount = 3;

// For each label below `count`, writes the area, the centroid's row and column, and the mean and
// variance of each field in color units. A label without pixels gets zeros.
void measure_color_moments(const Colors& colors, const int32_t* labels, int count, double* out);

}  // namespace superpix
