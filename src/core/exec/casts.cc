#include "core/exec/casts.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/error.h"
#include "core/exec/arithmetic.h"
#include "core/exec/datetime.h"
#include "core/exec/decimal.h"
#include "core/exec/kernels.h"

namespace carbonlake::exec {
namespace {

void KeepValues(KernelCall& call) { call.out.View(call.arg(0)); }

[[noreturn]] void ThrowFieldOverflow(const Type& type) {
  const int whole_digits = WholeDigits(type);
  throw Error(ErrorCode::kNumericOutOfRange, "numeric field overflow",
              Cat("A field with precision ", type.precision, ", scale ", type.scale,
                  " must round to an absolute value less than ",
                  whole_digits > 0 ? Cat("10^", whole_digits) : "1", "."));
}

// To a type that need not hold every value, at a scale that is no smaller.
Kernel ExactCast(const Type& from, const Type& to) {
  const Int256 factor = Int256::TenTo(to.scale - from.scale);
  const Int256 limit = Int256::TenTo(WholeDigits(to) + from.scale);
  return [=](KernelCall& call) {
    const Vector& in = call.arg(0);
    const auto fits = [&](int64_t value) {
      return Int256(value).Abs() < limit && (factor * value).fits_64();
    };
    const int64_t* values = in.data<int64_t>();
    const Extent extent = in.kind == Kind::kInt64 ? FindExtent(values, in.size) : Extent();
    if (in.kind == Kind::kInt64 && factor.fits_64() && fits(extent.min) && fits(extent.max)) {
      const auto small_factor = static_cast<int64_t>(factor.low());
      MapRows<int64_t>(call, [=](uint32_t i) { return values[i] * small_factor; });
    } else {
      MapWide(call, to, [&](uint32_t i) {
        const Int256 value = WideAt(in, i);
        if (!to.integer() && value.Abs() >= limit) ThrowFieldOverflow(to);
        return value * factor;
      });
    }
    CheckIntegers(to, call.out);
  };
}

// PostgreSQL prints a numeric and parses the text, which rounds once.
template <typename Float>
Kernel DecimalToFloat(int scale) {
  constexpr int64_t kMaxExact = int64_t{1} << std::numeric_limits<Float>::digits;
  constexpr int kMaxExactScale = sizeof(Float) == sizeof(double) ? 22 : 10;
  const auto divisor = static_cast<Float>(PowerOfTen(std::min(scale, kMaxExactScale)));
  return [=](KernelCall& call) {
    const Vector& in = call.arg(0);
    const bool divides = in.kind == Kind::kInt64 && scale <= kMaxExactScale;
    const int64_t* values = in.data<int64_t>();
    MapRows<double>(call, [&](uint32_t i) {
      if (divides && (scale == 0 || (values[i] < kMaxExact && values[i] > -kMaxExact))) {
        return static_cast<Float>(values[i]) / divisor;
      }
      call.bytes.clear();
      WideAt(in, i).AppendTo(call.bytes, scale);
      Float result = 0;
      std::from_chars(call.bytes.data(), call.bytes.data() + call.bytes.size(), result);
      return result;
    });
  };
}

Kernel FloatToInteger(const Type& to) {
  const int bits = to.id == TypeId::kInt16 ? 16 : to.id == TypeId::kInt32 ? 32 : 64;
  const double limit = std::ldexp(1.0, bits - 1);
  return ValueKernel<double, int64_t>([id = to.id, limit](double value) {
    value = std::rint(value);
    if (!(value >= -limit && value < limit)) ThrowOutOfRange(Type::Of(id));
    return static_cast<int64_t>(value);
  });
}

double DoubleToFloat(double value) {
  const auto result = static_cast<float>(value);
  if (std::isinf(result) && !std::isinf(value)) ThrowOutOfRange(Type::Of(TypeId::kFloat));
  if (result == 0 && value != 0) ThrowUnderflow();
  return result;
}

Kernel NumberToText(int scale) {
  return [scale](KernelCall& call) {
    BuildStrings(
        call, [&](uint32_t i, std::string& out) { WideAt(call.arg(0), i).AppendTo(out, scale); });
  };
}

// Each of these sets the kernel of a cast, unless there is none.

void CastExactNumber(const ExprPtr& input, Expr& cast) {
  const Type& from = input->type;
  const Type& to = cast.type;
  if (IsExactNumber(to)) {
    cast.fallible = !CanWiden(from, to);
    cast.kernel = cast.fallible || from.scale != to.scale ? ExactCast(from, to) : KeepValues;
    cast.disorder = 0;
  } else if (to.id == TypeId::kDouble) {
    cast.kernel = DecimalToFloat<double>(from.scale);
    cast.disorder = 0;
  } else if (to.id == TypeId::kFloat && from.precision <= kMaxDecimalDigits) {
    cast.kernel = DecimalToFloat<float>(from.scale);
  } else if (to.id == TypeId::kString && input->display_scale == nullptr) {
    cast.kernel = NumberToText(from.scale);
  }
}

void CastFloat(Expr& cast) {
  cast.fallible = cast.type.id != TypeId::kDouble;
  if (cast.type.id == TypeId::kDouble) cast.kernel = KeepValues;
  if (cast.type.id == TypeId::kFloat) cast.kernel = ValueKernel<double, double>(&DoubleToFloat);
  if (cast.type.integer()) cast.kernel = FloatToInteger(cast.type);
}

void CastMoment(TypeId from, Expr& cast) {
  cast.disorder = 0;
  if (from == TypeId::kTimestampNtz && cast.type.id == TypeId::kDate) {
    cast.kernel =
        ValueKernel<int64_t, int64_t>([](int64_t v) { return FloorDiv(v, kMicrosPerDay); });
  } else if (from == TypeId::kDate && cast.type.id == TypeId::kTimestampNtz) {
    cast.fallible = true;
    cast.kernel = ValueKernel<int64_t, int64_t>([](int64_t days) {
      int64_t micros = 0;
      if (__builtin_mul_overflow(days, kMicrosPerDay, &micros)) {
        throw Error(ErrorCode::kDatetimeOutOfRange, "date out of range for timestamp");
      }
      return micros;
    });
  }
}

// A constant at a greater scale, so that no batch has to rescale it.
ExprPtr WidenConstant(const Expr& constant, const Type& type) {
  const auto* value = std::get_if<Int128>(&constant.value);
  if (value == nullptr || !IsExactNumber(type) || !CanWiden(constant.type, type)) return nullptr;
  const Int256 widened = Int256::TenTo(type.scale - constant.type.scale) * *value;
  return widened.fits_128() ? MakeConstant(widened.low(), type) : nullptr;
}

}  // namespace

Type CommonType(const Type& a, const Type& b) {
  if (a == b) return a;
  if (a.integer() && b.integer()) return a.id > b.id ? a : b;
  if (IsExactNumber(a) && IsExactNumber(b)) {
    return DecimalOf(std::max(WholeDigits(a), WholeDigits(b)), std::max(a.scale, b.scale));
  }
  if (a.floating() && b.floating()) return Type::Of(TypeId::kDouble);
  RefuseExpr(Cat("a mix of ", a.ToString(), " and ", b.ToString(), " is not supported"));
}

ExprPtr WithoutWidening(ExprPtr expr) {
  while (expr->op == Op::kCast) {
    const Type& from = expr->args[0]->type;
    const bool same_numbers = (IsExactNumber(from) && IsExactNumber(expr->type)) ||
                              (from.floating() && expr->type.floating());
    if (!same_numbers || !CanWiden(from, expr->type) || from.scale != expr->type.scale) break;
    expr = expr->args[0];
  }
  return expr;
}

ExprPtr MakeCast(ExprPtr input, Type type) {
  const Type from = input->type;
  if (type.id == TypeId::kDecimal && type.precision == 0 && IsExactNumber(from)) {
    if (from.id == TypeId::kDecimal) return input;
    type = DecimalOf(WholeDigits(from), 0);
  }
  if (from == type && input->display_scale == nullptr) return input;
  if (IsExactNumber(from) && IsExactNumber(type) && type.scale < from.scale) {
    return MakeCast(MakeRounded(Op::kRound, input, type.scale), type);
  }
  if (ExprPtr constant = WidenConstant(*input, type)) return constant;

  Expr cast = {.op = Op::kCast, .type = type, .args = {input}};
  if (IsExactNumber(from)) {
    CastExactNumber(input, cast);
  } else if (from.floating()) {
    CastFloat(cast);
  } else if (from.id == TypeId::kBool && type.integer()) {
    cast.kernel = KeepValues;
  } else {
    CastMoment(from.id, cast);
  }
  if (cast.kernel == nullptr) {
    const auto name = [](const Type& t) {
      return t.id == TypeId::kDecimal ? "numeric" : t.ToString();
    };
    RefuseExpr(Cat("this cast from ", name(from), " to ", name(type), " is not supported"));
  }
  return FinishExpr(std::move(cast));
}

}  // namespace carbonlake::exec
