#include "core/exec/preimage.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/exec/vector_column.h"

namespace carbonlake::exec {
namespace {

// So that the distance between any two inputs fits an Int128.
constexpr int kMaxSearchedDigits = 37;

bool IsSearchable(const Expr& expr) {
  return expr.disorder && expr.type.kind() != Kind::kBytes &&
         expr.args[0]->type.precision <= kMaxSearchedDigits;
}

// The greatest value of a type of either integer kind.
Int128 GreatestOf(const Type& type) {
  if (type.id == TypeId::kDecimal) return PowerOfTen(type.precision) - 1;
  if (type.id == TypeId::kInt16) return INT16_MAX;
  return type.id == TypeId::kInt32 || type.id == TypeId::kDate ? INT32_MAX : INT64_MAX;
}

// Runs a function of one column on single values, so that no inverse can disagree with it.
class InverseSearch {
 public:
  InverseSearch(const ExprPtr& function, Type input)
      : input_(std::move(input)), evaluator_(MakePlainEvaluator(function)) {}

  // Then it fails only beyond the two ends of a range of inputs around zero.
  bool SucceedsAtZero() { return !IsNull(Apply(0)); }

  Range Domain() {
    return {First([](const Value&) { return true; }),
            First([](const Value&) { return false; }) - 1};
  }

  // The first input whose result exceeds `end`, or with `or_equals` reaches it.
  Int128 FirstPast(const Value& end, bool or_equals) {
    return First([&](const Value& result) { return Compare(result, end) >= (or_equals ? 0 : 1); });
  }

 private:
  Int128 First(const std::function<bool(const Value&)>& passes) {
    Int128 high = GreatestOf(input_) + 1;
    Int128 low = -high;
    while (low < high) {
      const Int128 middle = low + (high - low) / 2;
      const Value result = Apply(middle);
      if (IsNull(result) ? middle > 0 : passes(result)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  // NULL if the function fails.
  Value Apply(Int128 input) {
    if (input_.kind() == Kind::kInt64) {
      *value_.MakeFlat<int64_t>(1) = static_cast<int64_t>(input);
    } else {
      *value_.MakeFlat<Int128>(1) = input;
    }
    VectorColumn column(value_);
    try {
      return evaluator_->Evaluate(column, {0, 1}).Get(0);
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code != ErrorCode::kNumericOutOfRange && code != ErrorCode::kDatetimeOutOfRange) throw;
      return {};
    }
  }

  const Type input_;
  const std::unique_ptr<Evaluator> evaluator_;
  Vector value_;
};

bool InvertOrdered(const Expr& function, Preimage& result) {
  std::vector<ExprPtr> args = function.args;
  args[0] = MakeColumn(0, args[0]->type);
  InverseSearch search(WithArgs(function, std::move(args)), function.args[0]->type);
  if (!search.SucceedsAtZero()) return false;
  const Range given = std::exchange(result.range, {});
  const int64_t disorder = function.disorder.value_or(0);
  if (!IsNull(given.low)) {
    result.range.low = search.FirstPast(given.low, given.low_inclusive) - disorder;
  }
  if (!IsNull(given.high)) {
    result.range.high = search.FirstPast(given.high, !given.high_inclusive) - 1 + disorder;
  }
  result.exact &= disorder == 0;
  return true;
}

// Padding only raises a string, and not past the same string followed by the character after space.
void InvertTrim(Preimage& result) {
  Range& range = result.range;
  if (auto* high = std::get_if<std::string>(&range.high)) {
    const auto below_space = [](unsigned char letter) { return letter < ' '; };
    high->erase(std::find_if(high->begin(), high->end(), below_space), high->end());
    *high += '!';
  }
  result.exact = false;
}

}  // namespace

std::optional<Preimage> FindPreimage(const ExprPtr& function, const Range& range) {
  ExprPtr column = function;
  while (IsSearchable(*column) || column->op == Op::kTrimPadding) column = column->args[0];
  if (column == function || column->op != Op::kColumn) return std::nullopt;
  Preimage result = {column, range};
  if (function->fallible) {
    InverseSearch search(function, column->type);
    if (!search.SucceedsAtZero()) return std::nullopt;
    result.domain = search.Domain();
  }
  for (const Expr* step = function.get(); step != column.get(); step = step->args[0].get()) {
    if (step->op == Op::kTrimPadding) {
      InvertTrim(result);
    } else if (!InvertOrdered(*step, result)) {
      return std::nullopt;
    }
  }
  return result;
}

}  // namespace carbonlake::exec
