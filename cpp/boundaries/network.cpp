#include "boundaries/network.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "support/parallel.hpp"

namespace superpix {
namespace {

int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

// Pads to a multiple of kCoarsestCell by repeating the last row and column. The network would
// detect a boundary at any other padding.
Tensor make_input(const Colors& colors, Box box, int threads) {
  Tensor input(round_up(box.height, kCoarsestCell), round_up(box.width, kCoarsestCell),
               kInputChannels);
  run_parallel_rows(input.height, input.width, threads, [&](int begin, int end) {
    for (int y = begin; y < end; ++y) {
      const int32_t* words = colors.row(box.top + std::min(y, box.height - 1)) + box.left;
      kernel::read_input(words, box.width, colors.lab, input.at(y, 0));
      for (int x = box.width; x < input.width; ++x)
        std::copy_n(input.at(y, box.width - 1), kInputChannels, input.at(y, x));
    }
  });
  return input;
}

// Each row of a packed kernel is a linear combination of the source rows with these factors.
using RowTransform = std::vector<std::array<int, 4>>;

// Returns the weights in the layout of LayerView.
std::vector<int32_t> pack_weights(const int16_t* source, int outputs, int size, int inputs,
                                  const RowTransform& row_transform) {
  const int row_size = size * inputs, pairs = row_transform.size() * row_size / 2;
  std::vector<int32_t> weights(round_up(outputs, kBlockChannels) * pairs);
  for (int output = 0; output < outputs; ++output, source += size * row_size) {
    const auto weight = [&](int index) {
      int sum = 0;
      for (int row = 0; row < size; ++row)
        sum += row_transform[index / row_size][row] * source[row * row_size + index % row_size];
      if (sum != int16_t(sum))
        throw std::invalid_argument("a transformed network weight does not fit in int16");
      return sum;
    };
    const int in_block = output % kBlockChannels;
    for (int pair = 0; pair < pairs; ++pair) {
      weights[(output - in_block) * pairs + pair * kBlockChannels + in_block] =
          uint16_t(weight(2 * pair)) | weight(2 * pair + 1) << 16;
    }
  }
  return weights;
}

// One forward pass. Each convolution consumes the next layer.
class ForwardPass {
 public:
  ForwardPass(const std::vector<Layer>& layers, int threads) : layers_(layers), threads_(threads) {}

  Tensor convolve_strided(const Tensor& in) { return convolve(in, 2, true); }
  Tensor convolve_same(const Tensor& in) { return convolve(in, 1, true); }
  Tensor convolve_linear(const Tensor& in) { return convolve(in, 1, false); }

  Tensor add_skip_connection(Tensor full, const Tensor& half) const {
    if (full.channels != half.channels)
      throw std::invalid_argument(
          "a network layer's channel count or kernel size does not match its input");
    run_parallel_rows(full.height, full.width, threads_,
                      [&](int begin, int end) { kernel::add_upsampled(half, full, begin, end); });
    return full;
  }

 private:
  Tensor convolve(const Tensor& in, int stride, bool rectified) {
    const Layer& layer = layers_.at(next_++);
    if (layer.inputs != in.channels || layer.size > stride + 2)
      throw std::invalid_argument(
          "a network layer's channel count or kernel size does not match its input");
    const bool uses_winograd = layer.size == 3 && stride == 1;
    const LayerView view = {
        .weights = (uses_winograd ? layer.winograd_weights : layer.weights).data(),
        .biases = layer.biases.data(),
        .size = layer.size,
        .stride = stride,
        .rectified = rectified};
    Tensor out(in.height / stride, in.width / stride, layer.biases.size());
    constexpr int kWeightPairsPerPixelCost = 32;  // run_parallel_rows counts in pixels
    const int work = out.width * (layer.weights.size() / kWeightPairsPerPixelCost);
    if (uses_winograd) {
      run_parallel_rows((out.height + 1) / 2, work, threads_, [&](int begin, int end) {
        PooledVector<int16_t> scratch(4 * in.pitch + kPixelsPerBatch * in.channels, 0);
        kernel::convolve_winograd(view, in, out, begin, end, scratch.data());
      });
    } else {
      run_parallel_rows(out.height, work, threads_,
                        [&](int begin, int end) { kernel::convolve(view, in, out, begin, end); });
    }
    return out;
  }

  const std::vector<Layer>& layers_;
  const int threads_;
  size_t next_ = 0;
};

}  // namespace

Layer::Layer(const int16_t* source_weights, const int32_t* source_biases, int outputs, int size,
             int inputs)
    : biases(round_up(outputs, kBlockChannels)), size(size), inputs(inputs) {
  RowTransform doubled(size, {0});
  for (int row = 0; row < size; ++row) doubled[row].at(row) = 2;
  weights = pack_weights(source_weights, outputs, size, inputs, doubled);
  if (size == 3)
    winograd_weights = pack_weights(source_weights, outputs, size, inputs,
                                    {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}});
  // Add half a unit, so that the final shift rounds.
  for (int i = 0; i < outputs; ++i) biases[i] = 2 * source_biases[i] + (1 << kWeightBits);
}

Tensor::Tensor(int height, int width, int channels)
    : TensorView{.values = nullptr,
                 .height = height,
                 .width = width,
                 .channels = channels,
                 .pitch = Offset{width + 3} * channels},
      storage_((height + 3) * pitch + 2 * kPixelsPerBatch * channels) {
  values = storage_.data() + pitch + channels;
  std::fill(at(-1, -1), at(0, 0), 0);
  for (int y = 0; y < height; ++y) std::fill_n(at(y, width), 3 * channels, 0);
  std::fill(at(height, 0), at(height + 2, 2 * kPixelsPerBatch - 1), 0);
}

Network::Network(std::vector<Layer> layers) : layers_(std::move(layers)) {}

NetworkOutputs Network::run(const Colors& colors, Box box, int threads) const {
  ForwardPass pass(layers_, threads);
  Tensor half = pass.convolve_strided(make_input(colors, box, threads));
  Tensor quarter = pass.convolve_same(pass.convolve_strided(half));
  Tensor eighth = pass.convolve_same(pass.convolve_strided(quarter));
  const Tensor sixteenth = pass.convolve_same(pass.convolve_same(pass.convolve_strided(eighth)));
  eighth = pass.add_skip_connection(std::move(eighth), pass.convolve_same(sixteenth));
  quarter =
      pass.convolve_same(pass.add_skip_connection(std::move(quarter), pass.convolve_same(eighth)));
  half = pass.convolve_same(pass.add_skip_connection(std::move(half), pass.convolve_same(quarter)));
  return {.logits = pass.convolve_linear(half), .embedding = pass.convolve_linear(quarter)};
}

}  // namespace superpix
