// Loops whose tasks mostly wait for a remote store.
#pragma once

#include <cstddef>
#include <functional>

namespace carbonlake {

// As ParallelFor(), except that a task that has to wait for a store lets another thread start on
// the next. So many requests are under way at once, while tasks that find all in a cache take no
// more threads than usual. Suits tasks that need little memory and processor time.
void OverlapFor(size_t count, const std::function<void(size_t)>& task);

// A store calls this before it waits for a response.
void AboutToWait() noexcept;

}  // namespace carbonlake
