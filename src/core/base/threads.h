// The process's worker threads, and cancellation. Workers block every signal and never call the
// host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>

namespace carbonlake {

// The most threads that work on one task, the caller included.
void SetMaxThreads(int count);
int MaxThreads();

// Makes loops count their threads in `count`, which processes share, and take on helpers only while
// it is below `limit`. Null ends that.
void ShareThreads(int32_t* count, int limit);

// Calls task(index, worker) for each index below `count`, starting them in order, on up to
// `max_workers` threads and at most MaxThreads(). The caller is worker 0. After a failure no task
// starts, and the lowest failed index's exception is rethrown once the rest have ended. Checks for
// cancellation between tasks. May be nested.
void ParallelFor(size_t count, int max_workers, const std::function<void(size_t, int)>& task);

// The same, but each thread keeps to consecutive indexes, far from the others'. So there is no
// telling which of several failures is rethrown.
void ParallelForInStretches(size_t count, int max_workers,
                            const std::function<void(size_t, int)>& task);

// Runs `task` on a worker while the caller goes on, or at once if MaxThreads() is 1. The owner of
// whatever the task uses must wait for the future before freeing it.
std::future<void> RunInBackground(std::function<void()> task);

// `requested` is called from any thread, and may only read flags.
void SetCancelCheck(bool (*requested)());

// Throws kCancelled if the host asks. Long loops call this every few milliseconds.
void CheckCancel();

}  // namespace carbonlake
