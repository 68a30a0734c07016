// The boundary network: a U-Net on CIELAB whose coarsest level has 1/16 of the input size.
// tools/train_boundaries.py defines and trains it.
#pragma once

#include <vector>

#include "boundaries/layers.kernel.hpp"
#include "color/colors.hpp"

namespace superpix {

struct Layer {
  // `weights` has the axes output, kernel row, column and input. Outputs are padded to a block.
  Layer(const int16_t* weights, const int32_t* biases, int outputs, int size, int inputs);

  std::vector<int32_t> weights, winograd_weights, biases;  // see LayerView
  int size, inputs;
};

class Tensor : public TensorView {
 public:
  Tensor(int height, int width, int channels);  // initializes only the padding
  int16_t* at(int y, int x) const { return values + y * pitch + Offset{x} * channels; }

 private:
  Buffer<int16_t> storage_;
};

struct Box {
  int top, left, height, width;
};

// The side length, in input pixels, of one cell of the coarsest level.
constexpr int kCoarsestCell = 16;

struct NetworkOutputs {
  Tensor logits;     // at half size; the 4 channels are the 2 x 2 pixels, row-major
  Tensor embedding;  // at quarter size
};

class Network {
 public:
  // `layers` are in execution order.
  explicit Network(std::vector<Layer> layers);

  NetworkOutputs run(const Colors& colors, Box box, int threads) const;

 private:
  std::vector<Layer> layers_;
};

}  // namespace superpix
