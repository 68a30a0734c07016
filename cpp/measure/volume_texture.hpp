// Texture of a volume's regions: first and second derivatives at each pyramid level.
#pragma once

#include "color/colors.hpp"
#include "measure/volume_texture.kernel.hpp"

namespace superpix {

// `channel` must have one channel. Writes the sums of kVolumeScales codes per label below `count`.
// Each voxel adds the code of the coarse voxel that contains it, so even the smallest region has
// values.
void sum_volume_texture(const Colors& channel, const int32_t* labels, int count, double* out);

}  // namespace superpix
