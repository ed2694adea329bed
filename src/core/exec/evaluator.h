// Computes expressions over batches.
#pragma once

#include <functional>
#include <memory>

#include "core/base/vector.h"
#include "core/exec/expr.h"

namespace carbonlake::exec {

// The readers of one blocklet, by the query's column numbers.
class Columns {
 public:
  virtual ~Columns() = default;
  virtual ColumnReader& reader(int column) = 0;
};

// One thread's working state for one expression. An operand is computed only for the rows that
// PostgreSQL would compute it for, so errors are the same. `rows` is never empty.
class Evaluator {
 public:
  // A part of the expression that reads just one column runs once for each dictionary entry.
  static std::unique_ptr<Evaluator> Create(const ExprPtr& expr);

  virtual ~Evaluator() = default;

  // A value for each row, flat or coded, that lasts until the next call. See wide_vector.h on
  // kinds.
  virtual const Vector& Evaluate(Columns& columns, const Selection& rows) = 0;

  // Writes the positions, within `rows`, at which a boolean expression is `truth`, and returns
  // their number.
  virtual uint32_t Select(Columns& columns, const Selection& rows, bool truth,
                          uint32_t* positions) = 0;

  // After a Select() for true: whether a dictionary proves that no row of the blocklet passes.
  virtual bool RejectsBlocklet(Columns& /*columns*/) { return false; }

  // Evaluate(), made flat; and then of the kind that the expression's type has.
  virtual const Vector& EvaluateFlat(Columns& columns, const Selection& rows);
  const Vector& EvaluateAs(Kind kind, Columns& columns, const Selection& rows);

 private:
  Vector flat_;
  Vector widened_;
};

using EvaluatorFactory = std::function<std::unique_ptr<Evaluator>(const ExprPtr&)>;

// Computes the root of `expr` row by row, with operands that `factory` makes.
std::unique_ptr<Evaluator> MakeRootEvaluator(const ExprPtr& expr, const EvaluatorFactory& factory);
// Computes all of `expr` row by row.
std::unique_ptr<Evaluator> MakePlainEvaluator(const ExprPtr& expr);
// For an expression of one column.
std::unique_ptr<Evaluator> MakeDictionaryEvaluator(const ExprPtr& expr);

// Whether work on each entry of a dictionary is likely to pay, given the rows that have used it.
inline bool WorthUsing(const Dictionary& dictionary, uint64_t rows_seen) {
  return dictionary.entries.size <= 32 * rows_seen;
}

}  // namespace carbonlake::exec
