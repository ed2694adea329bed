#pragma once

#include <string_view>

#include "core/parquet/file.h"

namespace carbonlake::parquet {

// A column chunk's split-block bloom filter. Immutable.
class BloomFilter {
 public:
  // Contains everything, as does a filter that is absent, of an unknown kind or of a wrong size.
  BloomFilter() = default;
  BloomFilter(const File& file, const ColumnMetadata& metadata, ReadCounters* counters);

  // `stored` is a value's PLAIN bytes, less any length prefix. May read one block from `file`.
  bool MayContain(const File& file, std::string_view stored, ReadCounters* counters) const;

  size_t memory_bytes() const { return bits_.capacity_bytes(); }

 private:
  uint64_t offset_bytes_ = 0;
  uint64_t num_blocks_ = 0;
  Buffer bits_;  // Only of a small filter.
};

}  // namespace carbonlake::parquet
