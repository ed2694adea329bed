// The running states of one aggregate, in numbered slots.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/aggregate_query.h"

namespace carbonlake::exec {

class Accumulator {
 public:
  // For any function but kCountDistinct.
  static std::unique_ptr<Accumulator> Create(const Aggregate& aggregate);
  virtual ~Accumulator() = default;

  virtual void Grow(size_t slots) = 0;

  // Adds row i of `values` to slots[i]. `values` is null for count(*), and may be coded.
  virtual void Update(const Vector* values, const uint32_t* slots, uint32_t count) = 0;

  // Adds slot from[i] of `other`, which is of the same aggregate and may be this, to slot to[i].
  virtual void Merge(const Accumulator& other, const uint32_t* from, const uint32_t* to,
                     uint32_t count) = 0;

  // The results, of ResultType().
  virtual void Finish(const uint32_t* slots, uint32_t count, Vector* out) const = 0;

  virtual size_t memory_bytes() const = 0;
};

}  // namespace carbonlake::exec
