#pragma once

#include <memory>
#include <span>
#include <unordered_map>

#include "core/exec/evaluator.h"

namespace carbonlake::exec {

// Makes evaluators that compute each part that their expressions share, by pointer, once a batch.
// One thread uses it, and it outlives them.
class EvaluatorSet {
 public:
  // Null expressions are ignored.
  explicit EvaluatorSet(std::span<const ExprPtr> exprs);
  EvaluatorSet(const EvaluatorSet&) = delete;
  EvaluatorSet& operator=(const EvaluatorSet&) = delete;
  ~EvaluatorSet();

  std::unique_ptr<Evaluator> Create(const ExprPtr& expr);

  // Until the next call, the evaluators are given only `rows`, or some of them.
  void StartBatch(const Selection& rows) {
    ++batch_;
    batch_rows_ = rows.size;
  }

 private:
  struct SharedPart;
  class PartEvaluator;

  void CountUses(const ExprPtr& expr);
  std::unique_ptr<Evaluator> CreateRoot(const ExprPtr& expr);

  std::unordered_map<const Expr*, int> uses_;
  std::unordered_map<const Expr*, std::unique_ptr<SharedPart>> parts_;
  uint64_t batch_ = 0;
  uint32_t batch_rows_ = 0;
};

}  // namespace carbonlake::exec
