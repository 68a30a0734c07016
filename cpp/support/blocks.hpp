// Partitioning of an image into cache-sized blocks. The partition depends only on the image size.
#pragma once

#include <algorithm>

#include "support/views.hpp"

namespace superpix {

// The half-open range [begin, end) along one axis.
struct Interval {
  int begin, end;
  int size() const { return end - begin; }
};

// Returns interval `index` of `parts` intervals of nearly equal size that cover [0, length).
inline Interval split_evenly(int length, int parts, int64_t index) {
  return {int(length * index / parts), int(length * (index + 1) / parts)};
}

struct Block {
  Interval planes, rows, columns;

  Extent extent() const { return {rows.size(), columns.size(), planes.size()}; }

  // Calls visit(block_row, image_row) for each row, with its index in the block and in the image.
  template <class Visit>
  void for_each_row(Extent image_extent, Visit visit) const {
    int block_row = 0;
    for (int z = planes.begin; z < planes.end; ++z) {
      for (int y = rows.begin; y < rows.end; ++y) visit(block_row++, z * image_extent.height + y);
    }
  }
};

}  // namespace superpix
