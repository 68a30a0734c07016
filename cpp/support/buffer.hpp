// Uninitialized arrays, allocated from a per-thread cache of memory blocks (the workspace).
//
// malloc returns large blocks to the system, so each call would page-fault its working memory
// again. That costs a fifth of the time for a photograph.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

#include "support/interrupts.hpp"

namespace superpix {

void* allocate_block(size_t bytes);
void release_block(void* block, size_t bytes) noexcept;

// Constructs this thread's workspace now instead of on first use.
void initialize_workspace();

// Frees cached blocks until this thread's workspace holds at most `bytes`.
void shrink_workspace(size_t bytes);

// An uninitialized array of fixed size.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(size_t size)
      : block_(static_cast<T*>(allocate_block(size * sizeof(T))), Deleter{size * sizeof(T)}) {}

  T* data() const { return block_.get(); }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  struct Deleter {
    size_t bytes;
    void operator()(T* block) const { release_block(block, bytes); }
  };
  std::unique_ptr<T, Deleter> block_;
};

template <class T>
struct WorkspaceAllocator {
  using value_type = T;
  WorkspaceAllocator() = default;
  template <class Other>
  WorkspaceAllocator(WorkspaceAllocator<Other>) {}
  bool operator==(const WorkspaceAllocator&) const = default;

  T* allocate(size_t size) { return static_cast<T*>(allocate_block(size * sizeof(T))); }
  void deallocate(T* block, size_t size) { release_block(block, size * sizeof(T)); }
  void construct(T* address) { new (address) T; }
};

// A std::vector that allocates from the workspace. New elements stay uninitialized unless a value
// is given.
template <class T>
using PooledVector = std::vector<T, WorkspaceAllocator<T>>;

// Equivalents of std::fill_n and PooledVector<T>(size, value) with interrupt checks, because the
// page faults of a large array take seconds.
template <class T>
void fill_array(T* data, size_t size, const std::type_identity_t<T>& value) {
  for_each_batch(size,
                 [&](size_t begin, size_t end) { std::fill(data + begin, data + end, value); });
}
template <class T>
PooledVector<T> make_vector(size_t size, const std::type_identity_t<T>& value = T{}) {
  PooledVector<T> values(size);
  fill_array(values.data(), size, value);
  return values;
}

// Equivalent to values.resize(size), with interrupt checks while a reallocation copies elements.
template <class T>
void resize_vector(PooledVector<T>& values, size_t size) {
  if (size > values.capacity()) [[unlikely]] {
    PooledVector<T> larger;
    larger.reserve(std::max(size, 2 * values.size()));
    larger.resize(values.size());
    for_each_batch(values.size(), [&](size_t begin, size_t end) {
      std::copy(values.data() + begin, values.data() + end, larger.data() + begin);
    });
    values.swap(larger);
  }
  values.resize(size);
}

}  // namespace superpix
