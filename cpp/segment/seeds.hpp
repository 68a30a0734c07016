// Seed generation: an exact number of distinct, evenly spaced valid pixels.
#pragma once

#include <vector>

#include "color/colors.hpp"

namespace superpix {

struct Seed {
  int32_t row, column;  // row indices continue across planes
};

// `count` must not exceed the number of valid pixels. Each mask component gets a seed, so the
// result exceeds `count` only if the mask has more components than that.
std::vector<Seed> generate_seeds(const Colors& colors, int count, bool hexagonal);

// Moves each seed to a neighbor with a lower boundary probability, if there is one. A seed on a
// ridge would grow into both sides. Seeds stay distinct and within their mask components.
void move_seeds_off_edges(const Colors& edge_map, std::vector<Seed>& seeds);

// Appends a seed for each mask component that has none. Throws if a seed is not a valid pixel.
void seed_mask_components(const Colors& colors, std::vector<Seed>& seeds);

}  // namespace superpix
