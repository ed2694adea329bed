#include "core/exec/key_rewriter.h"

#include <algorithm>
#include <optional>
#include <string>

#include "core/base/error.h"
#include "core/exec/datetime.h"
#include "core/exec/preimage.h"
#include "core/exec/time_part.h"
#include "core/exec/vector_column.h"

namespace carbonlake::exec {
namespace {

bool IsZoneless(const Expr& expr) { return expr.type.id == TypeId::kTimestampNtz; }

// Sets `end` to what a key of one integer column makes of it. False if the key cannot take it.
bool MapEnd(const ExprPtr& key, Value* end) {
  const auto* number = std::get_if<Int128>(end);
  if (number == nullptr) return IsNull(*end);
  if (*number != static_cast<int64_t>(*number)) return false;
  const auto input = MakeConstant(*end, Kind::kInt64);
  VectorColumn column(input->entries);
  try {
    *end = MakePlainEvaluator(key)->Evaluate(column, {0, 1}).Get(0);
  } catch (const Error&) {
    return false;
  }
  return !IsNull(*end);
}

// A range of a column, as a range of a key that keeps its order, if no group straddles an end.
ExprPtr RangeOfKey(const Expr& test, const ExprPtr& key, const ExprPtr& key_column) {
  const Expr& input = *test.args[0];
  if (input.op != Op::kColumn || input.column != key->column || input.type.kind() != Kind::kInt64) {
    return nullptr;
  }
  Range range = test.range;
  if (!MapEnd(key, &range.low) || !MapEnd(key, &range.high)) return nullptr;
  const std::optional<Preimage> source = FindPreimage(key, range);
  const bool same = source && source->exact && source->range.low == test.range.low &&
                    source->range.high == test.range.high;
  return same ? MakeRange(key_column, range) : nullptr;
}

// A function of a zoneless timestamp that has one value throughout each `unit`.
struct TimeBucket {
  TimeUnit unit;
  bool truncates;  // It has another value in each, too.
};

std::optional<TimeBucket> FindBucket(const Expr& expr) {
  if (expr.args.size() != 1 || !IsZoneless(*expr.args[0])) return std::nullopt;
  if (expr.op == Op::kCast && expr.type.id == TypeId::kDate)
    return TimeBucket{TimeUnit::kDay, true};
  if (expr.op != Op::kFunction) return std::nullopt;
  const ExprPtr& time = expr.args[0];
  for (auto unit = TimeUnit::kMinute; unit <= TimeUnit::kYear;
       unit = static_cast<TimeUnit>(static_cast<int>(unit) + 1)) {
    if (SameExpr(expr, *MakeTruncate(time, unit, nullptr))) return TimeBucket{unit, true};
    if (SameExpr(expr, *MakeExtract(time, unit, nullptr))) return TimeBucket{unit, false};
  }
  for (const TimeUnit unit :
       {TimeUnit::kDayOfWeek, TimeUnit::kIsoDayOfWeek, TimeUnit::kDayOfYear}) {
    if (SameExpr(expr, *MakeExtract(time, unit, nullptr))) return TimeBucket{TimeUnit::kDay, false};
  }
  return std::nullopt;
}

bool Nests(TimeUnit inner, TimeUnit outer) {
  return inner == outer || (inner < outer && inner != TimeUnit::kWeek);
}

// A function of a timestamp, computed on the start of the shorter period that a key cuts it to.
ExprPtr CoarserTime(const Expr& expr, const Expr& key, const ExprPtr& key_column) {
  if (expr.args.size() != 1 || key.args.size() != 1) return nullptr;
  const Expr& time = *expr.args[0];

  // In a time zone, a timestamp is taken to local time, cut, and taken back.
  const bool zoned = key.type.id == TypeId::kTimestamp;
  const Expr& cut = zoned ? *key.args[0] : key;
  if (zoned && key.signature != time.signature) return nullptr;
  if (cut.args.size() != 1 || !SameExpr(*cut.args[0], time)) return nullptr;

  const std::optional<TimeBucket> inner = FindBucket(cut);
  const std::optional<TimeBucket> outer = FindBucket(expr);
  if (!inner || !outer || !inner->truncates || !Nests(inner->unit, outer->unit)) return nullptr;
  if (!zoned) return WithArgs(expr, {IsZoneless(key) ? key_column : MakeMidnight(key_column)});

  // A change of clocks can give two local hours one instant, but not two days.
  const bool from_instant = time.args.size() == 1 && time.args[0]->type == key.type;
  if (!from_instant || inner->unit < TimeUnit::kDay) return nullptr;
  return WithArgs(expr, {WithArgs(time, {key_column})});
}

// Whether `operand` of an AND is only the test of a column that was derived from another operand.
bool IsDerivedTest(const Expr& operand, const Expr& conjunction) {
  return std::ranges::any_of(conjunction.args, [&](const ExprPtr& test) {
    if (test->op != Op::kRange && test->op != Op::kIn) return false;
    const ExprPtr& input = test->args[0];
    const ExprPtr both =
        test->op == Op::kIn ? MakeIn(input, test->list) : MakeRange(input, test->range);
    return both->op == Op::kAnd && SameExpr(*both->args[0], operand);
  });
}

}  // namespace

bool SameExpr(const Expr& a, const Expr& b) {
  const auto name = [](int column) { return std::to_string(column); };
  return a.op == b.op && a.column == b.column && a.signature == b.signature &&
         Fingerprint(a, name) == Fingerprint(b, name);
}

ExprPtr KeyRewriter::Rewrite(const ExprPtr& expr) const {
  if (expr->column == Expr::kNoColumn) return expr;
  const auto column = [&](size_t i) { return MakeColumn(static_cast<int>(i), keys_[i]->type); };
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (SameExpr(*expr, *keys_[i])) return column(i);
  }
  if (expr->op == Op::kColumn) return nullptr;
  if (ExprPtr result = RewriteOperands(*expr)) return result;
  for (size_t i = 0; i < keys_.size(); ++i) {
    ExprPtr result = expr->op == Op::kRange ? RangeOfKey(*expr, keys_[i], column(i))
                                            : CoarserTime(*expr, *keys_[i], column(i));
    if (result != nullptr) return result;
  }
  return nullptr;
}

ExprPtr KeyRewriter::RewriteOperands(const Expr& expr) const {
  std::vector<ExprPtr> operands;
  for (const ExprPtr& arg : expr.args) {
    if (ExprPtr operand = Rewrite(arg)) {
      operands.push_back(std::move(operand));
    } else if (expr.op != Op::kAnd || !IsDerivedTest(*arg, expr)) {
      return nullptr;
    }
  }
  return expr.op == Op::kAnd ? MakeCall(Op::kAnd, std::move(operands))
                             : WithArgs(expr, std::move(operands));
}

}  // namespace carbonlake::exec
