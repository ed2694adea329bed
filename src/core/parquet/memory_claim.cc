#include "core/parquet/memory_claim.h"

#include <algorithm>

#include "core/base/error.h"

namespace carbonlake::parquet {
namespace {

// docs/limits.md states these.
constexpr uint64_t kPlausibleRatio = 32;
constexpr uint64_t kAlwaysPlausibleBytes = uint64_t{64} << 20;

uint64_t PlausibleBytes(uint64_t stored_bytes) {
  constexpr uint64_t kHugeBytes = uint64_t{1} << 50;  // Keeps sums from overflowing.
  return std::min(stored_bytes, kHugeBytes) * kPlausibleRatio + kAlwaysPlausibleBytes;
}

}  // namespace

void CheckExpansion(uint64_t stored_bytes, uint64_t size_bytes) {
  const uint64_t most_bytes = PlausibleBytes(stored_bytes) + MemoryLimit();
  if (size_bytes <= most_bytes) return;
  throw Error(ErrorCode::kLimitExceeded,
              Cat("it expands to more than ", most_bytes >> 20, " MB in memory"),
              Cat("It is stored in ", stored_bytes, " bytes, and needs at least ",
                  (size_bytes >> 20) + 1, " MB."),
              "If you trust the file, raise carbonlake.memory_limit.");
}

void MemoryClaim::Add(size_t size_bytes) {
  const uint64_t total_bytes = account_->claimed_bytes += size_bytes;
  const uint64_t plausible_bytes = PlausibleBytes(account_->stored_bytes);
  if (total_bytes > plausible_bytes) {
    try {
      CheckExpansion(account_->stored_bytes, total_bytes);
      if (!reservation_) reservation_ = std::make_unique<MemoryReservation>();
    } catch (...) {
      account_->claimed_bytes -= size_bytes;
      throw;
    }
    reservation_->Resize(reservation_->size_bytes() +
                         std::min<uint64_t>(size_bytes, total_bytes - plausible_bytes));
  }
  size_bytes_ += size_bytes;
}

}  // namespace carbonlake::parquet
