#include "support/parallel.hpp"

#include <sys/resource.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

#include "support/buffer.hpp"

namespace superpix {
namespace {

bool has_memory_limit() {
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return true;
  }
  return false;
}

// Uses malloc, because even the nothrow operator new throws internally.
bool can_allocate_thread_storage() {
  constexpr size_t kProbeBytes = 32 << 10;  // without an arena, each allocation takes a page
  void* volatile probe = std::malloc(kProbeBytes);
  if (!probe) return false;
  std::free(probe);
  return true;
}

// The threads of one parallel section. The first exception cancels the others and is rethrown.
class ThreadGroup {
 public:
  explicit ThreadGroup(const ThreadWork& work) : work_(work) {}

  void run(int thread_count) {
    std::vector<std::thread> helpers;
    helpers.reserve(thread_count - 1);
    start_helpers(helpers, thread_count - 1);
    try {
      work_(cancelled_);
      wait_for_helpers(helpers.size());
    } catch (...) {
      cancel(std::current_exception());
    }
    for (std::thread& helper : helpers) helper.join();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct Cancelled {};

  // Under a memory limit, helpers initialize one at a time and before any work starts, so that no
  // thread can take the memory that a helper has just probed.
  void start_helpers(std::vector<std::thread>& helpers, size_t count) {
    try {
      while (helpers.size() < count) {
        helpers.emplace_back([this] { run_helper(); });
        if (!serial_start_) continue;
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return initialized_count_ == helpers.size(); });
      }
    } catch (const std::exception&) {
      // No thread or no memory is available, so the threads that started share the work.
    }
    if (serial_start_) update_state([&] { all_started_ = true; });
  }

  void run_helper() noexcept {
    const bool usable = can_allocate_thread_storage();
    if (usable) initialize_thread_storage();
    if (serial_start_) {
      update_state([&] { ++initialized_count_; });
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return all_started_; });
    }
    if (usable) {
      try {
        const InterruptScope scope(throw_if_cancelled, this);
        work_(cancelled_);
      } catch (...) {
        cancel(std::current_exception());
      }
    }
    update_state([&] { ++finished_count_; });
  }

  // Only the calling thread receives interrupts, so it keeps checking while it waits.
  void wait_for_helpers(size_t count) {
    for (;; check_interrupt()) {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, std::chrono::milliseconds(kInterruptIntervalMs),
                            [&] { return finished_count_ == count; }))
        return;
    }
  }

  static void throw_if_cancelled(void* group) {
    if (static_cast<ThreadGroup*>(group)->cancelled_) throw Cancelled{};
  }

  void cancel(std::exception_ptr error) {
    if (!cancelled_.exchange(true)) error_ = std::move(error);
  }

  template <class Update>
  void update_state(Update update) {
    {
      const std::lock_guard lock(mutex_);
      update();
    }
    changed_.notify_all();
  }

  const ThreadWork& work_;
  const bool serial_start_ = has_memory_limit();
  std::atomic<bool> cancelled_ = false;
  std::exception_ptr error_;  // written by the thread that sets cancelled_, read after the joins
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t initialized_count_ = 0, finished_count_ = 0;
  bool all_started_ = false;
};

}  // namespace

void initialize_thread_storage() {
  // The C++ runtime keeps its exception state in thread-local storage of its own.
  [[maybe_unused]] const volatile bool handling = bool(std::current_exception());
  initialize_workspace();
}

void run_on_threads(int thread_count, const ThreadWork& work) {
  if (thread_count <= 1) return work(std::atomic<bool>(false));
  ThreadGroup(work).run(thread_count);
}

}  // namespace superpix
