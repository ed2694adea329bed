#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace carbonlake::delta {

inline constexpr uint32_t kMaxCodePoint = 0x10FFFF;

inline bool IsSurrogate(uint32_t code) { return code >= 0xD800 && code <= 0xDFFF; }

// Decodes the character that starts `text`. Returns its length, or 0 if there is no valid one.
inline size_t DecodeUtf8(std::string_view text, uint32_t* code) {
  static constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (text.empty()) return 0;
  *code = static_cast<unsigned char>(text[0]);
  if (*code < 0x80) return 1;
  const size_t length = *code >= 0xF0 ? 4 : *code >= 0xE0 ? 3 : 2;
  if (*code < 0xC0 || *code >= 0xF8 || length > text.size()) return 0;
  *code &= 0x7F >> length;
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
    *code = *code << 6 | (text[i] & 0x3F);
  }
  return *code < kSmallest[length] || *code > kMaxCodePoint || IsSurrogate(*code) ? 0 : length;
}

inline void AppendUtf8(std::string& out, uint32_t code) {
  static constexpr uint32_t kLead[] = {0, 0xC0, 0xE0, 0xF0};
  const int extra = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  out += static_cast<char>(kLead[extra] | code >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

// The longest start of `text` that is valid UTF-8.
inline std::string_view ValidUtf8Prefix(std::string_view text) {
  size_t size = 0;
  uint32_t code = 0;
  while (const size_t length = DecodeUtf8(text.substr(size), &code)) size += length;
  return text.substr(0, size);
}

inline bool IsValidUtf8(std::string_view text) {
  return ValidUtf8Prefix(text).size() == text.size();
}

}  // namespace carbonlake::delta
