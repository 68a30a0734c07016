#include "boundaries/boundary_map.hpp"

#include <algorithm>
#include <array>

namespace superpix {
namespace {

// Tiling bounds the memory. Pixels beyond a tile's margin have little effect on its outputs.
constexpr int kMaxTileSide = 1024, kTileMargin = 3 * kCoarsestCell;
constexpr int kEmbeddingShift = 2;

// A lookup table from logits, in steps of 1/64, to field values. It is built by multiplication,
// because std::exp may round differently on other platforms.
class Logistic {
 public:
  constexpr Logistic() {
    constexpr double kStepFactor = 1.0157477085866857;  // exp(1 / 64)
    double odds = 1;
    for (int step = 0; step <= kRadius; ++step, odds *= kStepFactor) {
      fields_[kRadius + step] = kFieldMax * odds / (1 + odds) + 0.5;
      fields_[kRadius - step] = kFieldMax / (1 + odds) + 0.5;
    }
  }
  int32_t operator()(int value) const {
    return fields_[kRadius + std::clamp(value >> (kValueBits - kStepBits), -kRadius, kRadius)];
  }

 private:
  static constexpr int kStepBits = 6, kRadius = 8 << kStepBits;
  std::array<int16_t, 2 * kRadius + 1> fields_ = {};
};
constexpr Logistic kLogistic;

// Calls visit(box) on tiles of similar size, aligned to kCoarsestCell.
template <class Visit>
void for_each_tile(int height, int width, Visit visit) {
  const auto get_tile_size = [](int extent) {
    const int tiles = (extent + kMaxTileSide - 1) / kMaxTileSide;
    return ((extent - 1) / (tiles * kCoarsestCell) + 1) * kCoarsestCell;
  };
  for (int top = 0; top < height; top += get_tile_size(height)) {
    for (int left = 0; left < width; left += get_tile_size(width))
      visit(Box{top, left, std::min(get_tile_size(height), height - top),
                std::min(get_tile_size(width), width - left)});
  }
}

Box add_margin(Box tile, const Colors& colors) {
  const int top = std::max(tile.top - kTileMargin, 0), left = std::max(tile.left - kTileMargin, 0);
  return {.top = top,
          .left = left,
          .height = std::min(tile.top + tile.height + kTileMargin, colors.height) - top,
          .width = std::min(tile.left + tile.width + kTileMargin, colors.width) - left};
}

int count_cells(int pixels) { return ((pixels - 1) >> kEmbeddingShift) + 1; }

// Copies the part `tile` of `outputs`, which cover `input_box`, into `boundary_map`.
void copy_outputs(const NetworkOutputs& outputs, Box input_box, Box tile,
                  BoundaryMap& boundary_map) {
  for (int y = tile.top; y < tile.top + tile.height; ++y) {
    const int16_t* logits =
        outputs.logits.at((y - input_box.top) / 2, (tile.left - input_box.left) / 2) + y % 2 * 2;
    int32_t* row = boundary_map.edge_map.row(y) + tile.left;
    for (int x = 0; x < tile.width; ++x) {
      if (row[x] >= 0) row[x] = kLogistic(logits[(x >> 1) * kBlockChannels + (x & 1)]);
    }
  }
  Embedding& embedding = boundary_map.embedding;
  for (int y = count_cells(tile.top); y < count_cells(tile.top + tile.height); ++y) {
    for (int x = count_cells(tile.left); x < count_cells(tile.left + tile.width); ++x) {
      std::copy_n(
          outputs.embedding.at(y - count_cells(input_box.top), x - count_cells(input_box.left)),
          Embedding::kLength, embedding.cells[size_t(y) * embedding.width + x].values);
    }
  }
}

BoundaryMap run_in_tiles(const Colors& colors, const Network& network, int threads) {
  const int height = count_cells(colors.height), width = count_cells(colors.width);
  BoundaryMap boundary_map = {
      .edge_map = colors.generate_single_channel(
          threads, [&](int, int32_t* row) { std::fill_n(row, colors.width, 0); }),
      .embedding = {.cells = PooledVector<Embedding::Cell>(size_t(height) * width),
                    .height = height,
                    .width = width,
                    .downsample_counts = colors.downsample_counts +
                                         DownsampleCounts{kEmbeddingShift, kEmbeddingShift, 0}}};
  for_each_tile(colors.height, colors.width, [&](Box tile) {
    const Box input_box = add_margin(tile, colors);
    copy_outputs(network.run(colors, input_box, threads), input_box, tile, boundary_map);
  });
  return boundary_map;
}

}  // namespace

BoundaryMap make_boundary_map(const Colors& colors, const float* probabilities, int threads) {
  return {.edge_map = colors.generate_single_channel(threads, [&](int y, int32_t* row) {
    const float* source = probabilities + Offset{y} * colors.width;
    std::transform(source, source + colors.width, row,
                   [](float probability) { return int32_t(probability * kFieldMax + 0.5f); });
  })};
}

BoundaryMap predict_boundary_map(const Colors& colors, const Network& network, int level,
                                 int threads) {
  if (level == 0) return run_in_tiles(colors, network, threads);
  BoundaryMap boundary_map =
      predict_boundary_map(colors.downsample(threads), network, level - 1, threads);
  boundary_map.edge_map = colors.generate_single_channel(threads, [&](int y, int32_t* row) {
    kernel::upsample_map_row(boundary_map.edge_map, colors.choose_downsample_step(), y,
                             colors.width, row);
  });
  return boundary_map;
}

}  // namespace superpix
