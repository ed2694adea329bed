// A join's build side in memory.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/join_index.h"

namespace carbonlake::exec {

// In the order of cl_join_kind. The probe side is the left one.
enum class JoinKind { kInner, kLeft, kSemi, kAnti, kRight, kFull, kRightSemi, kRightAnti };

// What a kind of join returns.
inline bool ReturnsPairs(JoinKind kind) {
  return kind == JoinKind::kInner || kind == JoinKind::kLeft || kind == JoinKind::kRight ||
         kind == JoinKind::kFull;
}
inline bool ReturnsUnmatchedProbeRows(JoinKind kind) {
  return kind == JoinKind::kLeft || kind == JoinKind::kAnti || kind == JoinKind::kFull;
}
inline bool ReturnsUnmatchedBuildRows(JoinKind kind) {
  return kind == JoinKind::kRight || kind == JoinKind::kRightAnti || kind == JoinKind::kFull;
}
// Whether some of the build side's rows come out on their own, after all probing.
inline bool MarksBuildRows(JoinKind kind) { return kind >= JoinKind::kRight; }
inline bool StopsAtFirstMatch(JoinKind kind) {
  return kind == JoinKind::kSemi || kind == JoinKind::kAnti;
}

// A build side's rows have the keys first, and then the columns.
struct BuildLayout {
  JoinKind kind = JoinKind::kInner;
  std::vector<Type> keys;
  std::vector<Type> columns;

  std::vector<Kind> Kinds() const;
};

// Rows are ordered by their key's number, with NULL keys last. Immutable and thread-safe.
class JoinTable {
 public:
  // No batch is empty, and only strings that are not keys may be coded.
  JoinTable(const BuildLayout& layout, std::vector<OwnedBatch> batches);

  const JoinIndex& index() const { return *index_; }
  uint32_t num_rows() const { return num_rows_; }

  // For outer joins that keep the probe side: a row in which every column is NULL.
  uint32_t null_row() const { return num_rows_; }

  // If so, a key's number is its row. Otherwise its rows end where the next key's start.
  bool unique() const { return first_rows_.empty(); }
  uint32_t first_row(uint32_t key) const { return first_rows_[key]; }

  void Read(int column, const uint32_t* rows, uint32_t count, Vector* out) const;

  size_t memory_bytes() const;

 private:
  struct Column {
    std::shared_ptr<Dictionary> values;
    std::vector<uint32_t> codes;  // For strings, by row. Other values are in the rows' order.
  };

  void PlaceRows(std::vector<uint32_t>& ids);

  uint32_t num_rows_ = 0;
  std::unique_ptr<JoinIndex> index_;
  std::vector<uint32_t> first_rows_;
  std::vector<Column> columns_;
};

}  // namespace carbonlake::exec
