#include "regions/diffusion.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "regions/diffusion.kernel.hpp"
#include "support/buffer.hpp"

namespace superpix {
namespace {

// The graph in CSR form. `totals` has each region's sum of weights, including its self weight.
struct Adjacency {
  explicit Adjacency(const WeightedGraph& graph)
      : count(graph.self_weights.size()),
        offsets(count + 2, 0),
        neighbors(2 * graph.weights.size()),
        totals(graph.self_weights.begin(), graph.self_weights.end()) {
    for_each_index(neighbors.size(), [&](size_t end) { ++offsets[graph.pairs[end] + 2]; });
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    for_each_index(neighbors.size(), [&](size_t end) {
      neighbors[offsets[graph.pairs[end] + 1]++] = {graph.weights[end / 2], graph.pairs[end ^ 1]};
      totals[graph.pairs[end]] += graph.weights[end / 2];
    });
  }

  std::span<Neighbor> get_neighbors(int region) {
    return {neighbors.data() + offsets[region], neighbors.data() + offsets[region + 1]};
  }

  int count;
  PooledVector<Offset> offsets;
  PooledVector<Neighbor> neighbors;
  PooledVector<double> totals;
};

// Calls kernel::add_neighbors in batches, with interrupt checks.
void add_neighbors(const Adjacency& adjacency, const double* self_factors, const double* base,
                   const double* values, Offset width, double* out) {
  for_each_batch(adjacency.count, [&](int begin, int end) {
    const NeighborLists lists = {&adjacency.offsets[begin], adjacency.neighbors.data(),
                                 end - begin};
    kernel::add_neighbors(lists, self_factors + begin, base + begin * width, values, width,
                          out + begin * width);
  });
}

Offset get_padded_width(int columns) {
  return (columns + kColumnsPerBatch - 1) / kColumnsPerBatch * kColumnsPerBatch;
}

}  // namespace

void diffuse_values(const WeightedGraph& graph, const double* values, int columns,
                    int iteration_count, double* out) {
  Adjacency adjacency(graph);
  PooledVector<double> self_factors(adjacency.count);
  for_each_index(adjacency.count, [&](int region) {
    const double total = adjacency.totals[region];
    self_factors[region] = total ? graph.self_weights[region] / total : 1;
    for (Neighbor& neighbor : adjacency.get_neighbors(region)) neighbor.weight /= total ? total : 1;
  });
  // Columns are independent, so blocks of them bound the scratch memory for any `columns`.
  constexpr int kBlockColumns = 120;
  const Offset size = adjacency.count * get_padded_width(std::min(columns, kBlockColumns));
  const Buffer<double> first(size), buffers(std::min(iteration_count, 2) * size);
  for (int column = 0; column < columns; column += kBlockColumns) {
    const Offset block_columns = std::min(columns - column, kBlockColumns),
                 width = get_padded_width(block_columns);
    for_each_index(adjacency.count, [&](Offset region) {
      double* row = first.data() + region * width;
      std::fill(std::copy_n(values + region * columns + column, block_columns, row), row + width,
                0);
    });
    const double* current = first.data();
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
      check_interrupt();
      double* next = buffers.data() + iteration % 2 * size;
      add_neighbors(adjacency, self_factors.data(), first.data(), current, width, next);
      current = next;
    }
    for_each_index(adjacency.count, [&](Offset region) {
      std::copy_n(current + region * width, block_columns, out + region * columns + column);
    });
  }
}

// Uses the Jacobi preconditioner, which scales the diagonal to 1. The iteration count then depends
// on the relative size of the self weights, and barely on the size of the graph.
void solve_diffusion(const WeightedGraph& graph, const double* values, int columns, double* out) {
  constexpr double kTolerance = 1e-8;  // relative to the initial residual
  constexpr int kMaxIterations = 1000;
  Adjacency adjacency(graph);
  const int count = adjacency.count;
  const PooledVector<double> ones(count, 1);
  PooledVector<double> scales(count);
  for_each_index(count,
                 [&](int region) { scales[region] = 1 / std::sqrt(adjacency.totals[region]); });
  for_each_index(count, [&](int region) {
    for (Neighbor& neighbor : adjacency.get_neighbors(region))
      neighbor.weight *= -scales[region] * scales[neighbor.region];
  });

  // Each column is an independent system. A batch of columns shares one traversal of the graph.
  using Row = std::array<double, 2 * kColumnsPerBatch>;
  const auto for_each_column = [](auto work) {
    for (size_t k = 0; k < Row().size(); ++k) work(k);
  };
  const auto dot = [&](const PooledVector<Row>& a, const PooledVector<Row>& b) {
    Row sums = {};
    for_each_batch(count, [&](int begin, int end) {
      Row partial = sums;  // a local copy stays in registers
      for (int i = begin; i < end; ++i)
        for_each_column([&](int k) { partial[k] += a[i][k] * b[i][k]; });
      sums = partial;
    });
    return sums;
  };
  for (int first = 0; first < columns; first += Row().size()) {
    const int column_count = std::min<int>(Row().size(), columns - first);
    PooledVector<Row> solution = make_vector<Row>(count), residual = make_vector<Row>(count),
                      product(count);
    for_each_index(count, [&](Offset i) {
      for (int k = 0; k < column_count; ++k)
        residual[i][k] = values[i * columns + first + k] * scales[i];
    });
    PooledVector<Row> direction = residual;
    const Row initial = dot(residual, residual);
    Row error = initial;
    const auto is_unconverged = [&](int k) {
      return error[k] > initial[k] * (kTolerance * kTolerance);
    };
    const auto is_any_unconverged = [&] {
      bool result = false;
      for_each_column([&](int k) { result |= is_unconverged(k); });
      return result;
    };
    for (int iteration = 0; iteration < kMaxIterations && is_any_unconverged(); ++iteration) {
      check_interrupt();
      add_neighbors(adjacency, ones.data(), direction[0].data(), direction[0].data(), Row().size(),
                    product[0].data());
      Row alpha = dot(direction, product), beta;
      for_each_column([&](int k) { alpha[k] = is_unconverged(k) ? error[k] / alpha[k] : 0; });
      for_each_batch(count, [&, alpha](int begin, int end) {
        for (int i = begin; i < end; ++i) {
          const Row change = product[i];
          for_each_column([&](int k) { residual[i][k] -= alpha[k] * change[k]; });
        }
      });
      const Row next = dot(residual, residual);
      for_each_column([&](int k) { beta[k] = is_unconverged(k) ? next[k] / error[k] : 0; });
      for_each_batch(count, [&, alpha, beta](int begin, int end) {
        for (int i = begin; i < end; ++i) {
          const Row old_direction = direction[i], residual_row = residual[i];
          for_each_column([&](int k) { solution[i][k] += alpha[k] * old_direction[k]; });
          for_each_column(
              [&](int k) { direction[i][k] = residual_row[k] + beta[k] * old_direction[k]; });
        }
      });
      error = next;
    }
    for_each_index(count, [&](Offset i) {
      for (int k = 0; k < column_count; ++k)
        out[i * columns + first + k] = solution[i][k] * scales[i];
    });
  }
}

}  // namespace superpix
