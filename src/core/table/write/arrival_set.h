// Sets of arrival numbers, as ranges.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace carbonlake {

// From `begin` up to, and without, `end`.
struct ArrivalRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
};

class ArrivalSet {
 public:
  // Adds a range that ends no earlier than any other. After MakeRoom() it cannot fail.
  void Add(ArrivalRange range);
  void MakeRoom();

  bool Contains(uint64_t arrival) const;

  // How many of the numbers in `range` are present.
  uint64_t Count(ArrivalRange range) const;

  ArrivalSet Without(const ArrivalSet& other) const;

  bool empty() const { return ranges_.empty(); }

 private:
  // The ranges that end after `arrival`.
  std::span<const ArrivalRange> From(uint64_t arrival) const;

  std::vector<ArrivalRange> ranges_;  // Ascending, with gaps between them.
};

}  // namespace carbonlake
