// From the values that a leaf stores to those of the type that a query wants.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/value.h"
#include "core/parquet/schema.h"

namespace carbonlake::parquet {

// Decoded values of a physical type, end to end, with Buffer's padding and no alignment.
struct StoredValues {
  uint32_t count = 0;
  const char* data = nullptr;
  const uint32_t* offsets = nullptr;  // For BYTE_ARRAY: count + 1 bounds within `data`.
};

// Immutable.
class Converter {
 public:
  enum class Source : uint8_t {
    kBool,
    kInt32,
    kUInt32,
    kInt64,
    kUInt64,
    kInt96,
    kBigEndian,
    kFloat16,
    kFloat,
    kDouble,
    kBytes,
    kInterval,  // These two are read as text.
    kLongDecimal,
  };

  // Nothing if `leaf` cannot be read as `type`.
  static std::optional<Converter> Make(const Leaf& leaf, const Type& type);

  const Type& type() const { return type_; }
  Kind kind() const { return kind_; }
  Source source() const { return source_; }
  bool from_floating() const { return source_ >= Source::kFloat16 && source_ <= Source::kDouble; }
  bool makes_text() const { return source_ >= Source::kInterval; }
  // Whether stored integers need no arithmetic.
  bool unscaled() const { return factor_ == 1 && !from_nanos_; }

  // Whether a converted integer is a value of the type. One that was clamped is not.
  bool Fits(Int128 value) const { return value >= lowest_ && value <= highest_; }

  // Each is for its own kind. Integers that overflow are clamped.
  void Convert(const StoredValues& values, int64_t* out) const;
  void Convert(const StoredValues& values, Int128* out) const;
  void Convert(const StoredValues& values, double* out) const;

  // If makes_text().
  void AppendText(std::string_view stored, std::string& out) const;

  // Converts a bound from statistics. NULL if it is malformed or does not fit.
  Value ConvertOne(std::string_view stored) const;

  // The PLAIN bytes, less any length prefix, of the one stored value that converts to `value`.
  // Nothing if there may be several, or none.
  std::optional<std::string> ToStored(const Value& value) const;

 private:
  Converter() = default;

  template <typename Function>
  void ForEachInteger(const StoredValues& values, const Function& function) const;
  template <typename T>
  void ConvertIntegers(const StoredValues& values, T* out) const;
  void SetRange();

  Type type_;
  Kind kind_ = Kind::kInt64;
  Source source_ = Source::kBytes;
  uint32_t width_bytes_ = 0;
  int stored_scale_ = 0;
  bool from_nanos_ = false;
  Int128 factor_ = 1;
  Int128 lowest_ = INT64_MIN;
  Int128 highest_ = INT64_MAX;
};

}  // namespace carbonlake::parquet
