#include "core/store/overlap.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/threads.h"

namespace carbonlake {
namespace {

constexpr size_t kMaxWaitingThreads = 32;

class OverlappedLoop;

thread_local OverlappedLoop* running_loop = nullptr;

class OverlappedLoop {
 public:
  OverlappedLoop(size_t count, const std::function<void(size_t)>& task)
      : count_(count), task_(task) {}

  // Takes tasks until none is left.
  void Work() noexcept {
    OverlappedLoop* const outer = std::exchange(running_loop, this);
    for (size_t index = 0; Take(&index);) {
      try {
        CheckCancel();
        task_(index);
      } catch (...) {
        Fail(index);
      }
    }
    running_loop = outer;
  }

  // Call while handling an exception.
  void Fail(size_t index) noexcept {
    const std::lock_guard lock(mutex_);
    if (failure_ && failed_index_ < index) return;
    failure_ = std::current_exception();
    failed_index_ = index;
  }

  void AddHelper() noexcept {
    const std::lock_guard lock(mutex_);
    if (next_ == count_ || failure_ || helpers_.size() == kMaxWaitingThreads) return;
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      helpers_.emplace_back([this] { Work(); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the work.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  // Once Work() has returned or Fail() was called, so that no helper is added any more.
  void Finish() {
    for (std::thread& helper : helpers_) helper.join();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool Take(size_t* index) {
    const std::lock_guard lock(mutex_);
    if (next_ == count_ || failure_) return false;
    *index = next_++;
    return true;
  }

  const size_t count_;
  const std::function<void(size_t)>& task_;
  std::mutex mutex_;
  size_t next_ = 0;
  std::exception_ptr failure_;
  size_t failed_index_ = 0;
  std::vector<std::thread> helpers_;
};

}  // namespace

void OverlapFor(size_t count, const std::function<void(size_t)>& task) {
  OverlappedLoop loop(count, task);
  try {
    ParallelFor(std::min<size_t>(count, MaxThreads()), MaxThreads(),
                [&](size_t, int) { loop.Work(); });
  } catch (...) {
    loop.Fail(count);
  }
  loop.Finish();
}

void AboutToWait() noexcept {
  if (running_loop != nullptr) running_loop->AddHelper();
}

}  // namespace carbonlake
