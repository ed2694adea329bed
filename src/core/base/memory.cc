#include "core/base/memory.h"

#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace carbonlake {
namespace {

// For the list node, the map node and the allocator's headers.
constexpr size_t kEntryOverheadBytes = 160;

// Evicting less than this is not worth a call of ReturnFreeMemory().
constexpr size_t kMinReturnBytes = size_t{32} << 20;

std::atomic<size_t> memory_limit{size_t{1} << 30};
std::atomic<size_t> reserved{0};

struct Entry {
  std::string key;
  std::shared_ptr<void> value;
  size_t size_bytes;
};

struct Cache {
  std::mutex mutex;
  std::list<Entry> entries;  // Most recently used first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key;
  size_t size_bytes = 0;
  size_t evicted_bytes = 0;  // Since memory was last returned.
};

// Never destroyed, as a worker may still be running when the process exits.
Cache& TheCache() {
  static Cache& instance = *new Cache;
  return instance;
}

// A quarter of the limit stays free for batches and other memory that nobody reserves.
size_t CacheRoom() {
  const size_t share = memory_limit / 4 * 3;
  const size_t taken = reserved;
  return share > taken ? share - taken : 0;
}

void EvictDownTo(size_t room_bytes) noexcept {
  std::list<Entry> evicted;  // Freed outside the lock.
  Cache& cache = TheCache();
  std::unique_lock lock(cache.mutex);
  while (cache.size_bytes > room_bytes) {
    auto last = std::prev(cache.entries.end());
    cache.size_bytes -= last->size_bytes;
    cache.evicted_bytes += last->size_bytes;
    cache.by_key.erase(last->key);
    evicted.splice(evicted.end(), cache.entries, last);
  }
  if (cache.evicted_bytes < std::max(memory_limit / 8, kMinReturnBytes)) return;
  cache.evicted_bytes = 0;
  lock.unlock();
  evicted.clear();
  ReturnFreeMemory();
}

}  // namespace

void SetMemoryLimit(size_t limit_bytes) {
  memory_limit = limit_bytes;
  EvictDownTo(CacheRoom());
}

void ReturnFreeMemory() noexcept {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

size_t MemoryLimit() { return memory_limit; }

size_t ReservedMemory() { return reserved; }

void MemoryReservation::Resize(size_t size_bytes) noexcept {
  if (size_bytes == size_bytes_) return;
  reserved += size_bytes - size_bytes_;  // Wraps around to a subtraction.
  const bool grew = size_bytes > size_bytes_;
  size_bytes_ = size_bytes;
  if (grew) EvictDownTo(CacheRoom());
}

namespace cache {

std::shared_ptr<void> FindEntry(const std::string& key) {
  Cache& cache = TheCache();
  std::lock_guard lock(cache.mutex);
  auto found = cache.by_key.find(key);
  if (found == cache.by_key.end()) return nullptr;
  cache.entries.splice(cache.entries.begin(), cache.entries, found->second);
  return found->second->value;
}

std::shared_ptr<void> InsertEntry(const std::string& key, std::shared_ptr<void> entry,
                                  size_t size_bytes) {
  Cache& cache = TheCache();
  std::list<Entry> node;
  node.push_back({key, entry, size_bytes + key.size() + kEntryOverheadBytes});
  {
    std::lock_guard lock(cache.mutex);
    auto [position, added] = cache.by_key.try_emplace(node.front().key, node.begin());
    if (!added) return position->second->value;
    cache.size_bytes += node.front().size_bytes;
    cache.entries.splice(cache.entries.begin(), node);
  }
  EvictDownTo(CacheRoom());
  return entry;
}

void Resize(const std::string& key, const void* entry, size_t size_bytes) noexcept {
  Cache& cache = TheCache();
  {
    std::lock_guard lock(cache.mutex);
    auto found = cache.by_key.find(key);
    if (found == cache.by_key.end() || found->second->value.get() != entry) return;
    size_bytes += key.size() + kEntryOverheadBytes;
    cache.size_bytes += size_bytes - found->second->size_bytes;
    found->second->size_bytes = size_bytes;
  }
  EvictDownTo(CacheRoom());
}

void Erase(const std::string& key, const void* entry) noexcept {
  std::list<Entry> erased;  // Freed outside the lock.
  Cache& cache = TheCache();
  std::lock_guard lock(cache.mutex);
  auto found = cache.by_key.find(key);
  if (found == cache.by_key.end() || found->second->value.get() != entry) return;
  cache.size_bytes -= found->second->size_bytes;
  erased.splice(erased.end(), cache.entries, found->second);
  cache.by_key.erase(found);
}

void Clear() { EvictDownTo(0); }

size_t SizeBytes() {
  Cache& cache = TheCache();
  std::lock_guard lock(cache.mutex);
  return cache.size_bytes;
}

// The last eighth is for footers, indexes and the pages being read.
bool Allowance::Take(size_t size_bytes) noexcept {
  return (taken_bytes_ += size_bytes) <= CacheRoom() / 8 * 7;
}

}  // namespace cache
}  // namespace carbonlake
