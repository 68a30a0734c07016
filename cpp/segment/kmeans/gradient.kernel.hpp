// The gradient for BSLIC's Canny detector.
#pragma once

#include "simd/kernel.hpp"

namespace superpix {

// Writes the 5 x 5 Sobel gradients of one row, with the fields halved to fit 16 bits. Each pixel
// uses the channel with the largest gradient, and the image border is replicated. `scratch` must
// hold 4 * (width + kVectorPadding) values.
SUPERPIX_KERNEL(compute_max_gradient,
                void(const ColorView& colors, int row, int32_t* scratch, int16_t* dx, int16_t* dy));

}  // namespace superpix
