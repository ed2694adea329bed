// The common spellings of numbers. Each function gives what PostgreSQL's input function would, or
// returns false to leave the text to that. Texts are readable Buffer::kPaddingBytes past their end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/buffer.h"
#include "core/base/types.h"

namespace carbonlake {

// Takes `count` digits, from one to eight, out of the low bytes of `word`. It has no loop, as the
// lengths of a column's values are hard to predict.
inline bool ParseDigitWord(uint64_t word, size_t count, uint64_t* out) {
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  uint64_t digits = (word ^ ('0' * kOnes)) << (64 - 8 * count);
  if (((digits | (digits + 0x76 * kOnes)) & (0x80 * kOnes)) != 0) return false;
  digits = (digits * 10 + (digits >> 8)) & 0x00ff'00ff'00ff'00ff;
  digits = (digits * 100 + (digits >> 16)) & 0x0000'ffff'0000'ffff;
  *out = (digits * 10'000 + (digits >> 32)) & 0xffff'ffff;
  return true;
}

bool ParseLongDigits(std::string_view text, uint64_t* out);

// From 1 to 19 digits.
inline bool ParseDigits(std::string_view text, uint64_t* out) {
  if (text.size() - 1 >= sizeof(uint64_t)) return ParseLongDigits(text, out);
  return ParseDigitWord(LoadUnaligned<uint64_t>(text.data()), text.size(), out);
}

// Removes a leading minus sign, and says whether there was one.
inline bool TakeMinus(std::string_view* text) {
  const bool negative = text->starts_with('-');
  text->remove_prefix(negative ? 1 : 0);
  return negative;
}

inline bool ParseIntegerText(std::string_view text, uint64_t max, int64_t* out) {
  const bool negative = TakeMinus(&text);
  uint64_t magnitude = 0;
  if (!ParseDigits(text, &magnitude) || magnitude > max) return false;
  *out = negative ? -static_cast<int64_t>(magnitude) : static_cast<int64_t>(magnitude);
  return true;
}

// The unscaled value, rounded half away from zero. The first takes up to 18 digits of precision.
bool ParseDecimalText(std::string_view text, int precision, int scale, int64_t* out);
bool ParseDecimalText(std::string_view text, int precision, int scale, Int128* out);

bool ParseDoubleText(std::string_view text, double* out);
bool ParseFloatText(std::string_view text, double* out);

struct NumberStyle {
  bool decimal_comma = false;
  std::string thousands;  // A space stands for the no-break spaces too.

  bool plain() const { return !decimal_comma && thousands.empty(); }
};

// Respells a number with a decimal point and no other separator. False if it has a separator that
// the style does not allow there.
bool RespellNumber(std::string_view text, const NumberStyle& style, std::string* out);

}  // namespace carbonlake
