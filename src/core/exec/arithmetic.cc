#include "core/exec/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/error.h"
#include "core/exec/casts.h"
#include "core/exec/datetime.h"
#include "core/exec/decimal.h"
#include "core/exec/kernels.h"

namespace carbonlake::exec {
namespace {

// Calls `function(a, b, &result)` for each row without a NULL. False if any call reported overflow.
template <typename T, typename Function>
bool Combine(const Vector& a, const Vector& b, KernelCall& call, Function function) {
  const T* __restrict left = a.data<T>();
  const T* __restrict right = b.data<T>();
  const uint32_t size = a.size;
  T* __restrict results = call.out.MakeFlat<T>(size);
  const uint8_t* valid = call.PropagateNulls();
  for (uint32_t i = 0; i < size; ++i) {
    if (valid != nullptr && valid[i] == 0) {
      results[i] = 0;
    } else if (function(left[i], right[i], &results[i])) [[unlikely]] {
      return false;
    }
  }
  return true;
}

template <typename T>
bool IntegerArithmetic(Op op, const Vector& a, const Vector& b, KernelCall& call) {
  switch (op) {
    case Op::kAdd:
      return Combine<T>(a, b, call, [](T x, T y, T* r) { return __builtin_add_overflow(x, y, r); });
    case Op::kSubtract:
      return Combine<T>(a, b, call, [](T x, T y, T* r) { return __builtin_sub_overflow(x, y, r); });
    case Op::kMultiply:
      return Combine<T>(a, b, call, [](T x, T y, T* r) { return __builtin_mul_overflow(x, y, r); });
    default:
      return Combine<T>(a, b, call, [op](T x, T y, T* r) {
        if (y == 0) ThrowDivisionByZero();
        // The least integer over -1 traps.
        if (y == -1) return __builtin_sub_overflow(T{0}, op == Op::kDivide ? x : T{0}, r);
        *r = op == Op::kDivide ? x / y : x % y;
        return false;
      });
  }
}

template <typename T>
void ZeroNulls(KernelCall& call) {
  const uint8_t* __restrict valid = call.PropagateNulls();
  if (valid == nullptr) return;
  T* __restrict results = call.out.value_buffer.data<T>();
  for (uint32_t i = 0, size = call.size(); i < size; ++i) {
    results[i] = std::bit_cast<T>(std::bit_cast<int64_t>(results[i]) & -int64_t{valid[i]});
  }
}

// Runs SIMD code that needs no checks, and is false if the operands proved too large for it.
bool TrySmallArithmetic(Op op, KernelCall& call) {
  if (op > Op::kMultiply) return false;
  const auto run = op == Op::kAdd ? AddSmall : op == Op::kSubtract ? SubtractSmall : MultiplySmall;
  if (!run(call.arg(0).data<int64_t>(), call.arg(1).data<int64_t>(), call.size(),
           call.out.MakeFlat<int64_t>(call.size()))) {
    return false;
  }
  ZeroNulls<int64_t>(call);
  return true;
}

void WideArithmetic(Op op, const Type& type, KernelCall& call) {
  MapWide(call, type, [&](uint32_t i) {
    const Int256 x = WideAt(call.arg(0), i);
    const Int256 y = WideAt(call.arg(1), i);
    if (op <= Op::kMultiply) return op == Op::kAdd ? x + y : op == Op::kSubtract ? x - y : x * y;
    if (y == 0) ThrowDivisionByZero();
    Int256 remainder;
    x.Divide(y, &remainder);
    return remainder;
  });
}

// Runs without branches, and is false if a result is not finite, or may have underflowed.
template <typename Operation>
bool TryOrdinaryDoubles(bool scales, KernelCall& call, Operation operation) {
  const double* __restrict a = call.arg(0).data<double>();
  const double* __restrict b = call.arg(1).data<double>();
  const uint32_t size = call.size();
  double* __restrict results = call.out.MakeFlat<double>(size);
  // These set the top bit if the number is such.
  const auto magnitude = [](double x) { return std::bit_cast<uint64_t>(x) << 1 >> 1; };
  const auto zero = [&](double x) { return magnitude(x) - 1; };
  const auto not_finite = [&](double x) { return magnitude(x) + (uint64_t{1} << 52); };
  uint64_t overflow = 0;
  uint64_t underflow = 0;
  for (uint32_t i = 0; i < size; ++i) {
    const double result = results[i] = operation(a[i], b[i]);
    overflow |= not_finite(result);
    underflow |= zero(result) & ~zero(a[i]) & ~zero(b[i]);
  }
  ZeroNulls<double>(call);
  return (overflow | (scales ? underflow : 0)) >> 63 == 0;
}

// Rounding a double result to float gives the float operation's result, for all four operations.
template <typename Operation>
Kernel FloatKernel(Op op, const Type& type, Operation operation) {
  return [=, single = type.id == TypeId::kFloat](KernelCall& call) {
    if (!single && TryOrdinaryDoubles(op >= Op::kMultiply, call, operation)) return;
    const auto compute = [&](double x, double y, double* result) {
      const double r = single ? static_cast<float>(operation(x, y)) : operation(x, y);
      *result = r;
      if (std::isnormal(r)) [[likely]]
        return false;
      if (op == Op::kDivide && y == 0 && !std::isnan(x)) ThrowDivisionByZero();
      const bool scaled = op == Op::kMultiply ? y != 0 : op == Op::kDivide && !std::isinf(y);
      if (r == 0 && x != 0 && scaled) ThrowUnderflow();
      return std::isinf(r) && !std::isinf(x) && !std::isinf(y);
    };
    if (!Combine<double>(call.arg(0), call.arg(1), call, compute)) ThrowOutOfRange(type);
  };
}

Kernel FloatKernel(Op op, const Type& type) {
  if (op == Op::kAdd) return FloatKernel(op, type, std::plus<>());
  if (op == Op::kSubtract) return FloatKernel(op, type, std::minus<>());
  if (op == Op::kMultiply) return FloatKernel(op, type, std::multiplies<>());
  return FloatKernel(op, type, std::divides<>());
}

Kernel FloatFunction(Op op) {
  const auto of = [](auto function) { return ValueKernel<double, double>(function); };
  if (op == Op::kAbs) return of([](double x) { return std::fabs(x); });
  if (op == Op::kSign) return of([](double x) { return int{x > 0} - int{x < 0}; });
  if (op == Op::kRound) return of([](double x) { return std::rint(x); });
  if (op == Op::kTrunc) return of([](double x) { return std::trunc(x); });
  if (op == Op::kFloor) return of([](double x) { return std::floor(x); });
  return of([](double x) { return std::ceil(x); });
}

Kernel ExactAbs(const Type& type) {
  return [type](KernelCall& call) {
    const Vector& in = call.arg(0);
    const int64_t* values = in.data<int64_t>();
    if (in.kind == Kind::kInt64 && FindExtent(values, in.size).min != INT64_MIN) {
      MapRows<int64_t>(call, [=](uint32_t i) { return std::abs(values[i]); });
    } else {
      MapWide(call, type, [&](uint32_t i) { return WideAt(in, i).Abs(); });
    }
    CheckIntegers(type, call.out);
  };
}

// Adding a constant keeps the order of exact numbers, and so does scaling by a positive one.
bool KeepsOrder(Op op, const ExprPtr& operand) {
  const auto* constant = std::get_if<Int128>(&operand->value);
  return constant != nullptr && (op <= Op::kSubtract || (op <= Op::kDivide && *constant > 0));
}

Expr Arithmetic(Op op, const ExprPtr& a, const ExprPtr& b) {
  if (a->type.id == TypeId::kDate) return DateArithmetic(op, a, b);
  const Type type = CommonType(a->type, b->type);
  if (!type.integer() && (!type.floating() || op == Op::kModulo)) {
    RefuseExpr(Cat("this arithmetic on ", type.ToString(), " is not supported"));
  }
  const std::optional<int64_t> divisor = op >= Op::kDivide ? ConstantInteger(b) : std::nullopt;
  return {.op = op,
          .type = type,
          .args = {a, b},
          .fallible = divisor.value_or(0) <= 0,
          .kernel = type.floating() ? FloatKernel(op, type) : ExactKernel(op, type)};
}

}  // namespace

void ThrowUnderflow() {
  throw Error(ErrorCode::kNumericOutOfRange, "value out of range: underflow");
}

Kernel ExactKernel(Op op, const Type& type) {
  // Once a batch was too large for the SIMD code, the next ones are likely to be.
  return [op, type, small = true](KernelCall& call) mutable {
    const Vector& a = call.arg(0);
    const Vector& b = call.arg(1);
    const Kind kind = std::max(a.kind, b.kind);
    if (kind == Kind::kInt64) {
      small = small && TrySmallArithmetic(op, call);
      if (small || IntegerArithmetic<int64_t>(op, a, b, call)) return CheckIntegers(type, call.out);
    }
    if (kind != Kind::kBytes && type.kind() != Kind::kInt64 &&
        IntegerArithmetic<Int128>(op, WithKind(a, Kind::kInt128, &call.scratch[0]),
                                  WithKind(b, Kind::kInt128, &call.scratch[1]), call)) {
      return;
    }
    if (type.id != TypeId::kDecimal) ThrowOutOfRange(type);
    WideArithmetic(op, type, call);
  };
}

ExprPtr MakeArithmetic(Op op, const ExprPtr& a, const ExprPtr& b) {
  const bool commutes = op == Op::kAdd || op == Op::kMultiply;
  if (commutes && a->op == Op::kConstant && b->op != Op::kConstant && IsExactNumber(a->type)) {
    return MakeArithmetic(op, b, a);
  }
  const bool decimal = a->type.id == TypeId::kDecimal || b->type.id == TypeId::kDecimal;
  Expr expr = decimal ? DecimalArithmetic(op, a, b) : Arithmetic(op, a, b);
  // The digits of a quotient of decimals vary with its size.
  if (KeepsOrder(op, expr.args[1]) && !(decimal && op == Op::kDivide)) expr.disorder = 0;
  return FinishExpr(std::move(expr));
}

ExprPtr MakeNumberFunction(Op op, const ExprPtr& input, int64_t digits) {
  const Type& type = input->type;
  if (type.floating()) {
    return FinishExpr({.op = op, .type = type, .args = {input}, .kernel = FloatFunction(op)});
  }
  if (!IsExactNumber(type)) RefuseExpr(Cat(type.ToString(), " is not a number"));
  if (op == Op::kAbs) {
    return FinishExpr({.op = op,
                       .type = type,
                       .args = {input},
                       .fallible = type.integer(),
                       .kernel = ExactAbs(type),
                       .display_scale = input->display_scale});
  }
  if (op != Op::kSign) return MakeRounded(op, input, digits);
  const auto sign = [](KernelCall& call) {
    MapRows<int64_t>(call, [&](uint32_t i) {
      const Int256 value = WideAt(call.arg(0), i);
      return int{value > 0} - int{value < 0};
    });
  };
  return FinishExpr({.op = op, .type = Type::Decimal(1, 0), .args = {input}, .kernel = sign});
}

}  // namespace carbonlake::exec
