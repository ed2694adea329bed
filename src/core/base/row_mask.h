#pragma once

#include <cstdint>
#include <vector>

namespace carbonlake {

// A set of row positions, one bit each. Positions past the last one added are absent.
class RowMask {
 public:
  void Add(uint64_t row) {
    if (row / 64 >= words_.size()) words_.resize(row / 64 + 1);
    count_ += Contains(row) ? 0 : 1;
    words_[row / 64] |= uint64_t{1} << (row % 64);
  }

  bool Contains(uint64_t row) const {
    return row / 64 < words_.size() && ((words_[row / 64] >> (row % 64)) & 1) != 0;
  }

  // A bit for each of the 64 rows from `row` on, lowest first.
  uint64_t BitsFrom(uint64_t row) const {
    const auto word = [this](uint64_t i) { return i < words_.size() ? words_[i] : 0; };
    const uint64_t low = word(row / 64) >> (row % 64);
    return row % 64 == 0 ? low : low | word(row / 64 + 1) << (64 - row % 64);
  }

  // False only if no row in [begin, end) is present.
  bool MayIntersect(uint64_t begin, uint64_t end) const {
    for (uint64_t word = begin / 64; word < words_.size() && word * 64 < end; ++word) {
      if (words_[word] != 0) return true;
    }
    return false;
  }

  uint64_t count() const { return count_; }
  uint64_t size_bytes() const { return words_.capacity() * sizeof(uint64_t); }

 private:
  std::vector<uint64_t> words_;
  uint64_t count_ = 0;
};

}  // namespace carbonlake
