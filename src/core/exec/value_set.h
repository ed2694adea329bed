#pragma once

#include <cstdint>
#include <vector>

#include "core/base/vector.h"

namespace carbonlake::exec {

// An IN list, arranged so that most values that are not in it cost one look-up. Immutable.
class ValueSet {
 public:
  // `list` is sorted, has no NULLs, and outlives the set.
  explicit ValueSet(const std::vector<Value>& list);

  // Writes the ascending positions of a flat vector at which being in the list is `truth`, and
  // returns their number. A NULL counts as whatever its slot holds.
  uint32_t Select(const Vector& in, bool truth, uint32_t* positions) const;

 private:
  template <typename T>
  bool Contains(T value) const;

  const std::vector<Value>& list_;
  int shift_ = 0;                // Leaves a hash's slot.
  std::vector<uint32_t> slots_;  // Open addressing: one more than a position in the list, or 0.
};

}  // namespace carbonlake::exec
