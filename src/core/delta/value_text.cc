#include "core/delta/value_text.h"

#include <fast_float/fast_float.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "core/base/calendar.h"
#include "core/delta/utf8.h"

namespace carbonlake::delta {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;

// Each Take function consumes from the front of `text`.
bool Take(std::string_view& text, char letter) {
  if (!text.starts_with(letter)) return false;
  text.remove_prefix(1);
  return true;
}

// True for a minus.
bool TakeSign(std::string_view& text) { return !Take(text, '+') && Take(text, '-'); }

std::string_view TakeDigits(std::string_view& text, size_t at_most = std::string_view::npos) {
  size_t count = 0;
  while (count < std::min(at_most, text.size()) && text[count] >= '0' && text[count] <= '9')
    ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

// Negative if there are too few digits.
int TakeNumber(std::string_view& text, size_t at_least, size_t at_most) {
  const std::string_view digits = TakeDigits(text, at_most);
  if (digits.size() < at_least) return -1;
  int number = 0;
  for (const char digit : digits) number = number * 10 + (digit - '0');
  return number;
}

std::optional<int64_t> TakeDate(std::string_view& text) {
  const bool negative = TakeSign(text);
  const int year = TakeNumber(text, 4, 7);
  const int month = Take(text, '-') ? TakeNumber(text, 1, 2) : -1;
  const int day = Take(text, '-') ? TakeNumber(text, 1, 2) : -1;
  if (year < 0 || month < 1 || month > 12 || day < 1) return std::nullopt;
  const int64_t days = DaysFromCivil({negative ? -year : year, month, day});
  if (CivilFromDays(days).day != day) return std::nullopt;
  return days;
}

// Microseconds from "HH:MM", "HH:MM:SS" or "HH:MM:SS.F".
std::optional<int64_t> TakeTime(std::string_view& text) {
  const int hour = TakeNumber(text, 1, 2);
  const int minute = Take(text, ':') ? TakeNumber(text, 2, 2) : -1;
  const int second = Take(text, ':') ? TakeNumber(text, 2, 2) : 0;
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59) return {};
  int64_t micros = ((hour * 60 + minute) * 60 + second) * kMicrosPerSecond;
  if (Take(text, '.')) {
    int64_t unit = kMicrosPerSecond;
    for (const char digit : TakeDigits(text)) micros += (digit - '0') * (unit /= 10);
  }
  return micros;
}

// Microseconds ahead of UTC.
std::optional<int64_t> TakeZone(std::string_view& text) {
  if (text.empty() || Take(text, 'Z')) return 0;
  if (text[0] != '+' && text[0] != '-') return std::nullopt;
  const bool negative = TakeSign(text);
  int64_t seconds = 0;
  for (const int unit : {3600, 60, 1}) {
    const int count = TakeNumber(text, 2, 2);
    if (count < 0 || count > 59) return std::nullopt;
    seconds += count * unit;
    if (text.empty()) break;
    Take(text, ':');
  }
  return (negative ? -seconds : seconds) * kMicrosPerSecond;
}

template <typename T>
std::optional<Value> ParseFloating(std::string_view text) {
  Take(text, '+');
  T value = 0;
  const auto result = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec != std::errc() || result.ptr != text.data() + text.size()) return std::nullopt;
  return Value(double{value});
}

bool IsWord(std::string_view text, std::string_view word) {
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

// Whether an integer or decimal type holds `value`.
bool Holds(const Type& type, Int128 value) {
  if (type.id == TypeId::kDecimal) {
    return value > -PowerOfTen(type.precision) && value < PowerOfTen(type.precision);
  }
  if (type.id == TypeId::kUInt64) return value >= 0 && value <= UINT64_MAX;
  const int bits = 8 << (static_cast<int>(type.id) - static_cast<int>(TypeId::kInt8));
  return value >= -(Int128{1} << (bits - 1)) && value < (Int128{1} << (bits - 1));
}

std::optional<Value> AsValue(std::optional<int64_t> number) {
  if (!number) return std::nullopt;
  return Value(Int128{*number});
}

}  // namespace

std::string FormatDecimal(Int128 unscaled, int scale) {
  UInt128 rest = unscaled < 0 ? -static_cast<UInt128>(unscaled) : unscaled;
  std::string text;
  for (int place = 0; rest != 0 || place <= scale; ++place, rest /= 10) {
    if (place == scale && scale > 0) text += '.';
    text += static_cast<char>('0' + rest % 10);
  }
  if (unscaled < 0) text += '-';
  std::reverse(text.begin(), text.end());
  return text;
}

std::string FormatDouble(double value) {
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, buffer + sizeof(buffer), value).ptr);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

std::optional<std::string> FormatDate(int64_t days) {
  if (days < DaysFromCivil({1, 1, 1}) || days > DaysFromCivil({9999, 12, 31})) return std::nullopt;
  const CivilDate date = CivilFromDays(days);
  char text[40];
  std::snprintf(text, sizeof(text), "%04d-%02d-%02d", static_cast<int>(date.year), date.month,
                date.day);
  return text;
}

std::optional<std::string> FormatTimestamp(int64_t micros, int fraction_digits) {
  const int64_t days = FloorDiv(micros, kMicrosPerDay);
  const std::optional<std::string> date = FormatDate(days);
  if (!date) return std::nullopt;
  const int64_t in_day = micros - days * kMicrosPerDay;
  const auto seconds = static_cast<int>(in_day / kMicrosPerSecond);
  char time[64];
  const int size =
      std::snprintf(time, sizeof(time), "T%02d:%02d:%02d.%06d", seconds / 3600, seconds / 60 % 60,
                    seconds % 60, static_cast<int>(in_day % kMicrosPerSecond));
  return *date + std::string(time, size - 6 + fraction_digits);
}

std::string FormatUuid(std::string_view bytes) {
  static constexpr std::string_view kHex = "0123456789abcdef";
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += {kHex[bytes[i] >> 4 & 15], kHex[bytes[i] & 15]};
  }
  return text;
}

std::optional<std::string> FormatPartitionValue(const Value& value, const Type& type) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (text->empty() || !IsValidUtf8(*text)) return std::nullopt;
    return *text;
  }
  if (const auto* real = std::get_if<double>(&value)) {
    if (std::isnan(*real)) return "NaN";
    if (std::isinf(*real)) return *real < 0 ? "-Infinity" : "Infinity";
    return FormatDouble(*real);
  }
  const Int128 number = std::get<Int128>(value);
  if (type.id == TypeId::kBool) return number != 0 ? "true" : "false";
  if (type.id == TypeId::kDate) return FormatDate(static_cast<int64_t>(number));
  if (type.id != TypeId::kTimestamp && type.id != TypeId::kTimestampNtz) {
    return FormatDecimal(number, type.scale);
  }
  std::optional<std::string> text = FormatTimestamp(static_cast<int64_t>(number), 6);
  if (text && type.id == TypeId::kTimestamp) *text += 'Z';
  if (text && type.id == TypeId::kTimestampNtz) std::replace(text->begin(), text->end(), 'T', ' ');
  return text;
}

std::optional<Int128> ParseDecimal(std::string_view text, int scale, Rounding rounding) {
  const bool negative = TakeSign(text);
  const std::string_view whole = TakeDigits(text);
  const std::string_view fraction = Take(text, '.') ? TakeDigits(text) : std::string_view();
  int exponent = 0;
  if (Take(text, 'e') || Take(text, 'E')) {
    const bool negative_exponent = TakeSign(text);
    exponent = TakeNumber(text, 1, 3);
    if (exponent < 0) return std::nullopt;
    if (negative_exponent) exponent = -exponent;
  }
  if (!text.empty() || (whole.empty() && fraction.empty())) return std::nullopt;

  // `places` counts the digits still to come before the result's units end.
  int64_t places = static_cast<int64_t>(whole.size()) + exponent + scale;
  static const Int128 kLimit = PowerOfTen(kMaxDecimalDigits - 1);
  Int128 magnitude = 0;
  bool inexact = false;
  for (const std::string_view digits : {whole, fraction}) {
    for (const char digit : digits) {
      if (places-- <= 0) {
        inexact |= digit != '0';
        continue;
      }
      if (magnitude >= kLimit) return std::nullopt;
      magnitude = magnitude * 10 + (digit - '0');
    }
  }
  for (; places > 0; --places) {
    if (magnitude >= kLimit) return std::nullopt;
    magnitude *= 10;
  }
  if (inexact && rounding == Rounding::kExact) return std::nullopt;
  if (inexact && negative == (rounding == Rounding::kDown)) ++magnitude;
  return negative ? -magnitude : magnitude;
}

std::optional<int64_t> ParseDate(std::string_view text) {
  const std::optional<int64_t> days = TakeDate(text);
  if (!days || !text.empty() || *days != static_cast<int32_t>(*days)) return std::nullopt;
  return days;
}

std::optional<int64_t> ParseTimestamp(std::string_view text) {
  const std::optional<int64_t> days = TakeDate(text);
  if (!days) return std::nullopt;
  std::optional<int64_t> time = 0;
  if (!text.empty()) time = Take(text, 'T') || Take(text, ' ') ? TakeTime(text) : std::nullopt;
  const std::optional<int64_t> zone = TakeZone(text);
  if (!time || !zone || !text.empty()) return std::nullopt;
  const Int128 micros = Int128{*days} * kMicrosPerDay + *time - *zone;
  if (micros != static_cast<int64_t>(micros)) return std::nullopt;
  return static_cast<int64_t>(micros);
}

std::optional<Value> ParseValue(std::string_view text, const Type& type, Rounding rounding) {
  if (type.integer() || type.id == TypeId::kDecimal) {
    const std::optional<Int128> number = ParseDecimal(text, type.scale, rounding);
    if (!number || !Holds(type, *number)) return std::nullopt;
    return Value(*number);
  }
  switch (type.id) {
    case TypeId::kBool:
      if (IsWord(text, "true")) return Value(Int128{1});
      if (IsWord(text, "false")) return Value(Int128{0});
      return std::nullopt;
    case TypeId::kFloat:
      return ParseFloating<float>(text);
    case TypeId::kDouble:
      return ParseFloating<double>(text);
    case TypeId::kDate:
      return AsValue(ParseDate(text));
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
      return AsValue(ParseTimestamp(text));
    case TypeId::kString:
    case TypeId::kBinary:
      return Value(std::string(text));
    default:
      return std::nullopt;
  }
}

}  // namespace carbonlake::delta
