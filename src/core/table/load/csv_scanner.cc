#include "core/table/load/csv_scanner.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <bit>
#include <cstring>

namespace carbonlake {
namespace {

constexpr ptrdiff_t kStopBlockBytes = 64;
static_assert(kStopBlockBytes <= Buffer::kPaddingBytes);

bool IsLineEnd(char byte) { return byte == '\n' || byte == '\r'; }
bool Is(char byte, int wanted) { return static_cast<unsigned char>(byte) == wanted; }
bool IsPadding(char byte, const CsvDialect& dialect) {
  return byte == ' ' && dialect.delimiter != ' ';
}

uint64_t StopBits(const char* block, char delimiter) {
  uint64_t bits = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (int i = 0; i < kStopBlockBytes; i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + i));
    const auto equal = [&](char byte) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)); };
    const __m128i stops = _mm_or_si128(equal(delimiter), _mm_or_si128(equal('\n'), equal('\r')));
    bits |= static_cast<uint64_t>(_mm_movemask_epi8(stops)) << i;
  }
#else
  for (int i = 0; i < kStopBlockBytes; ++i) {
    bits |= static_cast<uint64_t>(block[i] == delimiter || IsLineEnd(block[i])) << i;
  }
#endif
  return bits;
}

// `end` if there is no such byte.
const char* FindByte(const char* from, const char* end, int byte) {
  const void* found = std::memchr(from, byte, end - from);
  return found != nullptr ? static_cast<const char*>(found) : end;
}

bool IsEscape(const char* at, const char* end, const CsvDialect& dialect) {
  return Is(*at, dialect.escape) && at + 1 < end &&
         (Is(at[1], dialect.quote) || Is(at[1], dialect.escape));
}

// `end` if the quote is never closed.
const char* FindClosingQuote(const char* opening, const char* end, const CsvDialect& dialect,
                             bool* has_escapes) {
  for (const char* at = opening + 1; at < end; ++at) {
    if (dialect.escape == dialect.quote) at = FindByte(at, end, dialect.quote);
    if (at == end) break;
    if (IsEscape(at, end, dialect)) {
      *has_escapes = true;
      ++at;
    } else if (Is(*at, dialect.quote)) {
      return at;
    }
  }
  return end;
}

std::string_view WithoutEscapes(std::string_view text, const CsvDialect& dialect, Arena* arena) {
  char* copy = arena->Allocate(text.size());
  size_t size = 0;
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at < end; ++at) {
    if (IsEscape(at, end, dialect)) ++at;
    copy[size++] = *at;
  }
  return {copy, size};
}

bool StartsField(const char* at, const char* begin, const CsvDialect& dialect) {
  while (at > begin && IsPadding(at[-1], dialect)) --at;
  return at == begin || at[-1] == dialect.delimiter || IsLineEnd(at[-1]);
}

// Null unless the field that starts at `at` is quoted.
const char* FindOpeningQuote(const char* at, const char* end, const CsvDialect& dialect) {
  while (at < end && IsPadding(*at, dialect)) ++at;
  return at < end && Is(*at, dialect.quote) ? at : nullptr;
}

}  // namespace

size_t WholeRecordsBytes(std::string_view text, const CsvDialect& dialect) {
  if (text.ends_with('\r')) text.remove_suffix(1);  // A line feed may follow.
  const char* begin = text.data();
  const char* end = begin + text.size();
  const char* whole_end = begin;
  for (const char* at = begin; at < end; ++at) {
    const char* quote =
        dialect.quote == CsvDialect::kNoQuote ? end : FindByte(at, end, dialect.quote);
    const char* line = quote;
    while (line > at && !IsLineEnd(line[-1])) --line;
    if (line > at) whole_end = line;
    if (quote == end) break;
    bool has_escapes = false;
    at = StartsField(quote, begin, dialect) ? FindClosingQuote(quote, end, dialect, &has_escapes)
                                            : quote;
    if (at == end) break;
  }
  return whole_end - begin;
}

std::string_view TrimBlanks(std::string_view text) {
  const auto is_blank = [](char byte) { return byte == ' ' || byte == '\t'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

inline void CsvScanner::Stops::Load() {
  mask = StopBits(block, delimiter);
  if (end - block >= kStopBlockBytes) return;
  const uint64_t end_bit = uint64_t{1} << (end - block);
  mask = (mask & (end_bit - 1)) | end_bit;
}

inline const char* CsvScanner::Stops::Next() {
  while (mask == 0) {
    block += kStopBlockBytes;
    Load();
  }
  const char* stop = block + std::countr_zero(mask);
  mask &= mask - 1;
  return stop;
}

CsvScanner::CsvScanner(std::string_view text, const CsvDialect& dialect, Arena* arena)
    : dialect_(dialect),
      arena_(*arena),
      position_(text.data()),
      stops_{text.data(), text.data() + text.size(), 0, dialect.delimiter},
      fields_(64) {
  if (!text.empty()) stops_.Load();
}

bool CsvScanner::Next() {
  if (position_ == stops_.end) return false;
  damage_ = CsvDamage::kNone;

  // Locals, because a store to a field could otherwise be taken to change any member.
  Stops stops = stops_;
  const int quote = dialect_.quote;
  const char* at = position_;
  const char* stop = nullptr;
  size_t count = 0;
  for (;; at = stop + 1) {
    if (count == fields_.size()) [[unlikely]] {
      fields_.resize(std::min(2 * count, kMaxFields + 1));
      count = std::min(count, kMaxFields);
    }
    CsvField* field = &fields_[count++];
    const char* opening =
        Is(*at, quote) || *at == ' ' ? FindOpeningQuote(at, stops.end, dialect_) : nullptr;
    if (opening == nullptr) [[likely]] {
      stop = stops.Next();
      *field = {at, static_cast<uint32_t>(stop - at), false};
    } else {
      stops_ = stops;
      stop = TakeQuoted(opening, count - 1, field);
      stops = stops_;
    }
    if (stop == stops.end || *stop != stops.delimiter) break;
  }

  num_fields_ = count;
  record_ = {position_, stop};
  if (stop < stops.end) {
    if (*stop == '\r' && stop + 1 < stops.end && stop[1] == '\n') stop = stops.Next();
    ++stop;
    ++num_line_ends_;
  }
  position_ = stop;
  stops_ = stops;
  return true;
}

const char* CsvScanner::TakeQuoted(const char* opening, size_t index, CsvField* field) {
  bool has_escapes = false;
  const char* closing = FindClosingQuote(opening, stops_.end, dialect_, &has_escapes);
  std::string_view text(opening + 1, closing);
  if (has_escapes) text = WithoutEscapes(text, dialect_, &arena_);
  *field = {text.data(), static_cast<uint32_t>(text.size()), true};

  const char* stop = stops_.Next();
  for (; stop < closing; stop = stops_.Next()) {
    const bool starts_crlf = *stop == '\r' && stop + 1 < closing && stop[1] == '\n';
    if (IsLineEnd(*stop) && !starts_crlf) ++num_line_ends_;
  }
  if (closing == stops_.end) {
    Damage(CsvDamage::kUnclosedQuote, index);
  } else if (stop > closing + 1 && !TrimBlanks({closing + 1, stop}).empty()) {
    Damage(CsvDamage::kTextAfterQuote, index);
  }
  return stop;
}

void CsvScanner::Damage(CsvDamage damage, size_t index) {
  if (damage_ != CsvDamage::kNone) return;
  damage_ = damage;
  damaged_field_ = index;
}

}  // namespace carbonlake
