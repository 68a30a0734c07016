// The image pyramid of the colors and of the optional boundary map.
#pragma once

#include <deque>

#include "segment/cascade/options.hpp"

namespace superpix {

class Pyramid {
 public:
  explicit Pyramid(Level full) : full_(&full.colors), full_edge_map_(full.edge_map) {}

  int height() const { return colors_.size(); }
  Level top() const { return at(height()); }
  Level at(int index) const {
    if (index == 0) return {*full_, full_edge_map_};
    return {colors_[index - 1], full_edge_map_ ? &edge_maps_[index - 1] : nullptr};
  }
  // Returns the level below the top one, or the top one if it is the only level.
  const Colors& finer() const { return at(std::max(height() - 1, 0)).colors; }

  void push(int threads) {
    const Level below = top();
    colors_.push_back(below.colors.downsample(threads));
    if (below.edge_map) edge_maps_.push_back(below.edge_map->downsample(threads));
  }
  void pop() {
    colors_.pop_back();
    if (full_edge_map_) edge_maps_.pop_back();
  }

 private:
  const Colors *full_, *full_edge_map_;
  std::deque<Colors> colors_, edge_maps_;
};

}  // namespace superpix
