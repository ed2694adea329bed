#include "core/base/value.h"

namespace carbonlake {

int Compare(const Value& a, const Value& b) {
  if (const auto* integer = std::get_if<Int128>(&a)) {
    const Int128 other = std::get<Int128>(b);
    return int{*integer > other} - int{*integer < other};
  }
  if (const auto* real = std::get_if<double>(&a)) return CompareDoubles(*real, std::get<double>(b));
  return std::get<std::string>(a).compare(std::get<std::string>(b));
}

std::optional<Value> Widen(const Value& value, const Type& from, const Type& to) {
  const auto* integer = std::get_if<Int128>(&value);
  if (integer == nullptr) return value;
  if (to.floating()) return Value(static_cast<double>(*integer));
  const bool to_micros = from.id == TypeId::kDate && to.id == TypeId::kTimestampNtz;
  const Int128 factor = to_micros ? kMicrosPerDay : PowerOfTen(to.scale - from.scale);
  Int128 result = 0;
  if (__builtin_mul_overflow(*integer, factor, &result)) return std::nullopt;
  if (to.kind() == Kind::kInt64 && result != static_cast<int64_t>(result)) return std::nullopt;
  return Value(result);
}

Bounds Bounds::Exactly(const Value& value) {
  const auto* real = std::get_if<double>(&value);
  return {.min = value,
          .max = value,
          .may_have_null = IsNull(value),
          .may_have_value = !IsNull(value),
          .may_have_nan = real != nullptr && std::isnan(*real)};
}

Bounds Widen(const Bounds& bounds, const Type& from, const Type& to) {
  Bounds result = bounds;
  result.min = Widen(bounds.min, from, to).value_or(Value());
  result.max = Widen(bounds.max, from, to).value_or(Value());
  if (!from.floating()) result.may_have_nan = false;
  return result;
}

}  // namespace carbonlake
