// Bounds the memory that stored bytes expand to. Compression, runs and dictionaries let a few bytes
// stand for any amount, so whoever decodes them claims memory before allocating it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/base/buffer.h"
#include "core/base/memory.h"

namespace carbonlake::parquet {

// Throws kLimitExceeded if `size_bytes` exceeds what is plausible for `stored_bytes` by more than
// the memory limit. The caller adds which file it was.
void CheckExpansion(uint64_t stored_bytes, uint64_t size_bytes);

// The memory that is claimed for some stored bytes. Thread-safe once `stored_bytes` is set.
struct MemoryAccount {
  uint64_t stored_bytes = 0;
  std::atomic<size_t> claimed_bytes{0};
};

// A share of an account, which outlives it. What is more than plausible for the account is reserved
// under the memory limit. One thread uses each.
class MemoryClaim {
 public:
  explicit MemoryClaim(MemoryAccount* account) : account_(account) {}
  MemoryClaim(MemoryClaim&& other) noexcept
      : account_(other.account_),
        size_bytes_(std::exchange(other.size_bytes_, 0)),
        reservation_(std::move(other.reservation_)) {}
  MemoryClaim& operator=(MemoryClaim&&) = delete;
  ~MemoryClaim() { Clear(); }

  // These three throw as CheckExpansion() does for the account's total, and then claim nothing.
  void Add(size_t size_bytes);

  // Claims at least `size_bytes` in all. It is cheap enough to call for each value of many.
  void Cover(size_t size_bytes) {
    if (size_bytes > size_bytes_) [[unlikely]] {
      Add(size_bytes - size_bytes_ + size_bytes / 16 + kCoverStepBytes);
    }
  }

  template <typename T>
  T* Reserve(Buffer* buffer, size_t count) {
    Add(count * sizeof(T));
    return buffer->Reserve<T>(count);
  }

  void Clear() noexcept {
    if (size_bytes_ == 0) return;
    account_->claimed_bytes -= std::exchange(size_bytes_, 0);
    reservation_.reset();
  }

 private:
  static constexpr size_t kCoverStepBytes = 4096;

  MemoryAccount* account_;
  size_t size_bytes_ = 0;
  std::unique_ptr<MemoryReservation> reservation_;  // Seldom needed.
};

}  // namespace carbonlake::parquet
