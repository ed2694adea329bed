// Scalar values as the log spells them, in statistics and partition values.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/value.h"

namespace carbonlake::delta {

// Exact, without an exponent.
std::string FormatDecimal(Int128 unscaled, int scale);

// The shortest text that reads back as the same finite double, with a point or an exponent.
std::string FormatDouble(double value);

// "2024-02-29". Nothing outside the years 1 to 9999, which engines spell in different ways.
std::optional<std::string> FormatDate(int64_t days);

// "2024-02-29T23:59:59.999", with `fraction_digits` of 3 or 6, cut and not rounded. Years as above.
std::optional<std::string> FormatTimestamp(int64_t micros, int fraction_digits);

// What to do with digits that the type cannot hold.
enum class Rounding { kExact, kDown, kUp };

// Each parser gives nothing for text that is malformed or out of range.

// Accepts a sign, a point and an exponent. Returns the number times 10 to the power of `scale`.
std::optional<Int128> ParseDecimal(std::string_view text, int scale, Rounding rounding);

// Days from "2024-02-29". The year may have a sign and more digits.
std::optional<int64_t> ParseDate(std::string_view text);

// Microseconds from a date, optionally followed by "T" or a space, a time, and "Z" or an offset.
// Without a zone it is UTC. Digits past the microsecond are cut.
std::optional<int64_t> ParseTimestamp(std::string_view text);

// A value of any scalar type. Strings and binaries are taken as they are.
std::optional<Value> ParseValue(std::string_view text, const Type& type, Rounding rounding);

}  // namespace carbonlake::delta
