#include "core/exec/expr.h"

#include <algorithm>

#include "core/exec/arithmetic.h"
#include "core/exec/casts.h"
#include "core/exec/choice.h"
#include "core/exec/datetime.h"
#include "core/exec/preimage.h"
#include "core/exec/text.h"

namespace carbonlake::exec {
namespace {

const Type kBoolean = Type::Of(TypeId::kBool);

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

ExprPtr MakePredicate(Op op, std::vector<ExprPtr> args) {
  if (op == Op::kAnd) {
    std::vector<ExprPtr> conjuncts;
    for (const ExprPtr& arg : args) AddConjunct(arg, conjuncts);
    args = std::move(conjuncts);
  }
  if ((op == Op::kAnd || op == Op::kOr) && args.size() == 1) return args[0];
  if (op == Op::kEqual || op == Op::kLess) {
    const Type type = CommonType(args[0]->type, args[1]->type);
    for (ExprPtr& arg : args) arg = WithoutWidening(MakeCast(arg, type));
  }
  return FinishExpr({.op = op, .type = kBoolean, .args = std::move(args)});
}

ExprPtr TestedInput(ExprPtr input) {
  if (input->type.precision > kMaxDecimalDigits) RefuseExpr("a numeric could have over 38 digits");
  return WithoutWidening(std::move(input));
}

// Only tests of bare columns skip data. `test` can pass only values within `range`.
ExprPtr WithColumnTest(ExprPtr test, const Range& range) {
  const std::optional<Preimage> source = FindPreimage(test->args[0], range);
  if (!source) return test;
  const Range& passing = source->range;
  if (!test->fallible) {
    ExprPtr column_test = MakeRange(source->column, passing);
    if (source->exact && test->op == Op::kRange) return column_test;
    return MakePredicate(Op::kAnd, {std::move(column_test), std::move(test)});
  }
  // The values on which the function fails must still reach it.
  std::vector<ExprPtr> tests;
  const auto rule_out = [&](Range values) {
    tests.push_back(MakePredicate(Op::kNot, {MakeRange(source->column, std::move(values))}));
  };
  if (!IsNull(passing.low)) rule_out({source->domain.low, passing.low, true, false});
  if (!IsNull(passing.high)) rule_out({passing.high, source->domain.high, false, true});
  tests.push_back(std::move(test));
  return MakePredicate(Op::kAnd, std::move(tests));
}

}  // namespace

ExprPtr MakeColumn(int column, const Type& type) {
  return FinishExpr({.op = Op::kColumn, .type = type, .column = column});
}

ExprPtr MakeConstant(const Value& value, const Type& type) {
  return FinishExpr({.op = Op::kConstant, .type = type, .value = value});
}

ExprPtr MakeCall(Op op, std::vector<ExprPtr> args) {
  if (op <= Op::kLess) return MakePredicate(op, std::move(args));
  if (op <= Op::kModulo) return MakeArithmetic(op, args[0], args[1]);
  if (op <= Op::kLeast) return MakeChoice(op, std::move(args));
  if (op == Op::kMidnight) return MakeMidnight(args[0]);
  if (op >= Op::kLength) return MakeTextFunction(op, std::move(args));
  const std::optional<int64_t> digits = args.size() > 1 ? ConstantInteger(args[1]) : 0;
  if (!digits) RefuseExpr("the digits to round to are not a literal");
  return MakeNumberFunction(op, args[0], *digits);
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
  return WithColumnTest(FinishExpr({.op = Op::kRange,
                                    .type = kBoolean,
                                    .args = {TestedInput(std::move(input))},
                                    .range = range}),
                        range);
}

ExprPtr MakeIn(ExprPtr input, std::vector<Value> list) {
  if (list.size() == 1) return MakeRange(std::move(input), {list[0], list[0]});
  std::sort(list.begin(), list.end(), [](auto& a, auto& b) { return Compare(a, b) < 0; });
  const Range range = list.empty() ? Range() : Range{list.front(), list.back()};
  return WithColumnTest(FinishExpr({.op = Op::kIn,
                                    .type = kBoolean,
                                    .args = {TestedInput(std::move(input))},
                                    .list = std::move(list)}),
                        range);
}

ExprPtr MakeLike(ExprPtr input, std::string_view pattern) {
  auto compiled = std::make_shared<const LikePattern>(pattern);
  return FinishExpr({.op = Op::kLike,
                     .type = kBoolean,
                     .args = {std::move(input)},
                     .fallible = compiled->fallible(),
                     .pattern = compiled,
                     .signature = std::string(pattern)});
}

ExprPtr WithArgs(const Expr& expr, std::vector<ExprPtr> args) {
  Expr copy = expr;
  if (!args.empty()) copy.column = Expr::kNoColumn;
  copy.args = std::move(args);
  copy.display_scale = nullptr;
  return FinishExpr(std::move(copy));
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
