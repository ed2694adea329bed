// What statistics and page indexes say about the values that we write.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/base/value.h"
#include "core/parquet/write/file_schema.h"

namespace carbonlake::parquet {

// Describes the values of one leaf in a page, a chunk or a file.
class Summary {
 public:
  // Longer strings are represented by bounds of at most this length.
  static constexpr size_t kMaxBoundBytes = 64;

  // T is the type that holds the leaf's kind.
  template <typename T>
  void AddValues(std::span<const T> values);
  void AddNulls(uint64_t count) { null_count_ += count; }
  void Merge(const Summary& other);

  uint64_t null_count() const { return null_count_; }
  uint64_t nan_count() const { return nan_count_; }
  bool has_values() const { return !IsNull(min_) || nan_count_ > 0; }
  bool has_non_finite() const;

  // True bounds, or NULL. There are none if a NaN occurs: Parquet's bounds would leave it out, and
  // some engines then skip rows that match.
  Value LowerBound(const Type& type) const;
  Value UpperBound(const Type& type) const;

  Statistics ToStatistics(const WrittenLeaf& leaf) const;

 private:
  void Include(Value min, Value max);

  // Strings are cut one byte past kMaxBoundBytes, which keeps their order and shows they are long.
  Value min_;
  Value max_;
  uint64_t null_count_ = 0;
  uint64_t nan_count_ = 0;
};

// Nothing if a page has values but no bounds, which a column index cannot express.
std::optional<ColumnIndex> MakeColumnIndex(const WrittenLeaf& leaf, std::span<const Summary> pages);

}  // namespace carbonlake::parquet
