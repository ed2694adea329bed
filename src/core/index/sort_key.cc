#include "core/index/sort_key.h"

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

void AppendWord(uint64_t word, std::string* key) { AppendRaw(*key, __builtin_bswap64(word)); }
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

void AppendNullToKey(std::string* key) { *key += kNullMark; }

void AppendToKey(int64_t value, std::string* key) {
  *key += kValueMark;
  AppendWord(static_cast<uint64_t>(value) ^ kSignBit, key);
}

void AppendToKey(Int128 value, std::string* key) {
  AppendToKey(static_cast<int64_t>(value >> 64), key);
  AppendWord(static_cast<uint64_t>(value), key);
}

void AppendToKey(double value, std::string* key) {
  uint64_t bits = std::isnan(value) ? kNanBits : std::bit_cast<uint64_t>(value);
  if (value == 0) bits = 0;
  *key += kValueMark;
  AppendWord((bits & kSignBit) != 0 ? ~bits : bits ^ kSignBit, key);
}

void AppendToKey(std::string_view value, std::string* key) {
  *key += kValueMark;
  for (size_t zero = 0; (zero = value.find('\0')) != std::string_view::npos;) {
    *key += value.substr(0, zero + 1);
    *key += kEscapedZero;
    value.remove_prefix(zero + 1);
  }
  *key += value;
  *key += '\0';
  *key += kEndOfString;
}

std::string EncodeKey(std::span<const Value> values, std::span<const Type> types) {
  std::string key;
  for (size_t i = 0; i < values.size(); ++i) {
    const Value& value = values[i];
    if (IsNull(value)) {
      AppendNullToKey(&key);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      AppendToKey(*text, &key);
    } else if (const auto* real = std::get_if<double>(&value)) {
      AppendToKey(*real, &key);
    } else if (types[i].kind() == Kind::kInt64) {
      AppendToKey(static_cast<int64_t>(std::get<Int128>(value)), &key);
    } else {
      AppendToKey(std::get<Int128>(value), &key);
    }
  }
  return key;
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
