#include "core/exec/evaluator.h"

#include <algorithm>
#include <array>

#include "core/exec/arithmetic.h"
#include "core/exec/datetime.h"
#include "core/exec/predicates.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {
namespace {

// The rows of a selection that no operand of an OR or a CASE has claimed yet.
class Undecided {
 public:
  void Start(const Selection& rows) {
    rows_ = rows;
    SelectAll(rows.size, places_.data());
  }

  const Selection& rows() const { return rows_; }

  // For each of rows(), its position in the first selection.
  const uint32_t* places() { return places_.data(); }

  void Remove(const uint32_t* positions, uint32_t count) {
    if (count == 0) return;
    uint32_t* offsets = offsets_.data();
    uint32_t* places = places_.data();
    uint32_t kept = 0;
    uint32_t removed = 0;
    for (uint32_t i = 0; i < rows_.size; ++i) {
      offsets[kept] = rows_.row(i) - rows_.first;
      places[kept] = places[i];
      const bool remove = removed < count && positions[removed] == i;
      removed += remove ? 1 : 0;
      kept += remove ? 0 : 1;
    }
    rows_ = {rows_.first, kept, offsets};
  }

 private:
  Selection rows_;
  Positions offsets_;
  Positions places_;
};

class PlainEvaluator final : public Evaluator {
 public:
  PlainEvaluator(ExprPtr expr, bool hoist) : expr_(std::move(expr)) {
    for (const ExprPtr& arg : expr_->args) {
      args_.push_back(hoist ? Create(arg) : MakePlainEvaluator(arg, false));
    }
  }

  const Vector& Evaluate(Columns& columns, const Selection& rows) override {
    switch (expr_->op) {
      case Op::kColumn:
        columns.reader(expr_->column).Read(rows, &result_);
        break;
      case Op::kConstant:
        Repeat(rows.size);
        break;
      case Op::kAdd:
      case Op::kSubtract:
      case Op::kMultiply:
      case Op::kDivide:
      case Op::kModulo: {
        const Vector& left = args_[0]->EvaluateFlat(columns, rows);
        Arithmetic(expr_->op, expr_->type, left, args_[1]->EvaluateFlat(columns, rows), &result_);
        break;
      }
      case Op::kCast:
        Cast(input_type(), expr_->type, args_[0]->EvaluateFlat(columns, rows), &result_);
        break;
      case Op::kTruncate:
      case Op::kExtract:
        if (!time_part_) time_part_.emplace(*expr_);
        time_part_->Compute(args_[0]->EvaluateFlat(columns, rows), &result_);
        break;
      case Op::kCase:
        EvaluateCase(columns, rows);
        break;
      default:
        EvaluatePredicate(columns, rows);
    }
    return result_;
  }

  uint32_t Select(Columns& columns, const Selection& rows, bool truth,
                  uint32_t* positions) override {
    switch (expr_->op) {
      case Op::kAnd:
      case Op::kOr:
        return (expr_->op == Op::kAnd) == truth ? SelectEvery(columns, rows, truth, positions)
                                                : SelectAny(columns, rows, truth, positions);
      case Op::kNot:
        return args_[0]->Select(columns, rows, !truth, positions);
      case Op::kIsNull: {
        const Vector& in = args_[0]->EvaluateFlat(columns, rows);
        return SelectWhere(in.size, positions, [&](uint32_t i) { return in.IsValid(i) != truth; });
      }
      case Op::kEqual:
      case Op::kLess: {
        const Kind kind = input_type().kind();
        const Vector& left = args_[0]->EvaluateAs(kind, columns, rows);
        const Vector& right = args_[1]->EvaluateAs(kind, columns, rows);
        return SelectComparison(expr_->op, left, right, truth, positions);
      }
      case Op::kRange:
        return SelectRange(args_[0]->EvaluateFlat(columns, rows), expr_->range, truth, positions);
      case Op::kIn:
        return SelectIn(args_[0]->EvaluateFlat(columns, rows), expr_->list, truth, positions);
      case Op::kLike:
        return SelectLike(args_[0]->EvaluateFlat(columns, rows), *expr_->pattern, truth, positions);
      default:
        return SelectRange(EvaluateFlat(columns, rows), {Int128{1}, Int128{1}}, truth, positions);
    }
  }

 private:
  const Type& input_type() const { return expr_->args[0]->type; }

  void Repeat(uint32_t count) {
    if (constant_ == nullptr) constant_ = MakeConstant(expr_->value, expr_->type.kind());
    if (count > repeated_) {
      static constexpr std::array<uint32_t, kBatchRows> kZeros{};
      Gather(constant_->entries, kZeros.data(), count, &result_);
      repeated_ = count;
    }
    result_.size = count;
  }

  // The rows for which every operand is `truth`.
  uint32_t SelectEvery(Columns& columns, const Selection& rows, bool truth, uint32_t* positions) {
    uint32_t count = args_[0]->Select(columns, rows, truth, positions);
    for (size_t arg = 1; arg < args_.size() && count > 0; ++arg) {
      const Selection rest = Narrow(rows, positions, count, offsets_.data());
      uint32_t* found = found_.data();
      count = args_[arg]->Select(columns, rest, truth, found);
      for (uint32_t i = 0; i < count; ++i) positions[i] = positions[found[i]];
    }
    return count;
  }

  uint32_t SelectAny(Columns& columns, const Selection& rows, bool truth, uint32_t* positions) {
    undecided_.Start(rows);
    for (size_t arg = 0; arg < args_.size() && undecided_.rows().size > 0; ++arg) {
      uint32_t* found = found_.data();
      undecided_.Remove(found, args_[arg]->Select(columns, undecided_.rows(), truth, found));
    }
    const uint32_t* left = undecided_.places();
    const uint32_t* end = left + undecided_.rows().size;
    return SelectWhere(rows.size, positions, [&](uint32_t i) {
      const bool undecided = left != end && *left == i;
      left += undecided ? 1 : 0;
      return !undecided;
    });
  }

  void EvaluatePredicate(Columns& columns, const Selection& rows) {
    int64_t* values = result_.MakeFlat<int64_t>(rows.size);
    uint8_t* valid = result_.MakeValid();
    std::fill_n(values, rows.size, 0);
    std::fill_n(valid, rows.size, 0);
    uint32_t* positions = selected_.data();
    for (const bool truth : {true, false}) {
      const uint32_t count = Select(columns, rows, truth, positions);
      for (uint32_t i = 0; i < count; ++i) {
        values[positions[i]] = truth ? 1 : 0;
        valid[positions[i]] = 1;
      }
    }
  }

  void EvaluateCase(Columns& columns, const Selection& rows) {
    DispatchKind(expr_->type.kind(), [&]<typename T>(T) { result_.MakeFlat<T>(rows.size); });
    result_.MakeValid();
    undecided_.Start(rows);
    uint32_t* found = found_.data();
    for (size_t arg = 0; undecided_.rows().size > 0; arg += 2) {
      const Selection rest = undecided_.rows();
      const bool last = arg + 1 == args_.size();
      const uint32_t count =
          last ? SelectAll(rest.size, found) : args_[arg]->Select(columns, rest, true, found);
      if (count == 0) continue;
      const Selection taken = Narrow(rest, found, count, offsets_.data());
      Scatter(args_[last ? arg : arg + 1]->EvaluateAs(result_.kind, columns, taken), found);
      undecided_.Remove(found, count);
    }
  }

  // Stores `values` as the results of the undecided rows at `positions`.
  void Scatter(const Vector& values, const uint32_t* positions) {
    const uint32_t* places = undecided_.places();
    auto* valid = result_.valid_buffer.data<uint8_t>();
    DispatchKind(values.kind, [&]<typename T>(T) {
      T* results = result_.value_buffer.data<T>();
      for (uint32_t i = 0; i < values.size; ++i) {
        results[places[positions[i]]] = values.data<T>()[i];
        valid[places[positions[i]]] = values.IsValid(i);
      }
    });
  }

  const ExprPtr expr_;
  std::vector<std::unique_ptr<Evaluator>> args_;
  Vector result_;
  std::shared_ptr<const Dictionary> constant_;
  uint32_t repeated_ = 0;
  std::optional<TimePart> time_part_;
  Undecided undecided_;
  Positions found_;
  Positions offsets_;
  Positions selected_;
};

}  // namespace

std::unique_ptr<Evaluator> MakePlainEvaluator(const ExprPtr& expr, bool hoist) {
  return std::make_unique<PlainEvaluator>(expr, hoist);
}

std::unique_ptr<Evaluator> Evaluator::Create(const ExprPtr& expr) {
  const bool one_column = expr->column >= 0 && expr->op != Op::kColumn;
  return one_column ? MakeDictionaryEvaluator(expr) : MakePlainEvaluator(expr, true);
}

const Vector& Evaluator::EvaluateFlat(Columns& columns, const Selection& rows) {
  return Flatten(Evaluate(columns, rows), &flat_);
}

const Vector& Evaluator::EvaluateAs(Kind kind, Columns& columns, const Selection& rows) {
  return WithKind(EvaluateFlat(columns, rows), kind, &widened_);
}

}  // namespace carbonlake::exec
