// Lookup-table operations on label maps.
#pragma once

#include <optional>
#include <vector>

#include "support/views.hpp"

namespace superpix {

// Returns the sorted non-negative labels that occur, or nullopt if a table up to the maximum label
// would be larger than the map.
std::optional<std::vector<int32_t>> find_unique_labels(LabelView labels);

// Writes label_map[label], or -1 for a negative label. `out` may alias `labels`.
void remap_labels(LabelView labels, const int32_t* label_map, int32_t* out);

// Writes rows[label] for each pixel. `rows` has `count` rows of `size` bytes, and the last one is
// for the label -1.
void paint_rows(LabelView labels, const uint8_t* rows, int count, size_t size, uint8_t* out);

}  // namespace superpix
