// Reads the nodes of a value tree. Whatever reads bytes throws kCorrupt if they are malformed.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/index/value_tree.h"

namespace carbonlake {

// Where the rows of a leaf's key in one row group are.
struct PostingPlace {
  uint32_t row_group;
  uint32_t num_rows;
  SectionRange range;
  SectionRange read_range;  // Holds `range`, and the key's other postings if all are small.
};

// The rows of some keys, in any order. Row groups and positions are not checked.
struct KeyedRows {
  std::vector<uint64_t> positions;
  std::vector<PostingPlace> postings;
  bool exact = true;  // Otherwise a cut key may have brought rows that were not asked for.
};

// What follows a key in a node, whose bytes it borrows.
struct NodeEntry {
  bool cut() const { return (flags & KeyChain::kCutFlag) != 0; }

  // In an inner node.
  SectionRange child() const;

  // In a leaf.
  void AddRows(size_t position_bytes, KeyedRows* rows) const;

  uint8_t flags = 0;
  std::string_view bytes;  // To the end of the node.
};

// A parsed node. Immutable.
class ValueNode {
 public:
  // Cached; a leaf only once it is wanted again.
  static std::shared_ptr<const ValueNode> Load(const FramedSection& section, SectionRange range,
                                               uint64_t file_rows, parquet::ReadCounters* counters);

  // Whether Load() would read nothing.
  static bool IsAtHand(const FramedSection& section, SectionRange range);

  // Counts a visit, and says whether the node is at hand, or has been wanted so often that parsing
  // and caching it is likely to pay.
  static bool IsWorthLoading(const FramedSection& section, SectionRange range);

  uint8_t level() const { return level_; }  // 0 for a leaf.
  uint64_t offset_bytes() const { return offset_bytes_; }
  size_t size() const { return entries_.size() - 1; }  // At least 1.

  std::string_view key(size_t i) const {
    return std::string_view(keys_).substr(
        entries_[i].key_offset_bytes,
        entries_[i + 1].key_offset_bytes - entries_[i].key_offset_bytes);
  }
  NodeEntry entry(size_t i) const {
    return {static_cast<uint8_t>(entries_[i].flags), bytes_.substr(entries_[i].rest_offset_bytes)};
  }

  // Over the entries before the i-th, which may be size().
  const KeyTotals& before(size_t i) const { return entries_[i].before; }

  // The number of entries whose keys are less than `wanted`.
  size_t CountBelow(std::string_view wanted) const;

  // The entry under which the node's `ordinal`-th key lies.
  size_t EntryOf(uint64_t ordinal) const;

 private:
  struct Entry {
    KeyTotals before;
    uint32_t key_offset_bytes;
    uint32_t rest_offset_bytes : 24;  // Of what follows the key.
    uint32_t flags : 8;
  };

  void Parse(size_t position_bytes);

  Buffer buffer_;
  std::string_view bytes_;
  uint64_t offset_bytes_ = 0;
  uint8_t level_ = 0;
  std::string keys_;
  std::vector<Entry> entries_;  // And one for the end.
};

// Adds the rows of `interval`, all of whose keys lie under the `entry`-th child of `parent`. Reads
// each node only as far as it must, and keeps none. False, with nothing added, if the keys may be
// in several leaves.
bool SkimForRows(const FramedSection& section, const ValueNode& parent, size_t entry,
                 const KeyInterval& interval, uint64_t file_rows, KeyedRows* rows,
                 parquet::ReadCounters* counters);

}  // namespace carbonlake
