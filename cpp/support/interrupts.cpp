#include "support/interrupts.hpp"

#include <time.h>

#include <utility>

namespace superpix {
namespace {

thread_local InterruptScope* current_scope = nullptr;

int64_t read_clock_ms() {
#ifdef CLOCK_MONOTONIC_COARSE
  constexpr clockid_t kClock = CLOCK_MONOTONIC_COARSE;  // reads no hardware counter
#else
  constexpr clockid_t kClock = CLOCK_MONOTONIC;
#endif
  timespec now;
  clock_gettime(kClock, &now);
  return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

InterruptScope::InterruptScope(InterruptHandler handler, void* context)
    : handler_(handler),
      context_(context),
      deadline_ms_(handler ? read_clock_ms() + kInterruptIntervalMs : 0),
      outer_(std::exchange(current_scope, this)) {}

InterruptScope::~InterruptScope() { current_scope = outer_; }

void check_interrupt() {
  InterruptScope* const scope = current_scope;
  if (!scope || !scope->handler_ || read_clock_ms() < scope->deadline_ms_) return;
  scope->handler_(scope->context_);
  scope->deadline_ms_ = read_clock_ms() + kInterruptIntervalMs;
}

}  // namespace superpix
