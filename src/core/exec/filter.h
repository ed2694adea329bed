#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "core/exec/blocklet.h"
#include "core/exec/conditions.h"
#include "core/exec/selection.h"
#include "core/exec/top_rows.h"

namespace carbonlake::exec {

// Finds the rows of blocklets that a scan keeps. One thread uses it.
class Filter {
 public:
  // Both outlive the filter. Given `top`, it takes pages best first, and skips the hopeless ones.
  explicit Filter(const ScanSpec& spec, const TopFilter* top = nullptr);

  // Calls `consume` for each batch that has such rows, in order unless there is a top. The
  // selection lasts for the call.
  void Run(Blocklet& blocklet, const std::function<void(const Selection&)>& consume);

 private:
  struct Step {
    size_t conjunct;
    std::unique_ptr<Evaluator> evaluator;  // Made when first needed.
    double cost;
    uint64_t rows_in = 0;
    uint64_t rows_out = 0;
  };

  struct Batch {
    RowRange rows;
    std::string best_key;  // For `top_`.
  };

  void PlanBatches(Blocklet& blocklet);
  void OrderBatches(Blocklet& blocklet);
  void Reorder();
  Selection Candidates(const BlockletRef& ref, const RowRange& batch);
  bool FindDeleted(const Blocklet& blocklet, const RowRange& batch);
  void DropDeleted(Selection* rows);
  // These return false if no row of the blocklet can pass.
  bool Select(Blocklet& blocklet, const RowRange& batch, Selection* rows);
  bool Apply(Blocklet& blocklet, ConditionSet proven, Selection* rows);

  const ScanSpec& spec_;
  const ScanConditions conditions_;
  const TopFilter* const top_;
  std::vector<Step> steps_;
  Positions positions_;
  Positions offsets_;

  // Of the present blocklet.
  std::vector<Batch> batches_;
  bool indexed_ = false;
  std::vector<uint64_t> chosen_;  // If indexed, a bit for each row.
  uint64_t chosen_rows_ = 0;
  std::array<uint64_t, kBatchRows / 64> live_{};  // A bit for each row of the present batch.
};

}  // namespace carbonlake::exec
