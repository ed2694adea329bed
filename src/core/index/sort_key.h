// The multi-dimensional key: a row's sort columns as bytes that compare as the row should sort.
// NULL comes last, NaN is the greatest number, and -0 equals 0. No key is a prefix of another.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/value.h"

namespace carbonlake {

// Bits that compare, unsigned, as the numbers do.
inline uint64_t OrderedBits(int64_t value) {
  return static_cast<uint64_t>(value) ^ (uint64_t{1} << 63);
}
uint64_t OrderedBits(double value);

// Builds keys one column at a time, reusing its memory. Not thread-safe.
class KeyBuilder {
 public:
  void Clear() { size_bytes_ = 0; }

  void AddNull();
  void Add(int64_t value);
  void Add(Int128 value);
  void Add(double value);
  void Add(std::string_view value);

  // Lasts until the builder is next changed.
  std::string_view key() const { return {bytes_.data(), size_bytes_}; }

 private:
  char* Extend(size_t size_bytes);
  void AddWord(uint64_t word);

  std::string bytes_;
  size_t size_bytes_ = 0;
};

// `values` belong to the first so many of `types`.
std::string EncodeKey(std::span<const Value> values, std::span<const Type> types);

// The values of as many leading columns as `key` holds. Nothing if it is malformed.
std::optional<std::vector<Value>> DecodeKey(std::string_view key, std::span<const Type> types);

}  // namespace carbonlake
