#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/exec/arithmetic.h"

namespace carbonlake::exec {
namespace {

// PostgreSQL's timestamps end with the year 294276, and ours, counted from 1970, a little sooner.
constexpr int64_t kMaxTimestampDays = std::numeric_limits<int64_t>::max() / kMicrosPerDay;

[[noreturn]] void ThrowDivisionByZero() {
  throw Error(ErrorCode::kDivisionByZero, "division by zero");
}

// Calls `function(a, b, &result)` for each row without a NULL. False if any call reported overflow.
template <typename T, typename Function>
bool Combine(const Vector& a, const Vector& b, Vector* out, Function function) {
  const T* __restrict left = a.data<T>();
  const T* __restrict right = b.data<T>();
  const uint32_t size = a.size;
  T* __restrict results = out->MakeFlat<T>(size);
  if (a.valid == nullptr && b.valid == nullptr) {
#pragma GCC unroll 4
    for (uint32_t i = 0; i < size; ++i) {
      if (function(left[i], right[i], &results[i])) [[unlikely]]
        return false;
    }
    return true;
  }
  uint8_t* valid = out->MakeValid();
  for (uint32_t i = 0; i < size; ++i) {
    valid[i] = a.IsValid(i) && b.IsValid(i);
    results[i] = 0;
    if (valid[i] != 0 && function(left[i], right[i], &results[i])) return false;
  }
  return true;
}

template <typename T>
bool IntegerArithmetic(Op op, const Vector& a, const Vector& b, Vector* out) {
  switch (op) {
    case Op::kAdd:
      return Combine<T>(a, b, out, [](T x, T y, T* r) { return __builtin_add_overflow(x, y, r); });
    case Op::kSubtract:
      return Combine<T>(a, b, out, [](T x, T y, T* r) { return __builtin_sub_overflow(x, y, r); });
    case Op::kMultiply:
      return Combine<T>(a, b, out, [](T x, T y, T* r) { return __builtin_mul_overflow(x, y, r); });
    default:
      return Combine<T>(a, b, out, [op](T x, T y, T* r) {
        if (y == 0) ThrowDivisionByZero();
        // The least integer over -1 traps.
        if (y == -1) return __builtin_sub_overflow(T{0}, op == Op::kDivide ? x : T{0}, r);
        *r = op == Op::kDivide ? x / y : x % y;
        return false;
      });
  }
}

void CheckIntegers(const Type& type, const Vector& vector) {
  if (type.id != TypeId::kInt16 && type.id != TypeId::kInt32) return;
  const int bits = type.id == TypeId::kInt16 ? 16 : 32;
  const uint64_t* values = vector.data<uint64_t>();
  uint64_t all = 0;
  for (uint32_t i = 0; i < vector.size; ++i) all |= values[i] + (uint64_t{1} << (bits - 1));
  if (all >> bits != 0) ThrowOutOfRange(type);
}

// Rounding a double result to float gives the float operation's result, for all four operations.
template <typename Operation>
bool FloatArithmetic(Op op, bool single, const Vector& a, const Vector& b, Vector* out,
                     Operation operation) {
  return Combine<double>(a, b, out, [=](double x, double y, double* result) {
    const double r = single ? static_cast<float>(operation(x, y)) : operation(x, y);
    *result = r;
    if (std::isnormal(r)) [[likely]]
      return false;
    if (op == Op::kDivide && y == 0 && !std::isnan(x)) ThrowDivisionByZero();
    const bool scaled = op == Op::kMultiply ? y != 0 : op == Op::kDivide && !std::isinf(y);
    if (r == 0 && x != 0 && scaled) {
      throw Error(ErrorCode::kNumericOutOfRange, "value out of range: underflow");
    }
    return std::isinf(r) && !std::isinf(x) && !std::isinf(y);
  });
}

bool FloatArithmetic(Op op, bool single, const Vector& a, const Vector& b, Vector* out) {
  if (op == Op::kAdd) return FloatArithmetic(op, single, a, b, out, std::plus<>());
  if (op == Op::kSubtract) return FloatArithmetic(op, single, a, b, out, std::minus<>());
  if (op == Op::kMultiply) return FloatArithmetic(op, single, a, b, out, std::multiplies<>());
  return FloatArithmetic(op, single, a, b, out, std::divides<>());
}

void Rescale(const Type& to, Int128 factor, const Vector& in, Vector* out) {
  bool overflow = in.kind != Kind::kInt64;
  const auto multiply = [&]<typename T>(T value) {
    overflow |= __builtin_mul_overflow(value, factor, &value);
    return value;
  };
  if (!overflow) MapValues<int64_t, int64_t>(in, out, multiply);
  if (overflow && to.kind() == Kind::kInt128) {
    overflow = false;
    Vector scratch;
    MapValues<Int128, Int128>(WithKind(in, Kind::kInt128, &scratch), out, multiply);
  }
  if (overflow) ThrowOutOfRange(to);
}

}  // namespace

void ThrowOutOfRange(const Type& type) {
  const char* message = "value overflows numeric format";
  if (type.id == TypeId::kInt16) message = "smallint out of range";
  if (type.id == TypeId::kInt32) message = "integer out of range";
  if (type.id == TypeId::kInt64) message = "bigint out of range";
  if (type.floating()) message = "value out of range: overflow";
  throw Error(ErrorCode::kNumericOutOfRange, message);
}

const Vector& WithKind(const Vector& in, Kind kind, Vector* scratch) {
  if (in.kind == kind) return in;
  MapValues<int64_t, Int128>(in, scratch, [](int64_t value) { return value; });
  return *scratch;
}

void Arithmetic(Op op, const Type& type, const Vector& a, const Vector& b, Vector* out) {
  bool fits = false;
  if (type.floating()) {
    fits = FloatArithmetic(op, type.id == TypeId::kFloat, a, b, out);
  } else if (a.kind == Kind::kInt64 && b.kind == Kind::kInt64) {
    fits = IntegerArithmetic<int64_t>(op, a, b, out);
  }
  if (!fits && type.kind() == Kind::kInt128) {
    Vector left;
    Vector right;
    fits = IntegerArithmetic<Int128>(op, WithKind(a, Kind::kInt128, &left),
                                     WithKind(b, Kind::kInt128, &right), out);
  }
  if (!fits) ThrowOutOfRange(type);
  CheckIntegers(type, *out);
}

void Cast(const Type& from, const Type& to, const Vector& in, Vector* out) {
  if (to.id == TypeId::kFloat) {
    MapValues<int64_t, double>(in, out, [](int64_t value) { return static_cast<float>(value); });
  } else if (to.id == TypeId::kDouble && !from.floating()) {
    // For a decimal both operands are exact, so the quotient is rounded once, as strtod would.
    const auto divisor = static_cast<double>(PowerOfTen(from.scale));
    MapValues<int64_t, double>(in, out,
                               [=](int64_t v) { return static_cast<double>(v) / divisor; });
  } else if (to.id == TypeId::kDate) {
    MapValues<int64_t, int64_t>(in, out, [](int64_t v) { return FloorDiv(v, kMicrosPerDay); });
  } else if (to.id == TypeId::kTimestampNtz) {
    MapValues<int64_t, int64_t>(in, out, [](int64_t days) {
      if (days > kMaxTimestampDays || days < -kMaxTimestampDays) {
        throw Error(ErrorCode::kDatetimeOutOfRange, "date out of range for timestamp");
      }
      return days * kMicrosPerDay;
    });
  } else if (to.scale != from.scale) {
    Rescale(to, PowerOfTen(to.scale - from.scale), in, out);
  } else {
    if (to.id < from.id) CheckIntegers(to, in);
    out->View(in);
  }
}

}  // namespace carbonlake::exec
