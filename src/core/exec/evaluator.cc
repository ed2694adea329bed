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
    all_ = rows_ = rows;
    stale_ = false;
    decided_ = flags_.Reserve<uint8_t>(kBatchRows);
    std::fill_n(decided_, rows.size, 0);
  }

  const Selection& rows() {
    if (stale_) Compact();
    return rows_;
  }

  // By position in the first selection.
  const uint8_t* decided() const { return decided_; }

  // Turns positions within rows() into positions in the first selection, and removes those rows.
  void Remove(uint32_t* __restrict positions, uint32_t count) {
    if (rows_.size != all_.size) {
      const uint32_t* places = places_.data();
      for (uint32_t i = 0; i < count; ++i) positions[i] = places[positions[i]];
    }
    uint8_t* __restrict decided = decided_;
    for (uint32_t i = 0; i < count; ++i) decided[positions[i]] = 1;
    stale_ = count > 0;
  }

 private:
  void Compact() {
    uint32_t* __restrict places = places_.data();
    const uint8_t* __restrict decided = decided_;
    uint32_t kept = 0;
    if (rows_.size == all_.size) {
      kept = SelectWhere(all_.size, places, [=](uint32_t i) { return decided[i] == 0; });
    } else {
      for (uint32_t i = 0, size = rows_.size; i < size; ++i) {
        const uint32_t place = places[kept] = places[i];
        kept += 1 - decided[place];
      }
    }
    rows_ = Narrow(all_, places, kept, all_.offsets != nullptr ? offsets_.data() : places);
    stale_ = false;
  }

  Selection all_;
  Selection rows_;
  bool stale_ = false;  // rows_ still has rows that were removed.
  uint8_t* decided_ = nullptr;
  Buffer flags_;
  Positions places_;
  Positions offsets_;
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
  ChoiceEvaluator(const Expr& expr, Operands args)
      : op_(expr.op),
        ends_with_constant_(expr.args.back()->op == Op::kConstant),
        args_(std::move(args)),
        pieces_(args_.size()) {}

  const Vector& Evaluate(Columns& columns, const Selection& rows) override {
    num_pieces_ = 0;
    op_ == Op::kCase ? RunCase(columns, rows) : RunCoalesce(columns, rows);
    const Vector& last = *pieces_[num_pieces_ - 1].values;
    return last.size == rows.size ? last : Merge(rows.size);
  }

 private:
  // Later pieces overwrite earlier ones.
  struct Piece {
    const Vector* values = nullptr;
    Positions places;  // Of each value in the result, unless there is one for every row.
    Vector widened;
  };

  void AddPiece(Evaluator& operand, Columns& columns, const Selection& rows) {
    pieces_[num_pieces_++].values = &operand.EvaluateFlat(columns, rows);
  }

  void RunCase(Columns& columns, const Selection& rows) {
    if (ends_with_constant_) AddPiece(*args_.back(), columns, rows);
    undecided_.Start(rows);
    for (size_t arg = 0; arg < args_.size() - (ends_with_constant_ ? 1 : 0); arg += 2) {
      const Selection rest = undecided_.rows();
      if (rest.size == 0) return;
      const bool last = arg + 1 == args_.size();
      uint32_t* found = pieces_[num_pieces_].places.data();
      const uint32_t count =
          last ? SelectAll(rest.size, found) : args_[arg]->Select(columns, rest, true, found);
      if (count == 0) continue;
      AddPiece(*args_[last ? arg : arg + 1], columns, Narrow(rest, found, count, offsets_.data()));
      undecided_.Remove(found, count);
    }
  }

  void RunCoalesce(Columns& columns, const Selection& rows) {
    AddPiece(*args_[0], columns, rows);
    while (num_pieces_ < args_.size()) {
      Piece& previous = pieces_[num_pieces_ - 1];
      const uint8_t* valid = previous.values->valid;
      if (valid == nullptr) return;
      uint32_t* places = pieces_[num_pieces_].places.data();
      const uint32_t count =
          SelectWhere(previous.values->size, places, [=](uint32_t i) { return valid[i] == 0; });
      if (count == 0) return;
      if (previous.values->size != rows.size) {
        const uint32_t* earlier = previous.places.data();
        for (uint32_t i = 0; i < count; ++i) places[i] = earlier[places[i]];
      }
      AddPiece(*args_[num_pieces_], columns, Narrow(rows, places, count, offsets_.data()));
    }
  }

  template <typename T>
  static void Store(const T* values, uint32_t count, uint32_t size, Piece& piece,
                    T* __restrict out) {
    if (count == size) {
      std::copy_n(values, count, out);
      return;
    }
    const uint32_t* places = piece.places.data();
    for (uint32_t i = 0; i < count; ++i) out[places[i]] = values[i];
  }

  const Vector& Merge(uint32_t size) {
    static const std::vector<uint8_t> kAllValid(kBatchRows, 1);
    const std::span<Piece> pieces(pieces_.data(), num_pieces_);
    Kind kind = Kind::kInt64;
    bool nullable = false;
    for (const Piece& piece : pieces) {
      kind = std::max(kind, piece.values->kind);
      nullable = piece.values->valid != nullptr || (nullable && op_ == Op::kCase);
    }
    DispatchKind(kind, [&]<typename T>(T) {
      T* results = result_.MakeFlat<T>(size);
      uint8_t* valid = nullable ? result_.MakeValid() : nullptr;
      for (Piece& piece : pieces) {
        const Vector& in = WithKind(*piece.values, kind, &piece.widened);
        Store(in.data<T>(), in.size, size, piece, results);
        if (nullable)
          Store(in.valid != nullptr ? in.valid : kAllValid.data(), in.size, size, piece, valid);
      }
    });
    return result_;
  }

  const Op op_;
  const bool ends_with_constant_;
  const Operands args_;
  std::vector<Piece> pieces_;
  size_t num_pieces_ = 0;
  Vector result_;
  Undecided undecided_;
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
    const uint8_t* decided = undecided_.decided();
    return SelectWhere(rows.size, positions, [=](uint32_t i) { return decided[i] != 0; });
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
  return std::make_unique<ChoiceEvaluator>(*expr, std::move(args));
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
