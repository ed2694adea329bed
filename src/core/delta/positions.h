#pragma once

#include <cstdint>
#include <string>

#include "core/base/row_mask.h"

struct roaring_bitmap_s;

namespace carbonlake::delta {

// A compressed set of positions in one data file. Its const members are thread-safe.
class Positions {
 public:
  // A scan's mask takes a bit for every position before its last.
  static constexpr uint64_t kLimit = uint64_t{1} << 32;

  Positions();
  Positions(const Positions& other);
  Positions& operator=(const Positions&) = delete;
  ~Positions();

  // Whether the position is new. These three throw kLimitExceeded from kLimit on.
  bool Add(uint64_t position);
  void AddFirst(uint64_t num_rows);
  void Add(const RowMask& mask, uint64_t num_rows);

  void Add(const Positions& other);
  void Remove(const Positions& other);

  bool Contains(uint64_t position) const;
  uint64_t count() const;
  // One past the last position, or 0.
  uint64_t end() const;

  void AddTo(RowMask* mask) const;

  // Appends the portable format of Roaring bitmaps.
  void Serialize(std::string* out) const;

 private:
  roaring_bitmap_s* const bitmap_;
};

}  // namespace carbonlake::delta
