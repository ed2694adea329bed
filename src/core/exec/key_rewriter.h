// Restates expressions on rows as expressions on the keys that the rows were grouped by.
#pragma once

#include <vector>

#include "core/exec/expr.h"

namespace carbonlake::exec {

// Whether two trees over the same columns compute the same values.
bool SameExpr(const Expr& a, const Expr& b);

class KeyRewriter {
 public:
  // `keys` outlives this. In the results, column i is key i.
  explicit KeyRewriter(const std::vector<ExprPtr>& keys) : keys_(keys) {}

  // Null unless the expression is sure to have one value in each group. So it has if it reads only
  // keys, and also in such cases as a month, or a range of whole days, when the key is a day.
  ExprPtr Rewrite(const ExprPtr& expr) const;

 private:
  ExprPtr RewriteOperands(const Expr& expr) const;

  const std::vector<ExprPtr>& keys_;
};

}  // namespace carbonlake::exec
