#include "core/exec/evaluator_set.h"

#include <algorithm>
#include <array>

#include "core/exec/selection.h"

namespace carbonlake::exec {

// An expression's results for a whole batch.
struct EvaluatorSet::SharedPart {
  struct Selected {
    uint64_t batch = 0;
    uint32_t count = 0;
    Positions positions;
  };

  std::unique_ptr<Evaluator> evaluator;
  uint64_t batch = 0;
  const Vector* values = nullptr;
  uint64_t flat_batch = 0;
  const Vector* flat = nullptr;
  std::array<Selected, 2> selected;  // By truth.
};

// A branch of a CASE gets only some of the rows, and has to compute those for itself.
class EvaluatorSet::PartEvaluator final : public Evaluator {
 public:
  PartEvaluator(const EvaluatorSet& set, ExprPtr expr, SharedPart& part)
      : set_(set), expr_(std::move(expr)), part_(part) {}

  const Vector& Evaluate(Columns& columns, const Selection& rows) override {
    if (rows.size != set_.batch_rows_) return Own().Evaluate(columns, rows);
    if (part_.batch != set_.batch_) part_.values = &part_.evaluator->Evaluate(columns, rows);
    part_.batch = set_.batch_;
    return *part_.values;
  }

  const Vector& EvaluateFlat(Columns& columns, const Selection& rows) override {
    if (rows.size != set_.batch_rows_) return Own().EvaluateFlat(columns, rows);
    if (part_.flat_batch != set_.batch_) part_.flat = &Evaluator::EvaluateFlat(columns, rows);
    part_.flat_batch = set_.batch_;
    return *part_.flat;
  }

  uint32_t Select(Columns& columns, const Selection& rows, bool truth,
                  uint32_t* positions) override {
    if (rows.size != set_.batch_rows_) return Own().Select(columns, rows, truth, positions);
    SharedPart::Selected& selected = part_.selected[truth ? 1 : 0];
    if (selected.batch != set_.batch_) {
      // The shared evaluator would overwrite values that others still hold.
      selected.count = Own().Select(columns, rows, truth, selected.positions.data());
      selected.batch = set_.batch_;
    }
    std::copy_n(selected.positions.data(), selected.count, positions);
    return selected.count;
  }

 private:
  Evaluator& Own() {
    if (own_ == nullptr) own_ = Evaluator::Create(expr_);
    return *own_;
  }

  const EvaluatorSet& set_;
  const ExprPtr expr_;
  SharedPart& part_;
  std::unique_ptr<Evaluator> own_;
};

EvaluatorSet::EvaluatorSet(std::span<const ExprPtr> exprs) {
  for (const ExprPtr& expr : exprs) {
    if (expr != nullptr) CountUses(expr);
  }
}

EvaluatorSet::~EvaluatorSet() = default;

void EvaluatorSet::CountUses(const ExprPtr& expr) {
  if (++uses_[expr.get()] > 1 || expr->column != Expr::kManyColumns) return;
  for (const ExprPtr& arg : expr->args) CountUses(arg);
}

std::unique_ptr<Evaluator> EvaluatorSet::CreateRoot(const ExprPtr& expr) {
  if (expr->column != Expr::kManyColumns) return Evaluator::Create(expr);
  return MakeRootEvaluator(expr, [this](const ExprPtr& arg) { return Create(arg); });
}

std::unique_ptr<Evaluator> EvaluatorSet::Create(const ExprPtr& expr) {
  if (expr->op == Op::kConstant || uses_[expr.get()] < 2) return CreateRoot(expr);
  std::unique_ptr<SharedPart>& part = parts_[expr.get()];
  if (part == nullptr) {
    part = std::make_unique<SharedPart>();
    part->evaluator = CreateRoot(expr);
  }
  return std::make_unique<PartEvaluator>(*this, expr, *part);
}

}  // namespace carbonlake::exec
