#include "core/parquet/json_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/calendar.h"
#include "core/base/json_writer.h"

namespace carbonlake::parquet {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr int64_t kMicrosPerSecond = 1'000'000;

void AppendDigits(std::string& out, UInt128 value, int min_digits) {
  const size_t begin = out.size();
  for (; value > UINT64_MAX; value /= 10) out += static_cast<char>('0' + value % 10);
  for (auto rest = static_cast<uint64_t>(value); rest > 0; rest /= 10) {
    out += static_cast<char>('0' + rest % 10);
  }
  out.resize(std::max(out.size(), begin + min_digits), '0');
  std::reverse(out.begin() + static_cast<std::ptrdiff_t>(begin), out.end());
}

void AppendDecimal(std::string& out, Int128 value, int scale) {
  if (value < 0) out += '-';
  const auto bits = static_cast<UInt128>(value);
  AppendDigits(out, value < 0 ? -bits : bits, scale + 1);
  if (scale > 0) out.insert(out.end() - scale, '.');
}

void AppendTime(std::string& out, uint64_t micros) {
  const uint64_t seconds = micros / kMicrosPerSecond;
  AppendDigits(out, seconds / 3600, 2);
  AppendDigits(out += ':', seconds / 60 % 60, 2);
  AppendDigits(out += ':', seconds % 60, 2);
  if (micros % kMicrosPerSecond == 0) return;
  AppendDigits(out += '.', micros % kMicrosPerSecond, 6);
  out.erase(out.find_last_not_of('0') + 1);
}

void AppendDateTime(std::string& out, TypeId type, int64_t value) {
  const int64_t days = type == TypeId::kDate ? value : FloorDiv(value, kMicrosPerDay);
  const CivilDate date = CivilFromDays(days);
  AppendDigits(out, date.year > 0 ? date.year : 1 - date.year, 4);
  AppendDigits(out += '-', date.month, 2);
  AppendDigits(out += '-', date.day, 2);
  if (type != TypeId::kDate) AppendTime(out += 'T', value - Int128{days} * kMicrosPerDay);
  if (type == TypeId::kTimestamp) out += "+00:00";
  if (date.year <= 0) out += " BC";
}

void AppendHex(std::string& out, uint8_t byte) {
  out += kHexDigits[byte >> 4];
  out += kHexDigits[byte & 15];
}

void AppendBase64(std::string& out, std::string_view bytes) {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (size_t begin = 0; begin < bytes.size(); begin += 3) {
    const std::string_view group = bytes.substr(begin, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < group.size(); ++i)
      bits |= static_cast<uint8_t>(group[i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) {
      out += i <= group.size() ? kAlphabet[(bits >> (18 - 6 * i)) & 63] : '=';
    }
  }
}

}  // namespace

void AppendJsonInteger(std::string& out, const Type& type, Int128 value) {
  if (type.id == TypeId::kBool) {
    out += value != 0 ? "true" : "false";
  } else if (type.integer() || type.id == TypeId::kDecimal) {
    AppendDecimal(out, value, type.scale);
  } else if (type.id == TypeId::kTime) {
    AppendTime(out += '"', static_cast<uint64_t>(value));
    out += '"';
  } else {
    AppendDateTime(out += '"', type.id, static_cast<int64_t>(value));
    out += '"';
  }
}

void AppendJsonReal(std::string& out, TypeId type, double value) {
  if (!std::isfinite(value)) {
    return AppendJsonString(out, std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
  }
  char text[32];
  const auto written = type == TypeId::kFloat
                           ? std::to_chars(text, std::end(text), static_cast<float>(value))
                           : std::to_chars(text, std::end(text), value);
  out.append(text, written.ptr);
}

void AppendJsonBytes(std::string& out, TypeId type, std::string_view value) {
  if (type != TypeId::kBinary && type != TypeId::kUuid) return AppendJsonString(out, value);
  out += '"';
  if (type == TypeId::kBinary) {
    AppendBase64(out, value);
  } else {
    for (size_t i = 0; i < value.size(); ++i) {
      if (i == 4 || i == 6 || i == 8 || i == 10) out += '-';
      AppendHex(out, value[i]);
    }
  }
  out += '"';
}

}  // namespace carbonlake::parquet
