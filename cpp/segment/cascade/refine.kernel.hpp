// Boundary refinement of one row block.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// A region's Gaussian in one channel group, and its centroid. It has 16 bytes, so one load fetches
// it as four pairs. The outer fields are the first and the third.
struct RegionModel {
  int16_t outer_means[2];   // in field steps times kMeanScale
  int16_t outer_scales[2];  // Q15 factors for the offset from the mean
  int16_t middle_mean, middle_scale;
  int16_t x, y;  // see PositionScale
};
constexpr int kMeanScale = 16;

// A quantized position is (column * x_scale, row * y_scale, plane * z_scale) >> kPositionShift,
// modulo 2^16. A superpixel's side is then about 256, so distances wrap only in regions that are
// over 100 sides long.
struct PositionScale {
  uint32_t x_scale, y_scale, z_scale;
};
constexpr int kPositionShift = 8;

// The rows and planes that one task refines. `labels` is a private copy with the border and row
// pitch of the colors, but with `plane_rows` rows per plane. The bitmaps `boundary` and `moved`
// have the same rows. `moved` must be zeroed, including its border.
struct RowBlock {
  ColorView colors;         // starts at the block's first row
  const int32_t* edge_map;  // the same, or null
  int32_t* labels;
  uint64_t* boundary;  // the boundary pixels before the first sweep
  uint64_t* moved;     // the pixels that moved on their last visit
  int first_plane, planes, top, rows, plane_rows, words_per_row;
};

// The cost reduction for each neighbor with the same label.
struct SmoothnessWeights {
  float sides[3];    // along x, y and z
  float corners[3];  // along the diagonals in xy, xz and yz
};

// The first three weights apply to the members of DataCost in refine.kernel.cpp.
struct Refinement {
  const RegionModel* models;
  const int32_t* planes;  // the centroids' quantized z, in a volume
  PositionScale position_scale;
  float color_weight, log_precision_weight, distance_weight;
  int32_t step_scales[kFields];  // like RegionModel's scales, for neighbor differences
  bool contrasts;                // whether contrast selects the candidate labels
  SmoothnessWeights smoothness_weights;
  float min_gain;                  // a move must lower the cost by more than this
  float edge_floor, ridge_weight;  // see compute_ridge_gain
  int passes;                      // a sweep has one pass per parity class
};

// Moves boundary pixels to labels with a lower cost.
SUPERPIX_KERNEL(refine_row_block, void(const RowBlock& row_block, const Refinement& refinement));

}  // namespace superpix
