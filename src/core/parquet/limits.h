// What the reader accepts. Each limit is far above what writers produce. docs/limits.md lists them,
// and memory_claim.h bounds the memory that a file within them can take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/base/error.h"

namespace carbonlake::parquet {

inline constexpr size_t kMaxFooterBytes = size_t{256} << 20;
inline constexpr size_t kMaxMetadataMemoryBytes = size_t{2} << 30;
inline constexpr size_t kMaxPageHeaderBytes = size_t{256} << 20;  // Some hold whole values.
inline constexpr size_t kMaxPageBytes = INT32_MAX;                // Once decoded.
inline constexpr size_t kMaxChunkMemoryBytes = size_t{8} << 30;   // Or the memory limit, if higher.
inline constexpr uint32_t kMaxPageValues = uint32_t{1} << 27;
inline constexpr uint32_t kMaxRowGroupRows = INT32_MAX;
inline constexpr uint64_t kMaxFileRows = uint64_t{1} << 36;  // What a row ID holds.
inline constexpr int kMaxThriftDepth = 64;
inline constexpr size_t kMaxSchemaElements = 250'000;
inline constexpr int kMaxSchemaDepth = 200;                      // Levels must fit a byte.
inline constexpr size_t kMaxNestedValueBytes = size_t{1} << 30;  // PostgreSQL's own limit.
inline constexpr int kMaxLongDecimalDigits = 1000;               // PostgreSQL's own limit.
inline constexpr int kMaxVariantDepth = 500;

// A file may have a full page of rows, and so many more for each of its bytes.
inline constexpr uint64_t kMaxRowsPerByte = 1 << 15;

[[noreturn]] inline void ThrowLimitExceeded(std::string_view what, size_t limit) {
  throw Error(ErrorCode::kLimitExceeded, Cat("more than ", limit, ' ', what));
}

}  // namespace carbonlake::parquet
