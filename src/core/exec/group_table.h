#pragma once

#include <memory>
#include <vector>

#include "core/exec/accumulator.h"
#include "core/exec/evaluator.h"
#include "core/exec/interner.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {

// The hashes whose top `bits` bits are `prefix`.
struct HashSlice {
  int bits = 0;
  uint64_t prefix = 0;

  bool Contains(uint64_t hash) const { return bits == 0 || hash >> (64 - bits) == prefix; }
  HashSlice Half(int which) const { return {bits + 1, prefix * 2 + which}; }
};

// The share of an aggregation that one scan of the table computes.
struct Pass {
  HashSlice keys;    // The groups.
  HashSlice values;  // The values that count(DISTINCT) looks at.
};

// Groups and their aggregates. Each thread fills its own, and one then absorbs the others.
class GroupTable {
 public:
  // `spec` outlives the table.
  GroupTable(const AggregateSpec& spec, Pass pass);

  void Consume(Columns& columns, Selection rows);
  void Absorb(const GroupTable& other);

  // Ends the filling, and frees the sets of distinct values.
  void Seal();

  // Adds the distinct counts of a sealed table that had the same groups and other values.
  void AddDistinctCounts(const GroupTable& other);

  // After Seal(): the values of a key or an aggregate, for at most kBatchRows groups.
  void Output(int index, const uint32_t* groups, uint32_t count, Vector* out);

  uint32_t num_groups() const;
  size_t group_bytes() const;
  size_t distinct_bytes() const;

 private:
  // An expression that is computed once for a batch, however often it is used.
  struct Input {
    const Expr* expr;
    std::unique_ptr<Evaluator> evaluator;
    const Vector* values = nullptr;
    Vector widened;
  };

  struct Key {
    int input;
    std::unique_ptr<Interner> values;
    PairInterner with_earlier;  // Unused for the first key.
  };

  struct Measure {
    int input;  // -1 for count(*).
    std::unique_ptr<Accumulator> accumulator;
    // For count(DISTINCT), instead.
    std::unique_ptr<Interner> values;
    PairInterner group_values;
    std::vector<int64_t> counts;
  };

  int AddInput(const ExprPtr& expr);
  const Vector& Values(int input, Columns& columns, const Selection& rows);
  const Vector& KeyValues(int input, Columns& columns, const Selection& rows);
  uint32_t SelectSlice(const HashSlice& slice, const std::vector<const Vector*>& values,
                       uint32_t* positions);
  void FindGroups(Columns& columns, const Selection& rows);
  void CollectDistinct(Measure& measure, const Vector& values);
  std::vector<uint32_t> AbsorbKeys(const GroupTable& other);
  void GrowSlots();

  const Pass pass_;
  std::vector<Input> inputs_;
  std::vector<Key> keys_;
  std::vector<Measure> measures_;
  Positions groups_;
  Positions ids_;
  Positions slots_;
  Positions offsets_;
  Vector scratch_;
};

}  // namespace carbonlake::exec
