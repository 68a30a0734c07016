#include "support/buffer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <new>
#include <span>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace superpix {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMaxCachedBytes = 0;  // a reused block would hide buffer overruns
#else
constexpr size_t kMaxCachedBytes = 64 << 20;
#endif
constexpr size_t kMinCachedBytes = 16 << 10;  // malloc reuses smaller blocks well

// Calls madvise on the pages that lie entirely inside `block`.
#ifdef __linux__
void advise_pages(std::byte* block, size_t bytes, int advice) {
  static const uintptr_t page = sysconf(_SC_PAGESIZE);
  const uintptr_t begin = reinterpret_cast<uintptr_t>(block),
                  first = (begin + page - 1) / page * page, last = (begin + bytes) / page * page;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, advice);
}

// Without huge pages, page faults cost as much as the arithmetic on a large image.
void prefer_huge_pages(std::byte* block, size_t bytes) {
  constexpr size_t kMinHugePageBytes = 4 << 20;
  if (bytes >= kMinHugePageBytes) advise_pages(block, bytes, MADV_HUGEPAGE);
}

// Returns the pages to the system, because malloc may retain a freed block.
void release_pages(std::byte* block, size_t bytes) { advise_pages(block, bytes, MADV_DONTNEED); }
#else
void prefer_huge_pages(std::byte*, size_t) {}
void release_pages(std::byte*, size_t) {}
#endif

// Large blocks are aligned to a cache line, so that vector loads do not span two lines.
constexpr std::align_val_t kCacheLine{64};
struct FreeBlock {
  void operator()(std::byte* block) const { operator delete(block, kCacheLine); }
};
using Block = std::unique_ptr<std::byte, FreeBlock>;

// Rounds `bytes` up by at most 25%, so that requests of similar size can reuse one block.
size_t round_block_size(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) & ~(step - 1);
}

// A thread's cache of released blocks, which evicts the oldest first. No method allocates, because
// destructors release blocks while a std::bad_alloc propagates.
class Workspace {
 public:
  std::byte* take_block(size_t bytes) {
    for (size_t index = count_; index-- > 0;) {
      if (cached_blocks_[index].bytes == bytes) return remove_block(index).release();
    }
    return nullptr;
  }

  // Frees the largest blocks first. They use huge pages, so they are the cheapest to allocate
  // again.
  void shrink(size_t bytes) {
    while (total_ > bytes) {
      const std::span cached_blocks(cached_blocks_.data(), count_);
      const auto largest = std::ranges::max_element(cached_blocks, {}, &CachedBlock::bytes);
      release_pages(largest->block.get(), largest->bytes);
      remove_block(largest - cached_blocks.begin());
    }
  }

  void cache_block(Block block, size_t bytes) {
    while (count_ == kMaxBlocks || total_ + bytes > kMaxCachedBytes) remove_block(0);
    cached_blocks_[count_++] = {std::move(block), bytes};
    total_ += bytes;
  }

 private:
  static constexpr size_t kMaxBlocks = 96;
  struct CachedBlock {
    Block block;
    size_t bytes = 0;
  };

  Block remove_block(size_t index) {
    Block block = std::move(cached_blocks_[index].block);
    total_ -= cached_blocks_[index].bytes;
    for (--count_; index < count_; ++index)
      cached_blocks_[index] = std::move(cached_blocks_[index + 1]);
    return block;
  }

  std::array<CachedBlock, kMaxBlocks> cached_blocks_;  // ordered from oldest to newest
  size_t count_ = 0, total_ = 0;
};

thread_local Workspace workspace;

// A block above half of the cache capacity would evict all the others.
bool is_cacheable(size_t bytes) { return bytes <= kMaxCachedBytes / 2; }

}  // namespace

void* allocate_block(size_t bytes) {
  if (bytes < kMinCachedBytes) return operator new(bytes);
  if (is_cacheable(bytes)) {
    bytes = round_block_size(bytes);
    if (std::byte* reused = workspace.take_block(bytes)) return reused;
  }
  auto* new_block = static_cast<std::byte*>(operator new(bytes, kCacheLine));
  prefer_huge_pages(new_block, bytes);
  return new_block;
}

void initialize_workspace() { workspace.shrink(kMaxCachedBytes); }

void shrink_workspace(size_t bytes) { workspace.shrink(bytes); }

void release_block(void* block, size_t bytes) noexcept {
  if (bytes < kMinCachedBytes) return operator delete(block);
  Block owned(static_cast<std::byte*>(block));
  if (is_cacheable(bytes)) workspace.cache_block(std::move(owned), round_block_size(bytes));
}

}  // namespace superpix
