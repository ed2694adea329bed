#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/exec/blocklet.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {

// Finds the rows of blocklets that a scan keeps. One thread uses it.
class Filter {
 public:
  // `spec` outlives the filter.
  explicit Filter(const ScanSpec& spec);

  // Calls `consume` for each batch that has such rows, in order. The selection lasts for the call.
  void Run(Blocklet& blocklet, const std::function<void(const Selection&)>& consume);

 private:
  struct Step {
    size_t conjunct;
    std::unique_ptr<Evaluator> evaluator;
    double cost;
    uint64_t rows_in = 0;
    uint64_t rows_out = 0;
  };

  void Reorder();
  Selection LiveRows(const Blocklet& blocklet, Selection rows);
  // False if no row of the blocklet can pass.
  bool Apply(Blocklet& blocklet, uint64_t proven, Selection* rows);

  const ScanSpec& spec_;
  std::vector<ExprPtr> conjuncts_;
  std::vector<Step> steps_;
  Positions positions_;
  Positions offsets_;
};

}  // namespace carbonlake::exec
