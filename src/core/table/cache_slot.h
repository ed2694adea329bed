#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "core/base/memory.h"

namespace carbonlake {

// A place in the cache whose value can be replaced, for what changes under one name. The value may
// be evicted at any time. Thread-safe; of two concurrent updates, one is lost.
template <typename T>
class CacheSlot {
 public:
  explicit CacheSlot(std::string key) : key_(std::move(key)) {}

  // Null if the slot is empty.
  std::shared_ptr<const T> Get() const {
    const auto entry = cache::Find<Entry>(key_);
    if (!entry) return nullptr;
    std::lock_guard lock(entry->mutex);
    return entry->value;
  }

  void Set(std::shared_ptr<const T> value, size_t size_bytes) const {
    const auto entry = cache::Insert(key_, std::make_shared<Entry>(), 0);
    {
      std::lock_guard lock(entry->mutex);
      // Something too large to stay would push everything else out on its way.
      if (size_bytes > MemoryLimit() / 4 * 3) {
        value.reset();
        size_bytes = 0;
      }
      entry->value.swap(value);
    }
    cache::Resize(key_, entry.get(), size_bytes);
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<const T> value;
  };

  const std::string key_;
};

}  // namespace carbonlake
