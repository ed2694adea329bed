#include "core/index/sort_key.h"

#include <algorithm>
#include <bit>

#include "core/base/packed.h"

namespace carbonlake {
namespace {

constexpr char kValueMark = 1;
constexpr char kNullMark = 2;

// What follows a zero byte within a string.
constexpr char kEndOfString = 0;
constexpr char kEscapedZero = '\xff';

constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr uint64_t kNanBits = 0x7ff8'0000'0000'0000;

uint64_t TakeWord(std::string_view& key) { return __builtin_bswap64(TakeRaw<uint64_t>(key)); }

std::optional<Value> TakeString(std::string_view& key) {
  std::string text;
  for (;;) {
    const size_t zero = key.find('\0');
    if (zero == std::string_view::npos || zero + 1 == key.size()) return std::nullopt;
    text += key.substr(0, zero);
    const char next = key[zero + 1];
    key.remove_prefix(zero + 2);
    if (next == kEndOfString) return text;
    if (next != kEscapedZero) return std::nullopt;
    text += '\0';
  }
}

std::optional<Value> TakeValue(std::string_view& key, Kind kind) {
  const auto mark = TakeRaw<char>(key);
  if (mark == kNullMark) return Value();
  if (mark != kValueMark) return std::nullopt;
  if (kind == Kind::kBytes) return TakeString(key);
  if (key.size() < (kind == Kind::kInt128 ? sizeof(Int128) : sizeof(uint64_t))) return std::nullopt;
  const uint64_t word = TakeWord(key);
  if (kind == Kind::kDouble) {
    return std::bit_cast<double>((word & kSignBit) != 0 ? word ^ kSignBit : ~word);
  }
  const Int128 high = static_cast<int64_t>(word ^ kSignBit);
  return kind == Kind::kInt64 ? high : (high << 64) | TakeWord(key);
}

}  // namespace

uint64_t OrderedBits(double value) {
  uint64_t bits = std::isnan(value) ? kNanBits : std::bit_cast<uint64_t>(value);
  if (value == 0) bits = 0;
  return (bits & kSignBit) != 0 ? ~bits : bits ^ kSignBit;
}

inline char* KeyBuilder::Extend(size_t size_bytes) {
  if (size_bytes_ + size_bytes > bytes_.size()) bytes_.resize(size_bytes_ + size_bytes);
  size_bytes_ += size_bytes;
  return &bytes_[size_bytes_ - size_bytes];
}

inline void KeyBuilder::AddWord(uint64_t word) {
  const uint64_t big_endian = __builtin_bswap64(word);
  std::memcpy(Extend(sizeof(word)), &big_endian, sizeof(word));
}

void KeyBuilder::AddNull() { *Extend(1) = kNullMark; }

void KeyBuilder::Add(int64_t value) {
  *Extend(1) = kValueMark;
  AddWord(OrderedBits(value));
}

void KeyBuilder::Add(Int128 value) {
  Add(static_cast<int64_t>(value >> 64));
  AddWord(static_cast<uint64_t>(value));
}

void KeyBuilder::Add(double value) {
  *Extend(1) = kValueMark;
  AddWord(OrderedBits(value));
}

void KeyBuilder::Add(std::string_view value) {
  const bool has_zero = value.find('\0') != std::string_view::npos;
  char* to = Extend(value.size() + (has_zero ? std::count(value.begin(), value.end(), 0) : 0) + 3);
  *to++ = kValueMark;
  if (has_zero) {
    for (const char byte : value) {
      *to++ = byte;
      if (byte == 0) *to++ = kEscapedZero;
    }
  } else {
    to = std::copy(value.begin(), value.end(), to);
  }
  to[0] = 0;
  to[1] = kEndOfString;
}

std::string EncodeKey(std::span<const Value> values, std::span<const Type> types) {
  KeyBuilder builder;
  for (size_t i = 0; i < values.size(); ++i) {
    const Value& value = values[i];
    if (IsNull(value)) {
      builder.AddNull();
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      builder.Add(*text);
    } else if (const auto* real = std::get_if<double>(&value)) {
      builder.Add(*real);
    } else if (types[i].kind() == Kind::kInt64) {
      builder.Add(static_cast<int64_t>(std::get<Int128>(value)));
    } else {
      builder.Add(std::get<Int128>(value));
    }
  }
  return std::string(builder.key());
}

std::optional<std::vector<Value>> DecodeKey(std::string_view key, std::span<const Type> types) {
  std::vector<Value> values;
  while (!key.empty()) {
    if (values.size() == types.size()) return std::nullopt;
    std::optional<Value> value = TakeValue(key, types[values.size()].kind());
    if (!value) return std::nullopt;
    values.push_back(std::move(*value));
  }
  return values;
}

}  // namespace carbonlake
