#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "core/base/row_mask.h"

namespace carbonlake::delta {

// A set of positions in one data file, which takes memory only where it has some. Its const members
// are thread-safe.
class Positions {
 public:
  // A scan's mask takes a bit for every position before its last.
  static constexpr uint64_t kLimit = uint64_t{1} << 32;

  // Whether the position is new. These three throw kLimitExceeded from kLimit on.
  bool Add(uint64_t position);
  void AddFirst(uint64_t num_rows);
  void Add(const RowMask& mask, uint64_t num_rows);

  void Add(const Positions& other);
  void Remove(const Positions& other);

  bool Contains(uint64_t position) const;
  uint64_t count() const { return count_; }
  // One past the last position, or 0.
  uint64_t end() const;

  void AddTo(RowMask* mask) const;

  // Appends the portable format of Roaring bitmaps.
  void Serialize(std::string* out) const;

 private:
  static constexpr size_t kBlockWords = 16;
  using Block = std::array<uint64_t, kBlockWords>;

  // Word n has a bit for each of the 64 positions from 64 * n on.
  void AddWord(uint64_t word, uint64_t bits);
  template <typename Visit>
  void ForEachWord(const Visit& visit) const;

  std::map<uint64_t, Block> blocks_;  // None is all zeros.
  uint64_t count_ = 0;
};

}  // namespace carbonlake::delta
