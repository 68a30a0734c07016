// Connectivity enforcement: makes each label one connected component.
#pragma once

#include "color/colors.hpp"

namespace superpix {

// Each label below `count` keeps its largest component. Every other component merges into the
// adjacent one with the nearest color. A mask component that is left without a label gets a new
// one. With `keep_count`, it instead takes the label of the smallest region whose own mask
// component has another region, unless there are more than `count` mask components.
void keep_largest_components(const Colors& colors, int count, bool keep_count, int32_t* labels);

// Merges each component of fewer than `min_size` pixels into the adjacent one with the nearest
// color, and renumbers the labels.
void merge_small_components(const Colors& colors, int min_size, int32_t* labels);

}  // namespace superpix
