#include "core/exec/evaluator.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "core/exec/dictionary_memo.h"
#include "core/exec/predicates.h"
#include "core/exec/selection.h"
#include "core/exec/wide_vector.h"

namespace carbonlake::exec {
namespace {

using Operands = std::vector<std::unique_ptr<Evaluator>>;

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

// For an expression that computes values, and so selects by them.
class ValueEvaluator : public Evaluator {
 public:
  uint32_t Select(Columns& columns, const Selection& rows, bool truth, uint32_t* positions) final {
    return SelectRange(EvaluateFlat(columns, rows), {Int128{1}, Int128{1}}, truth, positions);
  }
};

class ColumnEvaluator final : public ValueEvaluator {
 public:
  explicit ColumnEvaluator(int column) : column_(column) {}

  const Vector& Evaluate(Columns& columns, const Selection& rows) override {
    columns.reader(column_).Read(rows, &result_);
    return result_;
  }

 private:
  const int column_;
  Vector result_;
};

class ConstantEvaluator final : public ValueEvaluator {
 public:
  explicit ConstantEvaluator(const Expr& expr)
      : constant_(MakeConstant(expr.value, KindFor(expr))) {}

  const Vector& Evaluate(Columns& /*columns*/, const Selection& rows) override {
    if (rows.size > repeated_) {
      static constexpr std::array<uint32_t, kBatchRows> kZeros{};
      Gather(constant_->entries, kZeros.data(), rows.size, &result_);
      repeated_ = rows.size;
    }
    result_.size = rows.size;
    return result_;
  }

 private:
  static Kind KindFor(const Expr& expr) {
    if (expr.type.id != TypeId::kDecimal) return expr.type.kind();
    const auto* value = std::get_if<Int128>(&expr.value);
    return value == nullptr || Int256(*value).fits_64() ? Kind::kInt64 : Kind::kInt128;
  }

  const std::shared_ptr<const Dictionary> constant_;
  Vector result_;
  uint32_t repeated_ = 0;
};

class FunctionEvaluator final : public ValueEvaluator {
 public:
  FunctionEvaluator(const Expr& expr, Operands args)
      : kind_(expr.type.kind()), kernel_(expr.kernel), args_(std::move(args)) {
    call_.args.resize(args_.size());
  }

  const Vector& Evaluate(Columns& columns, const Selection& rows) override {
    if (args_.size() == 1) return Map(args_[0]->Evaluate(columns, rows));
    for (size_t i = 0; i < args_.size(); ++i)
      call_.args[i] = &args_[i]->EvaluateFlat(columns, rows);
    kernel_(call_);
    return call_.out;
  }

 private:
  const Vector& Run(const Vector& flat) {
    call_.args[0] = &flat;
    kernel_(call_);
    return call_.out;
  }

  // A function of codes, such as those of date_trunc, keeps them.
  const Vector& Map(const Vector& in) {
    const auto* mapped = mapped_.Get(in, [this](auto& source, auto& out) {
      auto dictionary = std::make_shared<Dictionary>();
      Vector widened;
      CopyOwned(WithKind(Flatten(Run(source->entries), &values_), kind_, &widened),
                &dictionary->entries);
      out = std::move(dictionary);
    });
    if (mapped == nullptr) return Run(Flatten(in, &values_));
    coded_.View(in);
    coded_.kind = kind_;
    coded_.dictionary = *mapped;
    return coded_;
  }

  const Kind kind_;
  const Kernel kernel_;
  const Operands args_;
  KernelCall call_;
  Vector values_;
  Vector coded_;
  DictionaryMemo<std::shared_ptr<const Dictionary>> mapped_;
};

// CASE and COALESCE. Each result is computed for the rows that reach it, and then all are merged.
class ChoiceEvaluator final : public ValueEvaluator {
 public:
  ChoiceEvaluator(Op op, Operands args) : op_(op), args_(std::move(args)), pieces_(args_.size()) {}

  const Vector& Evaluate(Columns& columns, const Selection& rows) override {
    num_pieces_ = 0;
    undecided_.Start(rows);
    op_ == Op::kCase ? RunCase(columns) : RunCoalesce(columns);
    return num_pieces_ == 1 ? *pieces_[0].values : Merge(rows.size);
  }

 private:
  struct Piece {
    const Vector* values = nullptr;
    Positions places;  // Of each value, in the result.
    Vector widened;
  };

  uint32_t* AddPiece(const Vector& values) {
    Piece& piece = pieces_[num_pieces_++];
    piece.values = &values;
    return piece.places.data();
  }

  const Vector& TakeRest(Evaluator& operand, Columns& columns) {
    const Vector& values = operand.EvaluateFlat(columns, undecided_.rows());
    std::copy_n(undecided_.places(), values.size, AddPiece(values));
    return values;
  }

  void RunCase(Columns& columns) {
    uint32_t* found = found_.data();
    for (size_t arg = 0; arg + 1 < args_.size(); arg += 2) {
      const Selection rest = undecided_.rows();
      const uint32_t count = args_[arg]->Select(columns, rest, true, found);
      if (count == 0) continue;
      const Selection taken = Narrow(rest, found, count, offsets_.data());
      uint32_t* places = AddPiece(args_[arg + 1]->EvaluateFlat(columns, taken));
      const uint32_t* undecided = undecided_.places();
      for (uint32_t i = 0; i < count; ++i) places[i] = undecided[found[i]];
      if (count == rest.size) return;
      undecided_.Remove(found, count);
    }
    TakeRest(*args_.back(), columns);
  }

  // Later pieces overwrite the NULLs of earlier ones.
  void RunCoalesce(Columns& columns) {
    uint32_t* found = found_.data();
    for (size_t arg = 0; arg < args_.size() && undecided_.rows().size > 0; ++arg) {
      const Vector& values = TakeRest(*args_[arg], columns);
      const uint8_t* valid = values.valid;
      if (valid == nullptr) return;
      undecided_.Remove(found, SelectWhere(values.size, found, [=](auto i) { return valid[i]; }));
    }
  }

  const Vector& Merge(uint32_t size) {
    const std::span<Piece> pieces(pieces_.data(), num_pieces_);
    Kind kind = Kind::kInt64;
    bool nullable = false;
    for (const Piece& piece : pieces) {
      kind = std::max(kind, piece.values->kind);
      nullable = piece.values->valid != nullptr || (nullable && op_ == Op::kCase);
    }
    DispatchKind(kind, [&]<typename T>(T) {
      T* __restrict results = result_.MakeFlat<T>(size);
      uint8_t* valid = nullable ? result_.MakeValid() : nullptr;
      for (Piece& piece : pieces) {
        const Vector& in = WithKind(*piece.values, kind, &piece.widened);
        const T* values = in.data<T>();
        const uint32_t* places = piece.places.data();
        const uint32_t count = in.size;
        for (uint32_t i = 0; i < count; ++i) results[places[i]] = values[i];
        for (uint32_t i = 0; nullable && i < count; ++i) valid[places[i]] = in.IsValid(i);
      }
    });
    return result_;
  }

  const Op op_;
  const Operands args_;
  std::vector<Piece> pieces_;
  size_t num_pieces_ = 0;
  Vector result_;
  Undecided undecided_;
  Positions found_;
  Positions offsets_;
};

// For an expression that selects rows, and so computes its values by selecting.
class PredicateEvaluator final : public Evaluator {
 public:
  PredicateEvaluator(ExprPtr expr, Operands args)
      : expr_(std::move(expr)), args_(std::move(args)) {}

  const Vector& Evaluate(Columns& columns, const Selection& rows) override {
    int64_t* values = result_.MakeFlat<int64_t>(rows.size);
    uint8_t* valid = result_.MakeValid();
    std::fill_n(values, rows.size, 0);
    std::fill_n(valid, rows.size, 0);
    uint32_t* positions = selected_.data();
    uint32_t known = 0;
    for (const bool truth : {true, false}) {
      const uint32_t count = Select(columns, rows, truth, positions);
      for (uint32_t i = 0; i < count; ++i) {
        values[positions[i]] = truth ? 1 : 0;
        valid[positions[i]] = 1;
      }
      known += count;
    }
    if (known == rows.size) result_.valid = nullptr;
    return result_;
  }

  uint32_t Select(Columns& columns, const Selection& rows, bool truth,
                  uint32_t* positions) override {
    const Op op = expr_->op;
    if (op == Op::kNot) return args_[0]->Select(columns, rows, !truth, positions);
    if (op == Op::kAnd || op == Op::kOr) {
      return (op == Op::kAnd) == truth ? SelectEvery(columns, rows, truth, positions)
                                       : SelectAny(columns, rows, truth, positions);
    }
    const Vector& in = args_[0]->EvaluateFlat(columns, rows);
    switch (op) {
      case Op::kIsNull:
        return SelectWhere(in.size, positions, [&](uint32_t i) { return in.IsValid(i) != truth; });
      case Op::kRange:
        return SelectRange(in, expr_->range, truth, positions);
      case Op::kIn:
        if (!set_) set_.emplace(expr_->list);
        return SelectIn(in, *set_, truth, positions);
      case Op::kLike:
        return SelectLike(in, *expr_->pattern, truth, positions);
      default:
        const Vector& right = args_[1]->EvaluateFlat(columns, rows);
        const Kind kind = std::max(in.kind, right.kind);
        return SelectComparison(op, WithKind(in, kind, &widened_operand_),
                                WithKind(right, kind, &widened_operand_), truth, positions);
    }
  }

 private:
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

  const ExprPtr expr_;
  const Operands args_;
  Vector result_;
  std::optional<ValueSet> set_;
  Vector widened_operand_;  // At most one needs it.
  Undecided undecided_;
  Positions found_;
  Positions offsets_;
  Positions selected_;
};

}  // namespace

std::unique_ptr<Evaluator> MakeRootEvaluator(const ExprPtr& expr, const EvaluatorFactory& factory) {
  if (expr->op == Op::kColumn) return std::make_unique<ColumnEvaluator>(expr->column);
  if (expr->op == Op::kConstant) return std::make_unique<ConstantEvaluator>(*expr);
  Operands args;
  for (const ExprPtr& arg : expr->args) args.push_back(factory(arg));
  if (expr->kernel != nullptr) return std::make_unique<FunctionEvaluator>(*expr, std::move(args));
  if (expr->predicate()) return std::make_unique<PredicateEvaluator>(expr, std::move(args));
  return std::make_unique<ChoiceEvaluator>(expr->op, std::move(args));
}

std::unique_ptr<Evaluator> MakePlainEvaluator(const ExprPtr& expr) {
  return MakeRootEvaluator(expr, MakePlainEvaluator);
}

std::unique_ptr<Evaluator> Evaluator::Create(const ExprPtr& expr) {
  const bool one_column = expr->column >= 0 && expr->op != Op::kColumn;
  return one_column ? MakeDictionaryEvaluator(expr) : MakeRootEvaluator(expr, Create);
}

const Vector& Evaluator::EvaluateFlat(Columns& columns, const Selection& rows) {
  return Flatten(Evaluate(columns, rows), &flat_);
}

const Vector& Evaluator::EvaluateAs(Kind kind, Columns& columns, const Selection& rows) {
  return WithKind(EvaluateFlat(columns, rows), kind, &widened_);
}

}  // namespace carbonlake::exec
