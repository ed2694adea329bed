#include "core/exec/prune.h"

#include <algorithm>
#include <limits>

namespace carbonlake::exec {
namespace {

const Value kNan = std::numeric_limits<double>::quiet_NaN();

const Value* End(const Value& value) { return IsNull(value) ? nullptr : &value; }

// Whether all that is at most `high` comes before all that is at least `low`.
bool Precedes(const Value* high, bool high_open, const Value* low, bool low_open) {
  if (high == nullptr || low == nullptr) return false;
  const int order = Compare(*high, *low);
  return order < 0 || (order == 0 && (high_open || low_open));
}

Outcomes PredictRange(const Range& range, const Interval& column) {
  const Value* low = End(range.low);
  const Value* high = End(range.high);
  const bool outside = Precedes(high, !range.high_inclusive, low, !range.low_inclusive) ||
                       Precedes(column.max, column.max_open, low, !range.low_inclusive) ||
                       Precedes(high, !range.high_inclusive, column.min, column.min_open);
  const bool inside =
      (low == nullptr || Precedes(low, range.low_inclusive, column.min, column.min_open)) &&
      (high == nullptr || Precedes(column.max, column.max_open, high, range.high_inclusive));
  return {!outside, !inside, false};
}

Outcomes PredictIn(const std::vector<Value>& list, const Interval& column) {
  const auto first = std::partition_point(list.begin(), list.end(), [&](const Value& item) {
    return Precedes(&item, false, column.min, column.min_open);
  });
  const bool any = first != list.end() && !Precedes(column.max, column.max_open, &*first, false);
  const bool single = Precedes(column.max, true, column.min, true);
  return {any, !(any && single), false};
}

Outcomes PredictLike(const LikePattern& pattern, const Interval& column) {
  const std::string& prefix = pattern.prefix();
  // Compares as much of an end as the prefix is long.
  const auto order = [&](const Value* end, int unknown) {
    return end == nullptr ? unknown : std::get<std::string>(*end).compare(0, prefix.size(), prefix);
  };
  const int min = order(column.min, -1);
  const int max = order(column.max, 1);
  return {min <= 0 && max >= 0, !(pattern.only_prefix() && min == 0 && max == 0), false};
}

Outcomes PredictValues(const Expr& test, const Interval& column) {
  if (test.op == Op::kRange) return PredictRange(test.range, column);
  if (test.op == Op::kIn) return PredictIn(test.list, column);
  if (test.op == Op::kLike) return PredictLike(*test.pattern, column);
  return PredictRange({Int128{1}, Int128{1}}, column);  // A boolean column.
}

Outcomes PredictColumnTest(const Expr& test, const Expr& input, const Interval& column) {
  if (test.op == Op::kIsNull) return {column.may_have_null, column.may_have_value, false};
  if (!column.may_have_value) return {false, false, true};
  Outcomes outcomes = PredictValues(test, column);
  if (input.type.floating() && column.may_have_nan) {
    Interval nan;
    nan.min = nan.max = &kNan;
    const Outcomes of_nan = PredictValues(test, nan);
    outcomes.may_be_true |= of_nan.may_be_true;
    outcomes.may_be_false |= of_nan.may_be_false;
  }
  outcomes.may_be_null = column.may_have_null;
  return outcomes;
}

Outcomes Negate(const Outcomes& outcomes) {
  return {outcomes.may_be_false, outcomes.may_be_true, outcomes.may_be_null};
}

// Splits a range of keys into boxes, in each of which the columns vary independently.
class KeyBoxes {
 public:
  KeyBoxes(std::span<const ExprPtr> conditions, std::span<const int> key_columns,
           std::span<Interval> columns)
      : conditions_(conditions), key_columns_(key_columns), columns_(columns) {}

  // Keys whose parts before `part` are settled. A null `start` or `end` sets no limit.
  bool MayMatch(size_t part, const std::vector<Value>* start, const std::vector<Value>* end) {
    if (part == key_columns_.size()) return MayAllHold(conditions_, columns_);
    const Value* low = start != nullptr ? &(*start)[part] : nullptr;
    const Value* high = end != nullptr ? &(*end)[part] : nullptr;
    if (low != nullptr && high != nullptr && Same(*low, *high)) {
      return With(part, Point(*low), [&] { return MayMatch(part + 1, start, end); });
    }
    if (low != nullptr &&
        With(part, Point(*low), [&] { return MayMatch(part + 1, start, nullptr); })) {
      return true;
    }
    if (high != nullptr &&
        With(part, Point(*high), [&] { return MayMatch(part + 1, nullptr, end); })) {
      return true;
    }
    if (low != nullptr && IsNull(*low)) return false;  // Nothing follows NULL.
    return With(part, Between(part, low, high), [&] { return MayAllHold(conditions_, columns_); });
  }

 private:
  static bool Same(const Value& a, const Value& b) {
    return IsNull(a) || IsNull(b) ? IsNull(a) == IsNull(b) : Compare(a, b) == 0;
  }

  static Interval Point(const Value& value) {
    Interval point;
    point.min = point.max = End(value);
    point.may_have_null = IsNull(value);
    point.may_have_value = !IsNull(value);
    point.may_have_nan = false;
    return point;
  }

  Interval Between(size_t part, const Value* low, const Value* high) const {
    Interval between = key_columns_[part] >= 0 ? columns_[key_columns_[part]] : Interval();
    if (low != nullptr) {
      between.min = low;
      between.min_open = true;
    }
    if (high != nullptr) between.may_have_null = false;
    if (high != nullptr && !IsNull(*high)) {
      between.max = high;
      between.max_open = true;
    }
    return between;
  }

  template <typename Body>
  bool With(size_t part, Interval interval, Body body) {
    if (key_columns_[part] < 0) return body();
    std::swap(columns_[key_columns_[part]], interval);
    const bool result = body();
    columns_[key_columns_[part]] = interval;
    return result;
  }

  std::span<const ExprPtr> conditions_;
  std::span<const int> key_columns_;
  std::span<Interval> columns_;
};

}  // namespace

Interval::Interval(const Bounds& bounds)
    : min(End(bounds.min)),
      max(End(bounds.max)),
      may_have_null(bounds.may_have_null),
      may_have_value(bounds.may_have_value),
      may_have_nan(bounds.may_have_nan) {}

Outcomes Predict(const Expr& expr, std::span<const Interval> columns) {
  switch (expr.op) {
    case Op::kConstant:
      return {expr.value == Value(Int128{1}), expr.value == Value(Int128{0}), IsNull(expr.value)};
    case Op::kNot:
      return Negate(Predict(*expr.args[0], columns));
    case Op::kAnd:
    case Op::kOr: {
      // An OR is the negated AND of its negated operands.
      const auto as_and = [&](const Outcomes& o) { return expr.op == Op::kAnd ? o : Negate(o); };
      Outcomes all{true, false, false};
      for (const ExprPtr& arg : expr.args) {
        const Outcomes one = as_and(Predict(*arg, columns));
        if (!one.may_be_true && !one.may_be_null) return as_and(one);
        all = {all.may_be_true && one.may_be_true, all.may_be_false || one.may_be_false,
               all.may_be_null || one.may_be_null};
      }
      return as_and(all);
    }
    case Op::kColumn:
      return PredictColumnTest(expr, expr, columns[expr.column]);
    case Op::kIsNull:
    case Op::kRange:
    case Op::kIn:
    case Op::kLike:
      if (expr.args[0]->op != Op::kColumn || expr.fallible) return {};
      return PredictColumnTest(expr, *expr.args[0], columns[expr.column]);
    default:
      return {};
  }
}

bool MayAllHold(std::span<const ExprPtr> conditions, std::span<const Interval> columns) {
  return std::ranges::all_of(conditions, [&](const ExprPtr& condition) {
    return Predict(*condition, columns).may_be_true;
  });
}

bool MayMatchKeys(std::span<const ExprPtr> conditions, std::span<const int> key_columns,
                  const std::vector<Value>& start, const std::vector<Value>& end,
                  std::span<Interval> columns) {
  const size_t parts = std::min({key_columns.size(), start.size(), end.size()});
  return KeyBoxes(conditions, key_columns.first(parts), columns).MayMatch(0, &start, &end);
}

}  // namespace carbonlake::exec
