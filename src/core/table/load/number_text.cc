#include "core/table/load/number_text.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace carbonlake {
namespace {

constexpr size_t kWordDigits = sizeof(uint64_t);
constexpr size_t kMaxWholeDigits = 19;

constexpr auto kTens = [] {
  std::array<uint64_t, kMaxWholeDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

bool IsDecimalDigit(char byte) { return byte >= '0' && byte <= '9'; }

// Digits with at most one point among them, in up to eight bytes.
inline bool ParseShortNumber(std::string_view text, uint64_t* digits, size_t* fraction_digits) {
  if (text.size() - 1 >= kWordDigits) return false;
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  const auto word = LoadUnaligned<uint64_t>(text.data());
  const uint64_t others = word ^ ('.' * kOnes);
  const size_t point = std::countr_zero((others - kOnes) & ~others & (0x80 * kOnes)) / 8;
  if (point >= text.size()) {
    *fraction_digits = 0;
    return ParseDigitWord(word, text.size(), digits);
  }
  const uint64_t before = (uint64_t{1} << (8 * point)) - 1;
  *fraction_digits = text.size() - 1 - point;
  return text.size() > 1 &&
         ParseDigitWord((word & before) | ((word >> 8) & ~before), text.size() - 1, digits);
}

template <typename T>
bool ParseAnyDecimal(std::string_view text, int precision, int scale, T* out) {
  const bool negative = TakeMinus(&text);
  const size_t point = std::min(text.find('.'), text.size());
  std::string_view whole = text.substr(0, point);
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  if (whole.size() + fraction.size() == 0 || fraction.size() > 2 * size_t{kMaxDecimalDigits} ||
      !std::ranges::all_of(whole, IsDecimalDigit) ||
      !std::ranges::all_of(fraction, IsDecimalDigit)) {
    return false;
  }
  if (whole == "0") whole = {};
  if (whole.size() > static_cast<size_t>(precision - scale)) return false;

  T value = 0;
  for (const char digit : whole) value = value * 10 + (digit - '0');
  const auto kept = static_cast<size_t>(scale);
  for (size_t i = 0; i < kept; ++i) {
    value = value * 10 + (i < fraction.size() ? fraction[i] - '0' : 0);
  }
  if (fraction.size() > kept && fraction[kept] >= '5' && ++value == PowerOfTen(precision)) {
    return false;
  }
  *out = negative ? -value : value;
  return true;
}

// PostgreSQL has its own rules for words, and for values out of range.
template <typename T>
bool ParseAnyReal(std::string_view text, double* out) {
  T value = 0;
  const char* end = text.data() + text.size();
  const auto result = fast_float::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end) return false;
  *out = value;
  return std::isnormal(value) || text.find_first_not_of("-0.") == std::string_view::npos;
}

size_t SeparatorBytes(std::string_view text, const std::string& thousands) {
  if (text.starts_with(thousands)) return thousands.size();
  if (thousands != " ") return 0;
  for (const std::string_view space : {"\u00a0", "\u202f", "\u2009"}) {
    if (text.starts_with(space)) return space.size();
  }
  return 0;
}

// Moves the leading digits to `out`. Groups have three digits, or two as in India, but for the
// first; the last has three.
bool TakeGroupedDigits(std::string_view* text, const std::string& thousands, std::string* out) {
  for (bool first = true;; first = false) {
    const size_t count = std::ranges::find_if_not(*text, IsDecimalDigit) - text->begin();
    const bool leading_zero = text->starts_with('0');
    *out += text->substr(0, count);
    text->remove_prefix(count);
    const size_t separator_bytes = SeparatorBytes(*text, thousands);
    if (separator_bytes == 0) return first || count == 3;
    if (count > 3 || count < (first ? 1U : 2U) || (first && leading_zero)) return false;
    text->remove_prefix(separator_bytes);
  }
}

}  // namespace

bool ParseLongDigits(std::string_view text, uint64_t* out) {
  if (text.size() <= kWordDigits || text.size() > kMaxWholeDigits) return false;
  const size_t head = text.size() - kWordDigits;
  uint64_t high = 0;
  uint64_t low = 0;
  if (!ParseDigits(text.substr(0, head), &high) || !ParseDigits(text.substr(head), &low)) {
    return false;
  }
  *out = high * kTens[kWordDigits] + low;
  return true;
}

bool ParseDecimalText(std::string_view text, int precision, int scale, int64_t* out) {
  std::string_view magnitude = text;
  const bool negative = TakeMinus(&magnitude);
  uint64_t digits = 0;
  size_t fraction_digits = 0;
  if (!ParseShortNumber(magnitude, &digits, &fraction_digits) ||
      fraction_digits > static_cast<size_t>(scale)) {
    return ParseAnyDecimal(text, precision, scale, out);
  }
  const size_t shift = scale - fraction_digits;
  if (digits >= kTens[precision - shift]) return false;
  const auto value = static_cast<int64_t>(digits * kTens[shift]);
  *out = negative ? -value : value;
  return true;
}

bool ParseDecimalText(std::string_view text, int precision, int scale, Int128* out) {
  return ParseAnyDecimal(text, precision, scale, out);
}

bool ParseDoubleText(std::string_view text, double* out) {
  std::string_view magnitude = text;
  const bool negative = TakeMinus(&magnitude);
  uint64_t digits = 0;
  size_t fraction_digits = 0;
  if (!ParseShortNumber(magnitude, &digits, &fraction_digits)) {
    return ParseAnyReal<double>(text, out);
  }
  // Both operands are exact, so the quotient is correctly rounded.
  const double value = static_cast<double>(static_cast<int64_t>(digits)) /
                       static_cast<double>(static_cast<int64_t>(kTens[fraction_digits]));
  *out = negative ? -value : value;
  return true;
}

bool ParseFloatText(std::string_view text, double* out) { return ParseAnyReal<float>(text, out); }

bool RespellNumber(std::string_view text, const NumberStyle& style, std::string* out) {
  out->clear();
  if (text.starts_with('-') || text.starts_with('+')) {
    *out += text[0];
    text.remove_prefix(1);
  }
  if (!TakeGroupedDigits(&text, style.thousands, out)) return false;
  for (const char byte : text) {
    if (style.decimal_comma && byte == '.') return false;
    *out += style.decimal_comma && byte == ',' ? '.' : byte;
  }
  return true;
}

}  // namespace carbonlake
