// Single values, and what statistics say about a set of them.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <variant>

#include "core/base/types.h"

namespace carbonlake {

// NULL, or a value of either integer kind, of kDouble or of kBytes. Its type is kept elsewhere.
using Value = std::variant<std::monostate, Int128, double, std::string>;

inline bool IsNull(const Value& value) { return value.index() == 0; }

// PostgreSQL's order: NaN equals itself and exceeds infinity, and -0 equals 0.
inline int CompareDoubles(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return int{std::isnan(a)} - int{std::isnan(b)};
  return int{a > b} - int{a < b};
}

// Negative, zero or positive. Both are of one type and neither is NULL. Bytes compare unsigned.
int Compare(const Value& a, const Value& b);

// Converts between types that CanWiden() accepts. Nothing when the result is out of range.
std::optional<Value> Widen(const Value& value, const Type& from, const Type& to);

// True of every row in a set, deleted or not. The default says nothing.
struct Bounds {
  // No value other than NaN lies outside them. They need not occur. NULL means unknown.
  Value min;
  Value max;
  bool may_have_null = true;
  bool may_have_value = true;  // False when every row is NULL.
  bool may_have_nan = true;    // Read for floating types only.

  // The bounds of a set in which every row holds `value`.
  static Bounds Exactly(const Value& value);
};

Bounds Widen(const Bounds& bounds, const Type& from, const Type& to);

}  // namespace carbonlake
