// The stored form of a value index: a tree whose leaves list each key's rows.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/index/framed_section.h"
#include "core/index/value_key.h"

namespace carbonlake {

// A key with more rows has a posting for each blocklet, outside its leaf.
inline constexpr uint64_t kMaxRowsInLeaf = 128;

// A node ends with the entry that takes it to this size. Leaves are smaller, as most lookups read a
// new one.
inline constexpr size_t kLeafBytes = 2048;
inline constexpr size_t kInnerNodeBytes = 4096;

// The size of a lone row's position, in a file of `num_rows` rows.
inline size_t PositionBytes(uint64_t num_rows) { return (std::bit_width(num_rows) + 7) / 8; }

// Sums over some consecutive keys.
struct KeyTotals {
  uint64_t num_keys = 0;
  uint64_t num_rows = 0;
  uint64_t size_bytes = 0;  // Of their entries in leaves, and their postings.

  KeyTotals operator+(const KeyTotals& other) const {
    return {num_keys + other.num_keys, num_rows + other.num_rows, size_bytes + other.size_bytes};
  }
  KeyTotals operator-(const KeyTotals& other) const {
    return {num_keys - other.num_keys, num_rows - other.num_rows, size_bytes - other.size_bytes};
  }
  bool operator==(const KeyTotals& other) const = default;
};

// A range of a section's contents.
struct SectionRange {
  uint64_t offset_bytes = 0;
  uint64_t size_bytes = 0;
};

// Builds the contents of a kValueTree section, from the leaves up. Not thread-safe.
class ValueTreeWriter {
 public:
  struct Posting {
    uint32_t row_group;
    uint32_t num_rows;
    std::string_view bytes;
  };

  ValueTreeWriter(uint64_t num_rows, size_t expected_bytes)
      : position_bytes_(PositionBytes(num_rows)) {
    contents_.reserve(expected_bytes);
  }

  // Keys ascend. One that is `cut` stands for longer values, and starts no other key.
  // At most kMaxRowsInLeaf ascending positions in the file:
  void AddPositions(std::string_view key, bool cut, std::span<const uint64_t> positions);
  // More rows than that, by ascending row group:
  void AddPostings(std::string_view key, bool cut, std::span<const Posting> postings);

  // Needs at least one key. Returns the contents.
  std::string Finish(SectionRange* root);

  uint64_t num_keys() const { return num_keys_; }

 private:
  struct OpenNode {
    std::string bytes;
    std::string first_key;
    KeyChain keys;
    KeyTotals totals;
  };

  struct WrittenNode {
    std::string first_key;
    SectionRange range;
    KeyTotals totals;
  };

  // Writes the open node first if it is full.
  std::string& StartEntry(std::string_view key, uint8_t flags);
  void AddMany(std::string_view key, bool cut, uint64_t num_rows, uint64_t posting_bytes);
  void EndLeafEntry(uint64_t num_rows, uint64_t posting_bytes);
  void Close();

  const size_t position_bytes_;
  std::string contents_;
  uint8_t level_ = 0;  // Each is written whole before the next, so inner nodes lie together.
  OpenNode open_;
  std::vector<WrittenNode> written_;  // Of that level.
  size_t entry_offset_bytes_ = 0;     // Of the leaf's last entry.
  std::string rows_;                  // What that entry says of its rows, if they are many.
  uint64_t num_keys_ = 0;
};

}  // namespace carbonlake
