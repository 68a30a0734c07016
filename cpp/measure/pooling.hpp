// Per-region means of a map of any resolution, as if it were linearly resized to the labels.
#pragma once

#include "support/views.hpp"

namespace superpix {

// A contiguous, channels-last map.
template <class Value>
struct MapView : Extent {
  const Value* values;
  int channels;
};

// Writes one row of means for each of `count` regions. An empty region gets NaN.
template <class Value>
void pool_map(const MapView<Value>& map, LabelView labels, int count, double* means);

}  // namespace superpix
