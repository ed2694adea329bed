#include "core/exec/conditions.h"

namespace carbonlake::exec {

ScanConditions::ScanConditions(const ScanSpec& spec) {
  const auto add = [this](const ExprPtr& condition) {
    if (condition->op == Op::kAnd) {
      all.insert(all.end(), condition->args.begin(), condition->args.end());
    } else {
      all.push_back(condition);
    }
    CollectColumns(*condition, &columns);
  };
  if (spec.filter != nullptr) add(spec.filter);
  num_conjuncts = all.size();
  for (const ExprPtr& condition : spec.prune_by) add(condition);
}

int TestedColumn(const Expr& condition) {
  const Op op = condition.op;
  if (op == Op::kColumn) return condition.column;
  const bool tests = op == Op::kIsNull || op == Op::kRange || op == Op::kIn || op == Op::kLike;
  return tests && condition.args[0]->op == Op::kColumn && !condition.fallible ? condition.column
                                                                              : -1;
}

}  // namespace carbonlake::exec
