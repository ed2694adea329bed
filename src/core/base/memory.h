// One memory budget for the process. Work in progress reserves its share, and the cache has what
// is left.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>

namespace carbonlake {

void SetMemoryLimit(size_t limit_bytes);
size_t MemoryLimit();

// The sum of all reservations.
size_t ReservedMemory();

// Gives freed memory back to the system. The allocator otherwise keeps what came from each thread
// for that thread. It takes milliseconds.
void ReturnFreeMemory() noexcept;

// Declares memory that is in use, and evicts from the cache to make room. It never refuses: the
// owner compares ReservedMemory() with MemoryLimit(), and spills. One thread uses each.
class MemoryReservation {
 public:
  MemoryReservation() = default;
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation() { Resize(0); }

  void Resize(size_t size_bytes) noexcept;
  size_t size_bytes() const { return size_bytes_; }

 private:
  size_t size_bytes_ = 0;
};

// Things made from immutable bytes, dropped least recently used first. A key must name the bytes'
// version, and starts with a tag that settles the entry's type. An evicted entry lives on while
// someone holds it. Thread-safe.
namespace cache {

std::shared_ptr<void> FindEntry(const std::string& key);
std::shared_ptr<void> InsertEntry(const std::string& key, std::shared_ptr<void> entry,
                                  size_t size_bytes);

template <typename T>
std::shared_ptr<T> Find(const std::string& key) {
  return std::static_pointer_cast<T>(FindEntry(key));
}

// Returns the entry that the key now has, which is another thread's if that came first.
template <typename T>
std::shared_ptr<T> Insert(const std::string& key, std::shared_ptr<T> entry, size_t size_bytes) {
  auto untyped = std::const_pointer_cast<std::remove_const_t<T>>(std::move(entry));
  return std::static_pointer_cast<T>(InsertEntry(key, std::move(untyped), size_bytes));
}

// Sets the size of an entry that is filled bit by bit, if `entry` is still the one under `key`.
void Resize(const std::string& key, const void* entry, size_t size_bytes) noexcept;

// Drops `entry`, if it is still the one under `key`.
void Erase(const std::string& key, const void* entry) noexcept;

void Clear();
size_t SizeBytes();

// How much of the cache one scan may fill. If a scan that outgrows the cache kept all it read, its
// end would evict its start, and the next such scan would find nothing.
class Allowance {
 public:
  // Counts an entry that the scan has used. False if it is one too many.
  bool Take(size_t size_bytes) noexcept;

 private:
  std::atomic<size_t> taken_bytes_{0};
};

}  // namespace cache
}  // namespace carbonlake
