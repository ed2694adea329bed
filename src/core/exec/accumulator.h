// The running states of one aggregate, in numbered slots.
//
// States also travel, as one flat vector for each aggregate: between threads, through temporary
// files, from a grouping to a coarser one, and in pre-aggregates. A count's is the count itself.
#pragma once

#include <memory>

#include "core/base/vector.h"
#include "core/exec/aggregate_spec.h"

namespace carbonlake::exec {

// Changes with the layout of any state, so that stored ones are not misread.
inline constexpr int kStateFormat = 1;

class Accumulator {
 public:
  // Takes every value that it is given: DISTINCT is the caller's work.
  static std::unique_ptr<Accumulator> Create(const Aggregate& aggregate);
  virtual ~Accumulator() = default;

  virtual void Grow(size_t slots) = 0;

  // Adds row i of `values` to slots[i]. `values` is null for count(*), and may be coded.
  virtual void Update(const Vector* values, const uint32_t* slots, uint32_t count) = 0;

  // Adds slot from[i] of `other`, which is of the same aggregate and may be this, to slot to[i].
  // Threads may do this at once for different slots.
  virtual void Merge(const Accumulator& other, const uint32_t* from, const uint32_t* to,
                     uint32_t count) = 0;

  // The states in these slots, which `out` may borrow.
  virtual void Export(const uint32_t* slots, uint32_t count, Vector* out) const = 0;

  // Adds state i to slots[i]. Throws kCorrupt if they are not of this aggregate.
  virtual void Import(const Vector& states, const uint32_t* slots) = 0;

  // The results, of ResultType(), which `out` may borrow.
  virtual void Finish(const uint32_t* slots, uint32_t count, Vector* out) const = 0;

  virtual size_t memory_bytes() const = 0;
};

// For the files that define accumulators.

std::unique_ptr<Accumulator> MakeStringExtreme(const Aggregate& aggregate);
[[noreturn]] void ThrowBadState();

// Calls add(slot, value) for each row that is not NULL, reading through a dictionary if need be.
template <typename T, typename Add>
void ForEachValue(const Vector& in, const uint32_t* __restrict slots, Add add) {
  const uint32_t count = in.size;
  const Vector& flat = in.coded() ? in.dictionary->entries : in;
  const T* __restrict values = flat.data<T>();
  const uint8_t* __restrict valid = flat.valid;
  const uint32_t* __restrict codes = in.codes;
  if (valid != nullptr) {
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t at = codes != nullptr ? codes[i] : i;
      if (valid[at] != 0) add(slots[i], values[at]);
    }
  } else if (codes != nullptr) {
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; ++i) add(slots[i], values[codes[i]]);
  } else {
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; ++i) add(slots[i], values[i]);
  }
}

}  // namespace carbonlake::exec
