// Numbers the distinct keys of a join's build side, and finds them again.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/exec/owned_batch.h"

namespace carbonlake::exec {

// A flat vector for each column of a key, all of one size, which is at most kBatchRows.
using KeyVectors = std::span<const Vector* const>;

std::vector<const Vector*> LeadingColumns(const OwnedBatch& batch, size_t count);

// Equal keys hash alike.
void HashJoinKeys(KeyVectors keys, uint64_t* hashes);

// Keeps those of the `count` positions at which no column is NULL, and returns their number.
uint32_t DropNullKeys(KeyVectors keys, uint32_t* positions, uint32_t count);

// Keys are equal as in PostgreSQL, and one with a NULL equals nothing. Immutable and thread-safe.
class JoinIndex {
 public:
  static constexpr uint32_t kNoKey = UINT32_MAX;

  // Indexes the batches' first columns, which are flat and of these kinds. Unless `ids` is null,
  // writes there the number of each row's key, or kNoKey.
  static std::unique_ptr<JoinIndex> Create(const std::vector<OwnedBatch>& batches,
                                           const std::vector<Kind>& kinds, uint32_t* ids);

  virtual ~JoinIndex() = default;

  // Writes the positions of the keys that are present and, unless `ids` is null, their numbers.
  // Returns how many there are.
  virtual uint32_t Find(KeyVectors keys, uint32_t* positions, uint32_t* ids) const = 0;

  // One column of every key. Empty if the keys are just all the integers of a range.
  virtual std::vector<Value> List(int column) const = 0;

  virtual uint32_t size() const = 0;
  virtual size_t memory_bytes() const = 0;
};

}  // namespace carbonlake::exec
