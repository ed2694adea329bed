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

// Sixteen bytes in the usual groups of hex digits.
std::string FormatUuid(std::string_view bytes);

// A partition value that is not NULL; timestamps in UTC, as ISO 8601. Nothing if the log has no
// text for it, as for an empty string, which would read back as NULL.
std::optional<std::string> FormatPartitionValue(const Value& value, const Type& type);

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
