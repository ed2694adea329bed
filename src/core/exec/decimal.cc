#include "core/exec/decimal.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/base/error.h"
#include "core/exec/arithmetic.h"
#include "core/exec/casts.h"

namespace carbonlake::exec {
namespace {

// So that both halves of Int256::Split() have at most 38 digits.
constexpr int kMaxWideDigits = 75;

// PostgreSQL counts a numeric's digits in groups, and gives a quotient at least so many digits.
constexpr int kGroupDigits = 4;
constexpr int kQuotientDigits = 16;

const Type kScaleType = Type::Of(TypeId::kInt32);

// The group of the digit for 10 to the power of `exponent`.
int GroupOf(int exponent) { return static_cast<int>(FloorDiv(exponent, kGroupDigits)); }

constexpr auto kTens = [] {
  std::array<UInt128, kMaxDecimalDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

uint64_t Magnitude(int64_t value) { return value < 0 ? -static_cast<uint64_t>(value) : value; }

// A number's first group that is not zero: its place, and its value.
struct LeadingGroup {
  int place = 0;
  uint64_t value = 0;

  LeadingGroup(const Vector& in, uint32_t i, int scale) {
    in.kind == Kind::kInt64 ? Find(Magnitude(in.data<int64_t>()[i]), scale)
                            : Find(WideAt(in, i).Abs(), scale);
  }

  // Returns the digits that follow the group, which may be negative.
  int Place(int digits, int scale) {
    place = GroupOf(digits - 1 - scale);
    return place * kGroupDigits + scale;
  }

  void Find(uint64_t number, int scale) {
    if (number == 0) return;
    const int guess = (64 - std::countl_zero(number)) * 1233 >> 12;  // As in Int256::CountDigits().
    const int below = Place(guess + (number >= kTens[guess] ? 1 : 0), scale);
    const auto factor = static_cast<uint64_t>(kTens[std::abs(below)]);
    value = below <= 0 ? number * factor : number / factor;
  }

  void Find(const Int256& number, int scale) {
    if (number <= 0) return;
    const int below = Place(number.CountDigits(), scale);
    const Int256& factor = Int256::TenTo(std::abs(below));
    Int256 rest;
    value =
        static_cast<uint64_t>((below <= 0 ? number * factor : number.Divide(factor, &rest)).low());
  }
};

// What to add to a quotient that was rounded toward zero. `divisor` is positive.
template <typename T>
int Adjustment(Op op, const T& remainder, const T& divisor) {
  if (op == Op::kRound) {
    return remainder < 0 ? -int{-remainder >= divisor + remainder}
                         : int{remainder >= divisor - remainder};
  }
  return op == Op::kFloor ? -int{remainder < 0} : int{op == Op::kCeil && remainder > 0};
}

Int256 DivideRounding(Op op, const Int256& dividend, const Int256& divisor) {
  if (divisor.negative() && !divisor.Abs().negative())
    return DivideRounding(op, -dividend, divisor.Abs());
  if (dividend.fits_128() && divisor.fits_128()) {
    const Int128 quotient = dividend.low() / divisor.low();
    return quotient + Adjustment(op, dividend.low() - quotient * divisor.low(), divisor.low());
  }
  Int256 remainder;
  const Int256 quotient = dividend.Divide(divisor, &remainder);
  return quotient + Adjustment(op, remainder, divisor);
}

// Rounds dividend * 10^shift / divisor. False if that takes more than 128 bits.
bool DivideSmall(int64_t dividend, int shift, int64_t divisor, Int128* quotient) {
  UInt128 scaled = 0;
  if (shift < 0 || shift > kMaxDecimalDigits ||
      __builtin_mul_overflow(kTens[shift], Magnitude(dividend), &scaled) || scaled >> 126 != 0) {
    return false;
  }
  const auto magnitude =
      static_cast<Int128>((scaled + Magnitude(divisor) / 2) / Magnitude(divisor));
  *quotient = (dividend < 0) != (divisor < 0) ? -magnitude : magnitude;
  return true;
}

// The kernels' operands are the dividend, the divisor, and the greater of their display scales.
struct Division {
  int dividend_scale;
  int divisor_scale;
  Type type;

  int ScaleAt(const KernelCall& call, uint32_t i) const {
    const LeadingGroup dividend(call.arg(0), i, dividend_scale);
    const LeadingGroup divisor(call.arg(1), i, divisor_scale);
    const int place = dividend.place - divisor.place - (dividend.value <= divisor.value ? 1 : 0);
    const auto least = static_cast<int>(call.arg(2).data<int64_t>()[i]);
    return std::min(std::max(kQuotientDigits - place * kGroupDigits, least), type.scale);
  }

  Int256 QuotientAt(const KernelCall& call, uint32_t i) const {
    const Int256 divisor = WideAt(call.arg(1), i);
    if (divisor == 0) ThrowDivisionByZero();
    const int scale = ScaleAt(call, i);
    const int shift = scale + divisor_scale - dividend_scale;
    Int256 dividend = WideAt(call.arg(0), i);
    if (Int128 quotient = 0; dividend.fits_64() && divisor.fits_64() &&
                             DivideSmall(static_cast<int64_t>(dividend.low()), shift,
                                         static_cast<int64_t>(divisor.low()), &quotient)) {
      return Int256::TenTo(type.scale - scale) * quotient;
    }
    // Digits past the dividend's display scale are zeros, so dropping them loses nothing.
    dividend = shift >= 0 ? dividend * Int256::TenTo(shift)
                          : DivideRounding(Op::kTrunc, dividend, Int256::TenTo(-shift));
    return DivideRounding(Op::kRound, dividend, divisor) * Int256::TenTo(type.scale - scale);
  }
};

// The display scale of a sum, or null if it is always `scale`.
ExprPtr GreaterScale(const ExprPtr& a, const ExprPtr& b, int scale) {
  const auto settles = [&](const ExprPtr& e) {
    return !e->display_scale && e->type.scale == scale;
  };
  if (settles(a) || settles(b)) return nullptr;
  return MakeCall(Op::kGreatest, {DisplayScale(a), DisplayScale(b)});
}

bool IsNonZeroConstant(const ExprPtr& expr) {
  const auto* value = std::get_if<Int128>(&expr->value);
  return value != nullptr && *value != 0;
}

Expr Quotient(const ExprPtr& a, const ExprPtr& b) {
  const int scale = std::max(a->type.scale, b->type.scale);
  const int least_place = GroupOf(-a->type.scale) - GroupOf(WholeDigits(b->type) - 1) - 1;
  const Division division = {
      a->type.scale, b->type.scale,
      DecimalOf(WholeDigits(a->type) + b->type.scale + 1,
                std::max(kQuotientDigits - least_place * kGroupDigits, scale))};
  ExprPtr least = GreaterScale(a, b, scale);
  if (least == nullptr) least = MakeConstant(Int128{scale}, kScaleType);
  const std::vector<ExprPtr> args = {a, b, least};
  const auto scales = [division](KernelCall& call) {
    MapRows<int64_t>(call, [&](uint32_t i) { return division.ScaleAt(call, i); });
  };
  const auto quotients = [division](KernelCall& call) {
    MapWide(call, division.type, [&](uint32_t i) { return division.QuotientAt(call, i); });
  };
  return {.op = Op::kDivide,
          .type = division.type,
          .args = args,
          .fallible = !IsNonZeroConstant(b),
          .kernel = quotients,
          .display_scale = FinishExpr({.op = Op::kFunction,
                                       .type = kScaleType,
                                       .args = args,
                                       .kernel = scales,
                                       .signature = "quotient scale"})};
}

// Sets the result to `value` wherever the operand is not NULL.
void FillWith(KernelCall& call, int64_t value) {
  MapRows<int64_t>(call, [=](uint32_t) { return value; });
}

// Whether Int256::Split() would leave each value as it is. It may err on the side of no.
bool IsAllLow(const Vector& in) {
  if (in.kind != Kind::kInt128) return in.kind == Kind::kInt64;
  const UInt128* values = in.data<UInt128>();
  uint64_t all = 0;
  for (uint32_t i = 0; i < in.size; ++i)
    all |= static_cast<uint64_t>(values[i] >> 64) + (uint64_t{1} << 61);
  return all >> 62 == 0;
}

ExprPtr MakeHalf(const ExprPtr& number, bool high) {
  const Type type = Type::Decimal(kMaxDecimalDigits, high ? 0 : number->type.scale);
  const auto half = [high](KernelCall& call) {
    const Vector& in = call.arg(0);
    if (IsAllLow(in)) return high ? FillWith(call, 0) : call.out.View(in);
    MapRows<Int128>(call, [&](uint32_t i) {
      Int128 low = 0;
      const Int128 rest = WideAt(in, i).Split(&low);
      return high ? rest : low;
    });
  };
  return FinishExpr({.op = Op::kFunction,
                     .type = type,
                     .args = {number},
                     .kernel = half,
                     .signature = high ? "high" : "low"});
}

}  // namespace

int WholeDigits(const Type& type) {
  if (type.id == TypeId::kDecimal) return type.precision - type.scale;
  int digits = 1;
  while (!CanWiden(type, Type::Decimal(digits, 0))) ++digits;
  return digits;
}

Type DecimalOf(int whole_digits, int scale) {
  if (whole_digits + scale > kMaxWideDigits) {
    RefuseExpr(Cat("a numeric result could have over ", kMaxWideDigits, " digits"));
  }
  return Type::Decimal(std::max(whole_digits + scale, 1), scale);
}

ExprPtr DisplayScale(const ExprPtr& number) {
  return number->display_scale ? number->display_scale
                               : MakeConstant(Int128{number->type.scale}, kScaleType);
}

Expr DecimalArithmetic(Op op, const ExprPtr& a, const ExprPtr& b) {
  if (!IsExactNumber(a->type) || !IsExactNumber(b->type)) {
    RefuseExpr("this arithmetic on numerics is not supported");
  }
  if (op == Op::kDivide) return Quotient(a, b);
  // The result's precision holds any result, so only a damaged file can overflow it.
  Expr expr = {.op = op, .args = {a, b}};
  if (op == Op::kMultiply) {
    expr.type =
        DecimalOf(WholeDigits(a->type) + WholeDigits(b->type), a->type.scale + b->type.scale);
    if (a->display_scale || b->display_scale) {
      expr.display_scale = MakeArithmetic(Op::kAdd, DisplayScale(a), DisplayScale(b));
    }
  } else {
    const int scale = std::max(a->type.scale, b->type.scale);
    const int whole_digits = std::max(WholeDigits(a->type), WholeDigits(b->type));
    expr.type = DecimalOf(whole_digits + (op == Op::kModulo ? 0 : 1), scale);
    expr.display_scale = GreaterScale(a, b, scale);
    expr.fallible = op == Op::kModulo && !IsNonZeroConstant(b);
    for (ExprPtr& arg : expr.args) arg = MakeCast(arg, DecimalOf(WholeDigits(arg->type), scale));
  }
  for (ExprPtr& arg : expr.args) arg = WithoutWidening(arg);
  expr.kernel = ExactKernel(op, expr.type);
  return expr;
}

ExprPtr MakeRounded(Op op, const ExprPtr& input, int64_t digits) {
  const Type& from = input->type;
  if (digits > kMaxWideDigits || from.scale - digits > kMaxWideDigits) {
    RefuseExpr("rounding to so many digits is not supported");
  }
  const auto kept = static_cast<int>(digits);
  if (kept >= from.scale) return MakeCast(input, DecimalOf(WholeDigits(from), kept));
  const int dropped = from.scale - kept;
  const int zeros = std::max(-kept, 0);
  const Type type = DecimalOf(std::max(WholeDigits(from), zeros) + 1, kept + zeros);
  const auto round = [=](KernelCall& call) {
    const Vector& in = call.arg(0);
    if (in.kind == Kind::kInt64 && dropped <= kMaxInt64Digits && zeros == 0) {
      const auto divisor = static_cast<int64_t>(PowerOfTen(dropped));
      const int64_t* values = in.data<int64_t>();
      return MapRows<int64_t>(call, [=](uint32_t i) {
        return values[i] / divisor + Adjustment(op, values[i] % divisor, divisor);
      });
    }
    MapWide(call, type, [&](uint32_t i) {
      const Int256 quotient = DivideRounding(op, WideAt(in, i), Int256::TenTo(dropped));
      return zeros == 0 ? quotient : quotient * Int256::TenTo(zeros);
    });
  };
  return FinishExpr({.op = op,
                     .type = type,
                     .args = {input},
                     .kernel = round,
                     .signature = Cat(kept),
                     .disorder = 0});
}

NumericParts SplitNumeric(const ExprPtr& number) {
  NumericParts parts = {.low = number};
  if (number->type.precision > kMaxDecimalDigits) {
    parts = {.low = MakeHalf(number, false), .high = MakeHalf(number, true)};
  }
  if (number->display_scale == nullptr) return parts;
  const auto where_present = [](KernelCall& call) {
    const int64_t* scales = call.arg(1).data<int64_t>();
    MapRows<int64_t>(call, [=](uint32_t i) { return scales[i]; });
  };
  parts.display_scale = FinishExpr({.op = Op::kFunction,
                                    .type = kScaleType,
                                    .args = {number, number->display_scale},
                                    .kernel = where_present,
                                    .signature = "where present"});
  return parts;
}

}  // namespace carbonlake::exec
