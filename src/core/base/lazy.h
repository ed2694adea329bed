#pragma once

#include <atomic>
#include <mutex>

namespace carbonlake {

// A value that one thread makes while others wait, and that all then read without a lock. If making
// it fails, the next caller tries again.
template <typename T>
class Lazy {
 public:
  template <typename Function>
  T& Get(const Function& make) {
    if (!ready()) {
      std::lock_guard lock(mutex_);
      if (!ready_.load(std::memory_order_relaxed)) {
        value_ = make();
        ready_.store(true, std::memory_order_release);
      }
    }
    return value_;
  }

  bool ready() const { return ready_.load(std::memory_order_acquire); }

 private:
  std::atomic<bool> ready_{false};
  T value_;
  std::mutex mutex_;
};

}  // namespace carbonlake
