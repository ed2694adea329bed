// Lists of positions within a batch, and narrowing a selection by them.
#pragma once

#include <cstdint>
#include <numeric>

#include "core/base/vector.h"

namespace carbonlake::exec {

// Room for a batch's positions, allocated on first use.
class Positions {
 public:
  uint32_t* data() { return buffer_.Reserve<uint32_t>(kBatchRows); }

 private:
  Buffer buffer_;
};

// Selects the positions below `count` that pass `test`, without branching on it.
template <typename Test>
uint32_t SelectWhere(uint32_t count, uint32_t* positions, Test test) {
  uint32_t found = 0;
#pragma GCC unroll 4
  for (uint32_t i = 0; i < count; ++i) {
    positions[found] = i;
    found += test(i) ? 1 : 0;
  }
  return found;
}

// Selects the positions below `count` whose bits are set, lowest bit first.
uint32_t SelectBits(const uint64_t* words, uint32_t count, uint32_t* positions);

inline uint32_t SelectAll(uint32_t count, uint32_t* positions) {
  std::iota(positions, positions + count, 0);
  return count;
}

// The `count` rows at `positions` of `rows`. Uses `offsets`, which may be either of those arrays.
inline Selection Narrow(const Selection& rows, const uint32_t* positions, uint32_t count,
                        uint32_t* offsets) {
  if (count == rows.size) return rows;
  if (rows.offsets != nullptr) {
    for (uint32_t i = 0; i < count; ++i) offsets[i] = rows.offsets[positions[i]];
  } else if (offsets != positions) {
    std::copy_n(positions, count, offsets);
  }
  return {rows.first, count, offsets};
}

}  // namespace carbonlake::exec
