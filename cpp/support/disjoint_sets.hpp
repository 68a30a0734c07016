// Union-find in which the lowest member is the representative of its set.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "support/buffer.hpp"

namespace superpix {

class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parent_(size) {
    for_each_index(size, [&](int32_t member) { parent_[member] = member; });
  }

  int32_t find(int32_t member) {
    while (parent_[member] != member) member = parent_[member] = parent_[parent_[member]];
    return member;
  }

  // Returns false if `a` and `b` were already in the same set.
  bool join(int32_t a, int32_t b) {
    a = find(a);
    b = find(b);
    parent_[std::max(a, b)] = std::min(a, b);
    return a != b;
  }

  // A join without find(). `singleton` must be alone in its set and greater than `other`.
  void attach(int32_t singleton, int32_t other) { parent_[singleton] = parent_[other]; }

  struct SetLabels {
    PooledVector<int32_t> labels;  // the set of each member; sets are ordered by lowest member
    int count;
  };

  SetLabels label_sets() && {
    int count = 0;
    for_each_index(parent_.size(), [&](int32_t i) {
      const bool root = parent_[i] == i;
      const int32_t inherited =
          parent_[parent_[i]];  // a parent has a lower index, so it has a label
      parent_[i] = root ? count : inherited;
      count += root;
    });
    return {std::move(parent_), count};
  }

 private:
  PooledVector<int32_t> parent_;
};

}  // namespace superpix
