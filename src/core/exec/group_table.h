// Groups and their aggregates' states, in memory.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/exec/accumulator.h"
#include "core/exec/interner.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {

struct GroupKey {
  Kind kind;
  std::shared_ptr<TableDictionary> dictionary;  // May be null.
};

// A table's outputs are its keys and then its aggregates.
struct GroupLayout {
  std::vector<GroupKey> keys;
  std::vector<Aggregate> aggregates;

  size_t width() const { return keys.size() + aggregates.size(); }
};

// What a batch gives to one aggregate.
struct Contribution {
  enum Form { kNothing, kValues, kStates };

  Form form = kNothing;
  const Vector* vector = nullptr;  // Null for the values of count(*).
};

// From 1 to kBatchRows rows, or partial groups. Each makes its group exist.
struct GroupBatch {
  uint32_t size = 0;
  std::vector<const Vector*> keys;
  std::vector<Contribution> inputs;  // By aggregate.

  // `columns` has the keys, and then each aggregate's states.
  static GroupBatch OfStates(std::span<const Vector> columns, size_t num_keys, uint32_t size);
};

using GroupSink = std::function<void(const GroupBatch&)>;

// One thread fills it. After Seal(), any may call the const methods.
class GroupTable {
 public:
  explicit GroupTable(const GroupLayout& layout);

  void Add(const GroupBatch& batch);
  void Seal();

  // The rest needs a sealed table.

  // Moves the states of the groups that both tables have from `other` to this, using threads.
  void TakeShared(GroupTable& other);

  // Writes the groups from `first` to `end` that were not taken, and returns their number.
  uint32_t ListGroups(uint32_t first, uint32_t end, uint32_t* groups) const;

  // These take up to kBatchRows groups. The flat vectors that they set may borrow from the table.
  void Output(size_t index, std::span<const uint32_t> groups, Vector* out) const;
  void OutputKeys(std::span<const uint32_t> groups, std::span<Vector> keys) const;
  void OutputStates(std::span<const uint32_t> groups, std::span<Vector> keys_and_states) const;

  uint32_t num_groups() const;  // Taken ones included.
  size_t memory_bytes() const;

 private:
  struct Key {
    Kind kind;
    std::unique_ptr<Interner> values;
    PairInterner with_earlier;  // Unused for the first key.
  };

  void FindGroups(const GroupBatch& batch);
  void InternKey(Key& key, const Vector& values, uint32_t* ids);
  IdMap Match(const GroupTable& other) const;

  std::vector<Key> keys_;
  std::vector<std::unique_ptr<Accumulator>> accumulators_;
  LargeArray<uint8_t> taken_;  // By group. Empty if none is.
  Positions groups_;
  Positions ids_;
  Positions slots_;
  Vector flat_;
  Vector widened_;
};

}  // namespace carbonlake::exec
