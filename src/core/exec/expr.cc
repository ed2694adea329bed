#include "core/exec/expr.h"

#include <algorithm>

#include "core/base/error.h"

namespace carbonlake::exec {
namespace {

const Type kBoolean = Type::Of(TypeId::kBool);

// A double holds every integer of this many digits.
constexpr int kExactDoubleDigits = 15;

[[noreturn]] void Refuse(const std::string& what) {
  throw Error(ErrorCode::kUnsupported, Cat("cannot compute ", what, " exactly"));
}

ExprPtr Finish(Expr expr) {
  for (const ExprPtr& arg : expr.args) {
    expr.fallible |= arg->fallible;
    if (arg->column == Expr::kNoColumn || arg->column == expr.column) continue;
    expr.column = expr.column == Expr::kNoColumn ? arg->column : Expr::kManyColumns;
  }
  return std::make_shared<const Expr>(std::move(expr));
}

bool IsExactNumber(const Type& type) { return type.integer() || type.id == TypeId::kDecimal; }

bool IsNullConstant(const ExprPtr& expr) {
  return expr->op == Op::kConstant && IsNull(expr->value);
}

// The digits before the point that an integer or decimal may have.
int WholeDigits(const Type& type) {
  if (type.id == TypeId::kDecimal) return type.precision - type.scale;
  int digits = 1;
  while (!CanWiden(type, Type::Decimal(digits, 0))) ++digits;
  return digits;
}

Type DecimalOf(int whole_digits, int scale) {
  if (whole_digits + scale > kMaxDecimalDigits) Refuse("a numeric of more than 38 digits");
  return Type::Decimal(std::max(whole_digits + scale, 1), scale);
}

Type CommonType(const Type& a, const Type& b) {
  if (a == b) return a;
  if (a.integer() && b.integer()) return a.id > b.id ? a : b;
  if (IsExactNumber(a) && IsExactNumber(b)) {
    return DecimalOf(std::max(WholeDigits(a), WholeDigits(b)), std::max(a.scale, b.scale));
  }
  if (a.floating() && b.floating()) return Type::Of(TypeId::kDouble);
  Refuse(Cat("a mix of ", a.ToString(), " and ", b.ToString()));
}

// Looks through casts that leave each value's representation as it is, so that bounds apply.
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

ExprPtr MakeArithmetic(Op op, std::vector<ExprPtr> args) {
  const Type a = args[0]->type;
  const Type b = args[1]->type;
  if (a.id == TypeId::kDecimal || b.id == TypeId::kDecimal) {
    if (!IsExactNumber(a) || !IsExactNumber(b) || op == Op::kDivide || op == Op::kModulo) {
      Refuse("numeric division");
    }
    // The result's precision holds any result, so only a damaged file can overflow it.
    Type type;
    if (op == Op::kMultiply) {
      type = DecimalOf(WholeDigits(a) + WholeDigits(b), a.scale + b.scale);
    } else {
      const int scale = std::max(a.scale, b.scale);
      type = DecimalOf(std::max(WholeDigits(a), WholeDigits(b)) + 1, scale);
      for (ExprPtr& arg : args) arg = MakeCast(arg, DecimalOf(WholeDigits(arg->type), scale));
    }
    for (ExprPtr& arg : args) arg = WithoutWidening(arg);
    return Finish({.op = op, .type = type, .args = std::move(args)});
  }
  const Type type = CommonType(a, b);
  if (!type.integer() && (!type.floating() || op == Op::kModulo)) Refuse("this arithmetic");
  return Finish({.op = op, .type = type, .args = std::move(args), .fallible = true});
}

ExprPtr MakeCase(std::vector<ExprPtr> args) {
  const auto is_result = [&](size_t i) { return i % 2 == 1 || i + 1 == args.size(); };
  std::optional<Type> type;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_result(i) || IsNullConstant(args[i])) continue;
    // PostgreSQL would keep each value's own scale, and show it.
    if (type && type->scale != args[i]->type.scale) Refuse("numerics of mixed scales");
    type = type ? CommonType(*type, args[i]->type) : args[i]->type;
  }
  if (!type) type = args.back()->type;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_result(i)) continue;
    args[i] = IsNullConstant(args[i]) ? MakeConstant({}, *type) : MakeCast(args[i], *type);
  }
  return Finish({.op = Op::kCase, .type = *type, .args = std::move(args)});
}

// Replaces one end of a range with another, if that is the tighter. `direction` is 1 for low ends.
void Tighten(Value& end, bool& inclusive, const Value& other, bool other_inclusive, int direction) {
  if (IsNull(other)) return;
  const int order = IsNull(end) ? 1 : Compare(other, end) * direction;
  if (order < 0) return;
  inclusive = other_inclusive && (order > 0 || inclusive);
  end = other;
}

bool IsColumnRange(const ExprPtr& expr) {
  return expr->op == Op::kRange && expr->args[0]->op == Op::kColumn;
}

// Flattens nested ANDs, and joins ranges of one column, as BETWEEN gives, into one.
void AddConjunct(const ExprPtr& expr, std::vector<ExprPtr>& conjuncts) {
  if (expr->op == Op::kAnd) {
    for (const ExprPtr& arg : expr->args) AddConjunct(arg, conjuncts);
    return;
  }
  const auto same_column = [&](const ExprPtr& other) {
    return IsColumnRange(other) && other->column == expr->column;
  };
  const auto earlier = IsColumnRange(expr)
                           ? std::find_if(conjuncts.begin(), conjuncts.end(), same_column)
                           : conjuncts.end();
  if (earlier == conjuncts.end()) return conjuncts.push_back(expr);
  Range both = (*earlier)->range;
  Tighten(both.low, both.low_inclusive, expr->range.low, expr->range.low_inclusive, 1);
  Tighten(both.high, both.high_inclusive, expr->range.high, expr->range.high_inclusive, -1);
  *earlier = MakeRange(expr->args[0], std::move(both));
}

}  // namespace

ExprPtr MakeColumn(int column, const Type& type) {
  return Finish({.op = Op::kColumn, .type = type, .column = column});
}

ExprPtr MakeConstant(const Value& value, const Type& type) {
  return Finish({.op = Op::kConstant, .type = type, .value = value});
}

ExprPtr MakeCall(Op op, std::vector<ExprPtr> args) {
  if (op == Op::kCase) return MakeCase(std::move(args));
  if (op >= Op::kAdd) return MakeArithmetic(op, std::move(args));
  if (op == Op::kAnd) {
    std::vector<ExprPtr> conjuncts;
    for (const ExprPtr& arg : args) AddConjunct(arg, conjuncts);
    args = std::move(conjuncts);
  }
  if ((op == Op::kAnd || op == Op::kOr) && args.size() == 1) return args[0];
  if (op == Op::kEqual || op == Op::kLess) {
    const Type type = CommonType(args[0]->type, args[1]->type);
    for (ExprPtr& arg : args) arg = MakeCast(arg, type);
  }
  return Finish({.op = op, .type = kBoolean, .args = std::move(args)});
}

ExprPtr MakeRange(ExprPtr input, Range range) {
  if (auto* low = std::get_if<Int128>(&range.low); low != nullptr && !range.low_inclusive) {
    ++*low;
    range.low_inclusive = true;
  }
  if (auto* high = std::get_if<Int128>(&range.high); high != nullptr && !range.high_inclusive) {
    --*high;
    range.high_inclusive = true;
  }
  return Finish({.op = Op::kRange,
                 .type = kBoolean,
                 .args = {WithoutWidening(std::move(input))},
                 .range = std::move(range)});
}

ExprPtr MakeIn(ExprPtr input, std::vector<Value> list) {
  if (list.size() == 1) return MakeRange(std::move(input), {list[0], list[0]});
  std::sort(list.begin(), list.end(), [](auto& a, auto& b) { return Compare(a, b) < 0; });
  return Finish({.op = Op::kIn,
                 .type = kBoolean,
                 .args = {WithoutWidening(std::move(input))},
                 .list = std::move(list)});
}

ExprPtr MakeLike(ExprPtr input, std::string_view pattern) {
  auto compiled = std::make_shared<const LikePattern>(pattern);
  return Finish({.op = Op::kLike,
                 .type = kBoolean,
                 .args = {std::move(input)},
                 .fallible = compiled->fallible(),
                 .pattern = compiled});
}

ExprPtr MakeCast(ExprPtr input, Type type) {
  const Type& from = input->type;
  if (type.id == TypeId::kDecimal && type.precision == 0 && IsExactNumber(from)) {
    type = DecimalOf(WholeDigits(from), from.scale);
  }
  if (from == type) return input;
  const bool fallible = (from.integer() && type.integer() && type.id < from.id) ||
                        (from.id == TypeId::kDate && type.id == TypeId::kTimestampNtz);
  const bool rounds = (from.integer() && type.floating()) ||
                      (from.id == TypeId::kDecimal && from.precision <= kExactDoubleDigits &&
                       type.id == TypeId::kDouble) ||
                      (from.id == TypeId::kTimestampNtz && type.id == TypeId::kDate);
  if (!fallible && !rounds && (!CanWiden(from, type) || from.kind() == Kind::kBytes)) {
    Refuse(Cat("a cast from ", from.ToString(), " to ", type.ToString()));
  }
  return Finish({.op = Op::kCast, .type = type, .args = {std::move(input)}, .fallible = fallible});
}

ExprPtr MakeTimePart(Op op, ExprPtr input, TimeUnit unit) {
  const bool timestamp = input->type.id == TypeId::kTimestampNtz;
  const bool date = input->type.id == TypeId::kDate && unit >= TimeUnit::kDay;
  const bool extracted = unit != TimeUnit::kSecond && unit != TimeUnit::kWeek;
  if (op == Op::kTruncate ? !timestamp : !(timestamp || date) || !extracted) {
    Refuse("this part of a date");
  }
  const Type type = op == Op::kTruncate ? input->type : Type::Decimal(9, 0);
  return Finish({.op = op, .type = type, .args = {std::move(input)}, .unit = unit});
}

void CollectColumns(const Expr& expr, std::vector<int>* columns) {
  if (expr.column == Expr::kManyColumns) {
    for (const ExprPtr& arg : expr.args) CollectColumns(*arg, columns);
  } else if (expr.column != Expr::kNoColumn &&
             std::find(columns->begin(), columns->end(), expr.column) == columns->end()) {
    columns->push_back(expr.column);
  }
}

}  // namespace carbonlake::exec
