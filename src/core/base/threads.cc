#include "core/base/threads.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/error.h"

namespace carbonlake {
namespace {

std::atomic<int> max_threads{1};
std::atomic<bool (*)()> cancel_check{nullptr};

// The threads at work in all the processes that share `count`, and the most that should be.
struct Census {
  std::atomic<int32_t*> count{nullptr};
  std::atomic<int> limit{0};
} census;

// Whether the census has this thread, as it has within any loop.
thread_local bool counted = false;

// The places in the census that one loop holds.
class Places {
 public:
  Places() : count_(census.count), was_counted_(std::exchange(counted, true)) {
    if (count_ != nullptr && !was_counted_) Take(INT32_MAX);
  }
  Places(const Places&) = delete;
  Places& operator=(const Places&) = delete;

  ~Places() {
    counted = was_counted_;
    if (held_ > 0) std::atomic_ref(*count_) -= held_;
  }

  bool TakeForHelper() { return count_ == nullptr || Take(census.limit); }

 private:
  bool Take(int32_t limit) {
    const std::atomic_ref count(*count_);
    for (int32_t seen = count; seen < limit;) {
      if (count.compare_exchange_weak(seen, seen + 1)) {
        ++held_;
        return true;
      }
    }
    return false;
  }

  int32_t* const count_;
  const bool was_counted_;
  int32_t held_ = 0;
};

// A loaded library's thread-locals are allocated on first use, and glibc aborts if that fails. For
// the C++ runtime's, the first use could be the throw that reports a lack of memory.
void PrepareThread() {
  [[maybe_unused]] const volatile bool ours = counted;
  [[maybe_unused]] const volatile int runtimes = std::uncaught_exceptions();
}

class Pool {
 public:
  // Never destroyed: idle workers end with the process.
  static Pool& Instance() {
    static Pool& pool = *new Pool;
    return pool;
  }

  // Returns false, and drops the job, if there is no thread and none can be started.
  bool Submit(std::function<void()> job) {
    std::lock_guard lock(mutex_);
    if (idle_ <= jobs_.size() && threads_ < MaxThreads()) StartThread();
    if (threads_ == 0) return false;
    jobs_.push_back(std::move(job));
    wake_.notify_one();
    return true;
  }

 private:
  void StartThread() {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      std::thread([this] { Work(); }).detach();
      ++threads_;
    } catch (const std::exception&) {
      // The work is done by fewer threads.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  [[noreturn]] void Work() {
    PrepareThread();
    std::unique_lock lock(mutex_);
    for (;;) {
      ++idle_;
      wake_.wait(lock, [this] { return !jobs_.empty(); });
      --idle_;
      std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      job = nullptr;
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  size_t idle_ = 0;
  int threads_ = 0;
};

// Shared with helpers, which may start only after the loop has ended. They then find no index
// left, and do not touch `task`.
class Loop {
 public:
  Loop(size_t count, const std::function<void(size_t, int)>& task) : count_(count), task_(task) {}

  // Before each task, calls `between` with the number of those after it.
  template <typename Between>
  void Work(int worker, Between between) {
    std::unique_lock lock(mutex_);
    while (next_ < count_ && !failure_) {
      const size_t index = next_++;
      ++running_;
      lock.unlock();
      std::exception_ptr failure;
      try {
        CheckCancel();
        between(count_ - index - 1);
        task_(index, worker);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      if (failure && (!failure_ || index < failed_index_)) {
        failure_ = std::move(failure);
        failed_index_ = index;
      }
      if (--running_ == 0) idle_.notify_one();
    }
  }

  void Finish() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return running_ == 0; });
    next_ = count_;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  const size_t count_;
  const std::function<void(size_t, int)>& task_;
  std::mutex mutex_;
  std::condition_variable idle_;
  size_t next_ = 0;
  int running_ = 0;
  std::exception_ptr failure_;
  size_t failed_index_ = 0;
};

// Hands out each index once. A worker that has none left takes the far half of the longest stretch.
class Stretches {
 public:
  Stretches(size_t count, int num_workers) : stretches_(num_workers) { stretches_[0].end = count; }

  size_t Take(int worker) {
    const std::lock_guard lock(mutex_);
    Stretch& own = stretches_[worker];
    if (own.size() == 0) {
      Stretch& longest = *std::ranges::max_element(stretches_, {}, &Stretch::size);
      own = {longest.next + longest.size() / 2, longest.end};
      longest.end = own.next;
    }
    return own.next++;
  }

 private:
  struct Stretch {
    size_t size() const { return end - next; }

    size_t next = 0;
    size_t end = 0;
  };

  std::mutex mutex_;
  std::vector<Stretch> stretches_;  // By worker.
};

}  // namespace

void SetMaxThreads(int count) {
  PrepareThread();
  max_threads = std::max(count, 1);
}

void ShareThreads(int32_t* count, int limit) {
  census.count = count;
  census.limit = limit;
}

int MaxThreads() { return max_threads; }

void ParallelFor(size_t count, int max_workers, const std::function<void(size_t, int)>& task) {
  const auto workers =
      static_cast<int>(std::min<size_t>(count, std::min(max_workers, MaxThreads())));
  auto loop = std::make_shared<Loop>(count, task);
  Places places;
  int started = 1;
  // Helpers join whenever the server has room for them.
  loop->Work(0, [&](size_t tasks_left) {
    for (; tasks_left > 0 && started < workers && places.TakeForHelper(); --tasks_left) {
      Pool::Instance().Submit([loop, worker = started++] {
        counted = true;
        loop->Work(worker, [](size_t) {});
        counted = false;
      });
    }
  });
  loop->Finish();
}

void ParallelForInStretches(size_t count, int max_workers,
                            const std::function<void(size_t, int)>& task) {
  Stretches stretches(count, std::max(max_workers, 1));
  ParallelFor(count, max_workers,
              [&](size_t, int worker) { task(stretches.Take(worker), worker); });
}

std::future<void> RunInBackground(std::function<void()> task) {
  auto job = std::make_shared<std::packaged_task<void()>>(std::move(task));
  std::future<void> done = job->get_future();
  if (MaxThreads() == 1 || !Pool::Instance().Submit([job] { (*job)(); })) (*job)();
  return done;
}

void SetCancelCheck(bool (*requested)()) { cancel_check = requested; }

void CheckCancel() {
  bool (*requested)() = cancel_check.load(std::memory_order_relaxed);
  if (requested != nullptr && requested()) {
    throw Error(ErrorCode::kCancelled, "canceling statement due to user request");
  }
}

}  // namespace carbonlake
