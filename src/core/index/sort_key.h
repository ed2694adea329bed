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

// Each of these appends one column.
void AppendNullToKey(std::string* key);
void AppendToKey(int64_t value, std::string* key);
void AppendToKey(Int128 value, std::string* key);
void AppendToKey(double value, std::string* key);
void AppendToKey(std::string_view value, std::string* key);

// `values` belong to the first so many of `types`.
std::string EncodeKey(std::span<const Value> values, std::span<const Type> types);

// The values of as many leading columns as `key` holds. Nothing if it is malformed.
std::optional<std::vector<Value>> DecodeKey(std::string_view key, std::span<const Type> types);

}  // namespace carbonlake
