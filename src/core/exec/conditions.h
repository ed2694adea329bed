#pragma once

#include <span>
#include <vector>

#include "core/exec/scan_spec.h"

namespace carbonlake::exec {

// What a scan knows of the rows that it wants: all of these conditions hold for them.
struct ScanConditions {
  explicit ScanConditions(const ScanSpec& spec);

  // The filter's conjuncts, which unlike the others have to be enforced.
  std::span<const ExprPtr> conjuncts() const { return {all.data(), num_conjuncts}; }

  std::vector<ExprPtr> all;  // The conjuncts, and then ScanSpec::prune_by.
  size_t num_conjuncts = 0;
  std::vector<int> columns;  // Those that any of them reads.
};

// A set of positions in ScanConditions::all. Those from 64 on are never in it.
class ConditionSet {
 public:
  void Add(size_t condition) { bits_ |= Bit(condition); }
  bool Contains(size_t condition) const { return (bits_ & Bit(condition)) != 0; }
  bool operator==(const ConditionSet& other) const = default;

 private:
  static uint64_t Bit(size_t condition) { return condition < 64 ? uint64_t{1} << condition : 0; }

  uint64_t bits_ = 0;
};

// Rows of a blocklet, and the conditions that those still wanted are known to pass.
struct RowRange {
  uint32_t begin;
  uint32_t end;
  ConditionSet proven;
};

// The column that a condition tests as it is, or -1 if it tests anything else.
int TestedColumn(const Expr& condition);

}  // namespace carbonlake::exec
