// Computes a spec's groups from batches, with DISTINCT and grouping sets.
//
// Each distinct input has a grouper of its own, with the input as one more key, whose groups are
// the values to aggregate. Grouping sets are rolled up from the groups of all keys together, so a
// row is grouped once however many sets there are.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/evaluator_set.h"
#include "core/exec/grouper.h"
#include "core/exec/pipeline.h"

namespace carbonlake::exec {

class Aggregation {
 public:
  // `spec` outlives this, and reads the columns of `scan`. Worker numbers are below `num_workers`.
  Aggregation(const AggregateSpec& spec, const ScanSpec& scan, int num_workers);

  // No two threads use one worker number at once. A DISTINCT aggregate must be given values.
  void Add(int worker, const GroupBatch& batch);

  // Runs the pipeline, under the first MaxThreads() worker numbers. `over_input` has the
  // keys and aggregates in terms of its columns.
  void AddRows(const PipelineSpec& input, const AggregateSpec& over_input, ScanCounters* counters);

  // Ends the adding. The grouper has the spec's outputs, and lasts as long as this.
  Grouper& Finish();

  uint64_t spilled_bytes() const { return memory_.spilled_bytes; }

 private:
  struct DistinctInput {
    std::vector<size_t> aggregates;  // Those that take it.
    std::unique_ptr<Grouper> grouper;
  };

  std::unique_ptr<Grouper> MakeGrouper(GroupLayout layout);
  std::unique_ptr<Grouper> RollUp(Grouper& finest);
  void AddEmptySets();
  void AggregateDistinct(const DistinctInput& input);

  const AggregateSpec& spec_;
  const int num_workers_;
  GroupMemory memory_;
  std::unique_ptr<Grouper> groups_;
  std::vector<DistinctInput> distinct_;
  bool only_distinct_ = false;
};

// Computes batches from rows. One thread uses it.
class GroupBatchMaker {
 public:
  // An aggregate's input may be null.
  GroupBatchMaker(const std::vector<ExprPtr>& keys, const std::vector<Aggregate>& aggregates);

  // Every aggregate is given values. The batch lasts until the next call.
  GroupBatch& Make(Columns& columns, const Selection& rows);

 private:
  static constexpr int kNoInput = -1;

  // An expression is computed once for a batch, however often it is used.
  int AddInput(const ExprPtr& expr);

  std::vector<ExprPtr> exprs_;
  std::unique_ptr<EvaluatorSet> set_;
  std::vector<std::unique_ptr<Evaluator>> evaluators_;
  std::vector<const Vector*> values_;
  std::vector<int> key_inputs_;
  std::vector<int> aggregate_inputs_;
  GroupBatch batch_;
};

}  // namespace carbonlake::exec
