#include "core/parquet/converter.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/buffer.h"
#include "core/parquet/byte_reader.h"
#include "core/parquet/limits.h"

namespace carbonlake::parquet {
namespace {

using Source = Converter::Source;

constexpr Int128 kMaxInt128 = static_cast<Int128>(~UInt128{0} >> 1);
constexpr int64_t kJulianDayOf1970 = 2'440'588;

bool IsTimestamp(TypeId id) { return id == TypeId::kTimestamp || id == TypeId::kTimestampNtz; }

// Beyond widening, what writers do in practice: they leave annotations out, and disagree with the
// table on signedness and on time zones. Values are checked against the range of `to`.
bool IsReadable(const Leaf& leaf, const Type& from, const Type& to) {
  if (CanWiden(from, to) || (IsTimestamp(from.id) && IsTimestamp(to.id))) return true;
  if (from.id == TypeId::kUInt64) return to.id == TypeId::kInt64;
  if (from.integer() && leaf.physical == PhysicalType::kInt32) {
    return (to.integer() && to.id != TypeId::kUInt64) || to.id == TypeId::kDate;
  }
  const bool is_text = from.id == TypeId::kBinary || from.id == TypeId::kString;
  return is_text && (to.id == TypeId::kString || to.id == TypeId::kJson);
}

Source SourceOf(const Leaf& leaf, const Type& natural) {
  if (leaf.is_interval) return Source::kInterval;
  if (leaf.IsLongDecimal()) return Source::kLongDecimal;
  switch (leaf.physical) {
    case PhysicalType::kBoolean:
      return Source::kBool;
    case PhysicalType::kInt32:
      return leaf.is_unsigned() ? Source::kUInt32 : Source::kInt32;
    case PhysicalType::kInt64:
      return leaf.is_unsigned() ? Source::kUInt64 : Source::kInt64;
    case PhysicalType::kInt96:
      return Source::kInt96;
    case PhysicalType::kFloat:
      return Source::kFloat;
    case PhysicalType::kDouble:
      return Source::kDouble;
    default:
      if (natural.id == TypeId::kDecimal) return Source::kBigEndian;
      return natural.id == TypeId::kFloat ? Source::kFloat16 : Source::kBytes;
  }
}

Int128 FromInt96(const char* bytes) {
  const Int128 days = int64_t{LoadUnaligned<int32_t>(bytes + 8)} - kJulianDayOf1970;
  const Int128 micros = days * kMicrosPerDay + FloorDiv(LoadUnaligned<int64_t>(bytes), 1000);
  // Spark moves microseconds to the Julian epoch in 64 bits, so its latest ones wrap around.
  const Int128 wrapped_from = Int128{INT64_MIN} - Int128{kJulianDayOf1970} * kMicrosPerDay;
  return micros < INT64_MIN && micros >= wrapped_from ? micros + (Int128{1} << 64) : micros;
}

int64_t FromShortBigEndian(const char* bytes, size_t size_bytes) {
  return static_cast<int64_t>(__builtin_bswap64(LoadUnaligned<uint64_t>(bytes))) >>
         (64 - 8 * size_bytes);
}

Int128 FromBigEndian(const char* bytes, size_t size_bytes) {
  if (size_bytes == 0) return 0;
  // Bytes beyond sixteen may only extend the sign.
  for (; size_bytes > sizeof(Int128); ++bytes, --size_bytes) {
    if (static_cast<int8_t>(bytes[0]) != static_cast<int8_t>(bytes[1]) >> 7) return kMaxInt128;
  }
  const UInt128 bits = UInt128{__builtin_bswap64(LoadUnaligned<uint64_t>(bytes))} << 64 |
                       __builtin_bswap64(LoadUnaligned<uint64_t>(bytes + 8));
  return static_cast<Int128>(bits) >> (128 - 8 * size_bytes);
}

double FromFloat16(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(fraction + (exponent == 0 ? 0 : 1024), std::max(exponent, 1) - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits >> 15) != 0 ? -magnitude : magnitude;
}

template <typename T, typename Function>
void ForEach(StoredValues values, const Function& function) {
  for (size_t i = 0; i < values.count; ++i) {
    function(i, LoadUnaligned<T>(values.data + i * sizeof(T)));
  }
}

template <typename T, typename From>
T Clamp(From value) {
  if constexpr (sizeof(From) > sizeof(T)) {
    return static_cast<T>(std::clamp<Int128>(value, INT64_MIN, INT64_MAX));
  } else {
    return value;
  }
}

// Big-endian two's complement, by long division.
void AppendLongDecimal(std::string_view stored, int scale, std::string& out) {
  if (stored.size() > kMaxLongDecimalDigits) ThrowCorrupt("a decimal exceeds its precision");
  std::vector<uint8_t> magnitude(stored.begin(), stored.end());
  if (!magnitude.empty() && magnitude[0] >= 0x80) {
    out += '-';
    bool carry = true;
    for (auto byte = magnitude.rbegin(); byte != magnitude.rend(); ++byte) {
      *byte = ~*byte + (carry ? 1 : 0);
      carry = carry && *byte == 0;
    }
  }
  std::string digits;  // Lowest first.
  for (auto first = magnitude.begin(); true;) {
    while (first != magnitude.end() && *first == 0) ++first;
    if (first == magnitude.end() && std::ssize(digits) > scale) break;
    int remainder = 0;
    for (auto byte = first; byte != magnitude.end(); ++byte) {
      remainder = remainder * 256 + *byte;
      *byte = remainder / 10;
      remainder %= 10;
    }
    digits += static_cast<char>('0' + remainder);
  }
  if (scale > 0) digits.insert(scale, 1, '.');
  out.append(digits.rbegin(), digits.rend());
}

// As ISO 8601. The format says that the parts are unsigned, but writers store negative months
// and days.
void AppendInterval(std::string_view stored, std::string& out) {
  ByteReader in(stored);
  const auto months = in.Read<int32_t>();
  const auto days = in.Read<int32_t>();
  const auto millis = in.Read<uint32_t>();
  out += Cat('P', months, 'M', days, "DT", millis / 1000, '.', Cat(1000 + millis % 1000).substr(1),
             'S');
}

template <typename T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

}  // namespace

std::optional<Converter> Converter::Make(const Leaf& leaf, const Type& type) {
  const std::optional<Type> natural = leaf.NaturalType();
  if (!natural || !IsReadable(leaf, *natural, type)) return std::nullopt;
  Converter converter;
  converter.type_ = type;
  converter.kind_ = type.kind();
  converter.source_ = SourceOf(leaf, *natural);
  converter.width_bytes_ = leaf.width_bytes;
  converter.stored_scale_ = leaf.logical.scale;
  const bool has_unit = natural->id == TypeId::kTime || IsTimestamp(natural->id);
  if (type.id == TypeId::kDecimal) {
    converter.factor_ = PowerOfTen(type.scale - natural->scale);
  } else if (natural->id == TypeId::kDate && type.id == TypeId::kTimestampNtz) {
    converter.factor_ = kMicrosPerDay;
  } else if (has_unit && converter.source_ != Source::kInt96) {
    converter.factor_ = leaf.logical.unit == TimeUnit::kMillis ? 1000 : 1;
    converter.from_nanos_ = leaf.logical.unit == TimeUnit::kNanos;
  }
  converter.SetRange();
  return converter;
}

void Converter::SetRange() {
  const auto set = [this](Int128 lowest, Int128 highest) {
    lowest_ = lowest;
    highest_ = highest;
  };
  switch (type_.id) {
    case TypeId::kInt8:
      return set(INT8_MIN, INT8_MAX);
    case TypeId::kInt16:
      return set(INT16_MIN, INT16_MAX);
    case TypeId::kInt32:
    case TypeId::kDate:
      return set(INT32_MIN, INT32_MAX);
    case TypeId::kInt64:  // An unsigned value that is too large wraps around.
      return set(source_ == Source::kUInt64 ? 0 : INT64_MIN, INT64_MAX);
    case TypeId::kUInt64:
      return set(0, UINT64_MAX);
    case TypeId::kDecimal:
      return set(1 - PowerOfTen(type_.precision), PowerOfTen(type_.precision) - 1);
    case TypeId::kTime:
      return set(0, kMicrosPerDay);
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:  // A value that was clamped must not pass.
      if (factor_ != 1 || source_ == Source::kInt96) set(INT64_MIN + 1, INT64_MAX - 1);
      return;
    default:
      return;
  }
}

// Calls function(index, value) with the narrowest C++ type that holds the stored integers.
template <typename Function>
void Converter::ForEachInteger(const StoredValues& values, const Function& function) const {
  if (source_ == Source::kBool) return ForEach<uint8_t>(values, function);
  if (source_ == Source::kInt32) return ForEach<int32_t>(values, function);
  if (source_ == Source::kUInt32) return ForEach<uint32_t>(values, function);
  if (source_ == Source::kInt64) return ForEach<int64_t>(values, function);
  if (source_ == Source::kUInt64) return ForEach<uint64_t>(values, function);
  const auto [count, data, offsets] = values;
  const size_t width = width_bytes_;
  if (source_ == Source::kInt96) {
    for (size_t i = 0; i < count; ++i) function(i, FromInt96(data + i * width));
  } else if (width == 0) {
    for (size_t i = 0; i < count; ++i) {
      function(i, FromBigEndian(data + offsets[i], offsets[i + 1] - offsets[i]));
    }
  } else if (width <= sizeof(int64_t)) {
    for (size_t i = 0; i < count; ++i) function(i, FromShortBigEndian(data + i * width, width));
  } else {
    for (size_t i = 0; i < count; ++i) function(i, FromBigEndian(data + i * width, width));
  }
}

template <typename T>
void Converter::ConvertIntegers(const StoredValues& values, T* out) const {
  ForEachInteger(values, [out](size_t i, auto value) { out[i] = Clamp<T>(value); });
  T* const end = out + values.count;
  if (from_nanos_) {
    std::transform(out, end, out, [](T nanos) { return FloorDiv(nanos, 1000); });
  } else if (factor_ != 1) {
    const T factor = static_cast<T>(factor_);
    const T largest = Clamp<T>(kMaxInt128);
    const T limit = largest / factor;
    std::transform(out, end, out, [=](T value) {
      return value > limit ? largest : value < -limit ? -largest - 1 : value * factor;
    });
  }
}

void Converter::Convert(const StoredValues& values, int64_t* out) const {
  ConvertIntegers(values, out);
}

void Converter::Convert(const StoredValues& values, Int128* out) const {
  ConvertIntegers(values, out);
}

void Converter::Convert(const StoredValues& values, double* out) const {
  const auto store = [out](size_t i, auto value) { out[i] = value; };
  if (source_ == Source::kDouble) {
    std::memcpy(out, values.data, values.count * sizeof(double));
  } else if (source_ == Source::kFloat) {
    ForEach<float>(values, store);
  } else if (source_ == Source::kFloat16) {
    ForEach<uint16_t>(values, [out](size_t i, uint16_t bits) { out[i] = FromFloat16(bits); });
  } else {
    ForEach<int32_t>(values, store);  // No wider integer converts, so none is negative by mistake.
  }
}

void Converter::AppendText(std::string_view stored, std::string& out) const {
  if (source_ == Source::kInterval) return AppendInterval(stored, out);
  AppendLongDecimal(stored, stored_scale_, out);
}

Value Converter::ConvertOne(std::string_view stored) const {
  if (makes_text()) return {};
  if (kind_ == Kind::kBytes) return std::string(stored);
  constexpr size_t kLongestBytes = 32;
  if (stored.empty() || stored.size() > kLongestBytes ||
      (width_bytes_ != 0 && stored.size() != width_bytes_)) {
    return {};
  }
  char padded[kLongestBytes + Buffer::kPaddingBytes] = {};
  const uint32_t offsets[] = {0, static_cast<uint32_t>(stored.copy(padded, kLongestBytes))};
  const StoredValues values{1, padded, offsets};
  if (kind_ == Kind::kDouble) {
    double real = 0;
    Convert(values, &real);
    return real;
  }
  Int128 integer = 0;
  Convert(values, &integer);
  return Fits(integer) ? Value(integer) : Value();
}

std::optional<std::string> Converter::ToStored(const Value& value) const {
  if (makes_text()) return std::nullopt;
  if (const auto* bytes = std::get_if<std::string>(&value)) return *bytes;
  if (const auto* real = std::get_if<double>(&value)) {
    if (std::isnan(*real)) return std::nullopt;
    if (source_ == Source::kDouble) return BytesOf(*real);
    if (source_ == Source::kFloat) return BytesOf(static_cast<float>(*real));
    return std::nullopt;
  }
  const auto* integer = std::get_if<Int128>(&value);
  if (integer == nullptr || from_nanos_ || *integer % factor_ != 0) return std::nullopt;
  std::string stored = BytesOf(*integer / factor_);
  const bool is_plain = source_ >= Source::kInt32 && source_ <= Source::kUInt64;
  const bool is_fixed = source_ == Source::kBigEndian && width_bytes_ != 0;
  if ((!is_plain && !is_fixed) || width_bytes_ > stored.size()) return std::nullopt;
  stored.resize(width_bytes_);
  if (is_fixed) std::reverse(stored.begin(), stored.end());
  return stored;
}

}  // namespace carbonlake::parquet
