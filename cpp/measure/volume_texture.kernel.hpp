// Per-voxel texture features and their per-region sums.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

constexpr int kVolumeScales = 4;

// Derivatives in field steps per smallest voxel spacing of the level.
struct VoxelCode {
  float gradient;   // the magnitude
  float laplacian;  // positive where the voxel is darker than its neighbors
  float tensor[6];  // the gradient's products: xx, yy, zz, xy, xz and yz
};
constexpr int kVoxelCodes = sizeof(VoxelCode) / sizeof(float);

// The factor of a finite difference along each axis.
struct AxisWeights {
  float x, y, z;
};

// `out` must hold width + kVectorPadding codes. A no-data neighbor is replaced by the center voxel.
SUPERPIX_KERNEL(encode_voxels,
                void(const ColorView& channel, int row, AxisWeights weights, VoxelCode* out));

// For each scale, the row of codes that covers one row of labels, and its column shift.
struct EncodedRows {
  const VoxelCode* codes[kVolumeScales];
  int downsample_counts[kVolumeScales];
};

// `starts` must hold `width` + kVectorPadding values.
SUPERPIX_KERNEL(sum_voxel_codes, void(const int32_t* labels, int width, const EncodedRows& rows,
                                      int32_t* starts, double* sums));

}  // namespace superpix
