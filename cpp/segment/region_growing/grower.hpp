// Region growing: SNIC (Achanta and Suesstrunk 2017) with the two additions of NICE (Applied
// Sciences 10(12), 4415, 2020).
//
// Pixels join clusters in order of their distance to the running mean. EIR stops re-inspecting a
// pixel that continues a line of similar colors. AIR processes a neighbor without sorting it if its
// distance does not exceed the current pixel's. Unlike the paper, we square the left side of its
// Equation 4.
#pragma once

#include <vector>

#include "color/colors.hpp"
#include "segment/seeds.hpp"

namespace superpix {

struct GrowOptions {
  float compactness = 10;
  float eir_threshold = 0;
  bool air = false;
  bool exact_order = false;
  float chroma_weight = 1;  // multiplies a and b
  int bucket_width = 1;     // a power of two; larger values give coarser ordering
  // Adds a distance to pixels on boundaries, so that the pixels on both sides are assigned first.
  const Colors* edge_map = nullptr;
  float edge_distance = 0;  // at probability 1, in color units
};

// Label i grows from seed i. Seeds must be distinct valid pixels, and unreachable pixels get -1.
// With `exact_order`, returns the number of inspections, which the paper reports.
int64_t grow_regions(const Colors& colors, const std::vector<Seed>& seeds,
                     const GrowOptions& options, int32_t* labels);

}  // namespace superpix
