// The two priority queues of region growing. Both return the lowest keys first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <queue>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "segment/region_growing/frontier.kernel.hpp"
#include "support/buffer.hpp"

namespace superpix {

constexpr int kEntriesPerCacheLine = 64 / sizeof(QueueEntry);

// The order of the paper: one pixel at a time, and first in, first out for equal keys.
class ExactQueue {
 public:
  explicit ExactQueue(bool air) : air_(air) {}

  // `key` is the key of the pixel that generated `entries`.
  void push(const QueueEntry* entries, size_t count, int32_t key) {
    const auto by_key = [](QueueEntry a, QueueEntry b) { return a.key < b.key; };
    const QueueEntry* best = std::min_element(entries, entries + count, by_key);
    for (const QueueEntry* entry = entries; entry < entries + count; ++entry) {
      if (air_ && entry == best && entry->key <= key) {
        next_ = {*entry, 0};
        chained_ = true;
      } else {
        heap_.push({*entry, pushes_++});
      }
    }
  }

  bool pop(QueueEntry& entry) {
    if (!chained_) {
      if (heap_.empty()) return false;
      next_ = heap_.top();
      heap_.pop();
    }
    chained_ = false;
    entry = next_.entry;
    return true;
  }

 private:
  struct HeapItem {
    QueueEntry entry;
    uint32_t arrival;
    bool operator<(const HeapItem& other) const {  // reversed, to make a min-heap
      return std::tie(other.entry.key, other.arrival) < std::tie(entry.key, arrival);
    }
  };

  std::priority_queue<HeapItem> heap_;
  HeapItem next_{};
  bool air_, chained_ = false;
  uint32_t pushes_ = 0;
};

// A bucket queue with logarithmic buckets, which are popped whole. The pixels of a batch are then
// independent, so the processor overlaps their work and their cache misses.
class BucketQueue {
 public:
  int min_bucket() const { return min_bucket_; }

  // Pushes make_entry(i) for each i below `count`.
  template <class MakeEntry>
  void push(int count, MakeEntry make_entry) {
    int min_bucket = min_bucket_;
    for (int i = 0; i < count; ++i) {
      const QueueEntry& entry = make_entry(i);
      min_bucket = std::min(min_bucket, entry.bucket);
      Bucket& bucket = buckets_[entry.bucket];
      if (bucket.next == bucket.end) [[unlikely]]
        append_page(bucket);
      __builtin_prefetch(bucket.next + 2 * kEntriesPerCacheLine, 1);
      *bucket.next++ = entry;
    }
    min_bucket_ = min_bucket;
  }

  // Calls visit(entries, upcoming) for each page of each bucket until the queue is empty. `visit`
  // may push more entries.
  template <class Visit>
  void drain(Visit visit) {
    while (min_bucket_ < kBuckets) {
      const Bucket popped = std::exchange(buckets_[min_bucket_], {});
      min_bucket_ += !popped.first;
      const auto get_page_entries = [&](const Page* page) -> std::span<const QueueEntry> {
        if (!page) return {};
        return {page->entries, page == popped.last ? popped.next : std::end(page->entries)};
      };
      for (Page* page = popped.first; page;) {
        visit(get_page_entries(page), get_page_entries(page->next_page));
        page = std::exchange(page->next_page, std::exchange(free_pages_, page));
      }
    }
  }

 private:
  static constexpr int kPagesPerAllocation = 64;

  // A bucket is a linked list of pages. A page is reused as soon as it has been read.
  struct Page {
    Page* next_page;
    alignas(16) QueueEntry entries[Inspection::kSize];
  };
  struct Bucket {
    QueueEntry *next, *end;
    Page *first, *last;
  };

  __attribute__((noinline)) void append_page(Bucket& bucket) {
    if (!free_pages_) {
      Page* pages = memory_.emplace_back(kPagesPerAllocation).data();
      for (int i = kPagesPerAllocation - 1; i >= 0; --i)
        pages[i].next_page = std::exchange(free_pages_, pages + i);
    }
    Page* page = std::exchange(free_pages_, free_pages_->next_page);
    page->next_page = nullptr;
    __builtin_prefetch(page->entries + kEntriesPerCacheLine, 1);
    (bucket.first ? bucket.last->next_page : bucket.first) = page;
    bucket = {page->entries, std::end(page->entries), bucket.first, page};
  }

  int min_bucket_ = 0;
  Bucket buckets_[kBuckets] = {};
  Page* free_pages_ = nullptr;
  std::vector<Buffer<Page>> memory_;
};

}  // namespace superpix
