// Cooperative cancellation. Every loop whose time grows with the input calls check_interrupt,
// directly or through the helpers below, and must be safe to leave by an exception there. Kernels
// include this file, so its functions are always inlined.
#pragma once

#include "support/views.hpp"

namespace superpix {

// Throws to cancel the running call.
using InterruptHandler = void (*)(void* context);

// The handler of a calling thread may have to wait for a lock, so it runs only this often.
constexpr int kInterruptIntervalMs = 50;

// Installs `handler` on this thread for the lifetime of the scope. A null `handler` disables the
// checks. Scopes nest, because a handler may call the library.
class InterruptScope {
 public:
  InterruptScope(InterruptHandler handler, void* context);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  friend void check_interrupt();
  InterruptHandler handler_;
  void* context_;
  int64_t deadline_ms_;
  InterruptScope* outer_;
};

// Runs this thread's handler if kInterruptIntervalMs have passed since its last run.
void check_interrupt();

// The number of pixels, runs or edges between two checks. It keeps their cost negligible.
constexpr int64_t kInterruptBatchSize = 1 << 15;

// Checks for interrupts by accumulated work, for loops whose iterations vary in cost.
class InterruptCounter {
 public:
  SUPERPIX_INLINE void add_work(int64_t item_count) {
    if ((remaining_ -= item_count) > 0) [[likely]]
      return;
    remaining_ = kInterruptBatchSize;
    check_interrupt();
  }

 private:
  int64_t remaining_ = kInterruptBatchSize;
};

// Calls body(begin, end) on consecutive batches that cover 0..size.
template <class Body>
SUPERPIX_INLINE void for_each_batch(size_t size, Body body) {
  for (size_t begin = 0; begin < size; begin += kInterruptBatchSize) {
    if (begin) check_interrupt();
    body(begin, size - begin < kInterruptBatchSize ? size : begin + kInterruptBatchSize);
  }
}

// Calls body(index) for 0..size-1. The inner loop has no check, so it optimizes as a plain one.
template <class Body>
SUPERPIX_INLINE void for_each_index(size_t size, Body body) {
  for (size_t index = 0; index < size;) {
    if (index) check_interrupt();
    const size_t end = size - index < kInterruptBatchSize ? size : index + kInterruptBatchSize;
    for (; index < end; ++index) body(index);
  }
}

// Calls body(element) for each element of a contiguous range, with interrupt checks.
template <class Range, class Body>
SUPERPIX_INLINE void for_each_element(Range&& range, Body body) {
  for (auto *element = range.data(), *const last = element + range.size(); element < last;) {
    auto* const end = last - element < kInterruptBatchSize ? last : element + kInterruptBatchSize;
    for (; element < end; ++element) body(*element);
    if (end < last) check_interrupt();
  }
}

// Calls algorithm(compare) for a sort or selection of `size` elements. The comparator checks for
// interrupts only if `size` is large.
template <class Compare, class Algorithm>
void run_with_comparator(size_t size, Compare compare, Algorithm algorithm) {
  if (size <= 16 * kInterruptBatchSize) return algorithm(compare);
  InterruptCounter counter;
  algorithm([&](const auto& left, const auto& right) {
    counter.add_work(1);
    return compare(left, right);
  });
}

}  // namespace superpix
