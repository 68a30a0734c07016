// Parallel loops. Threads start and end within one call, so a forked process inherits none.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "support/interrupts.hpp"

namespace superpix {

// The number of pixels whose working data fit in the cache.
constexpr int kCachePixels = 1 << 15;

// Limits `threads` to the number that speeds up an image of `pixels` pixels.
inline int limit_thread_count(int threads, int64_t pixels) {
  constexpr int64_t kPixelsPerThread = 1 << 17;
  return static_cast<int>(std::clamp<int64_t>(pixels / kPixelsPerThread, 1, threads));
}

// glibc allocates a loaded library's thread-local storage on first use, and aborts if that fails.
// Call this before the allocations that may exhaust the memory.
void initialize_thread_storage();

// Runs `work` on this thread and on up to `thread_count` - 1 helper threads. After an exception in
// one of them, `cancelled` is true and check_interrupt throws in the helpers.
using ThreadWork = std::function<void(const std::atomic<bool>& cancelled)>;
void run_on_threads(int thread_count, const ThreadWork& work);

// Runs tasks 0..count-1. Each thread calls `make_worker` once, so a worker can own scratch memory.
template <class MakeWorker>
void run_parallel_tasks(int count, int threads, MakeWorker make_worker) {
  std::atomic<int> next{0};
  const auto work = [&](const std::atomic<bool>& cancelled) {
    auto worker = make_worker();
    for (int task = next++; task < count && !cancelled; task = next++) {
      check_interrupt();
      worker(task);
    }
  };
  run_on_threads(std::min(threads, count), std::cref(work));
}

// Calls body(begin, end) on row blocks that cover [0, height). Each block is small enough to run
// without an interrupt check. `pixel_cost` is the cost of a pixel relative to an RGB pixel.
template <class Body>
void run_parallel_rows(int height, int width, int threads, Body body, int pixel_cost = 1) {
  constexpr int64_t kMaxRowBlockCost = 1 << 21;
  const int64_t pixels = int64_t{height} * width;
  threads = limit_thread_count(threads, pixels);
  const int row_block_count = std::min<int64_t>(
      height,
      std::max<int64_t>(threads == 1 ? 1 : 4 * threads, pixels * pixel_cost / kMaxRowBlockCost));
  const auto get_first_row = [&](int row_block) {
    return static_cast<int>(int64_t{height} * row_block / row_block_count);
  };
  run_parallel_tasks(row_block_count, threads, [&] {
    return [&](int row_block) { body(get_first_row(row_block), get_first_row(row_block + 1)); };
  });
}

}  // namespace superpix
