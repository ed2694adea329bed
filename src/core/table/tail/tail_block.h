// Some rows of a streaming table's tail, which queries read as one blocklet.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/memory.h"
#include "core/exec/source.h"
#include "core/store/spill_file.h"
#include "core/table/tail/stored_row.h"

namespace carbonlake {

// A StoredRowFormat that owns its arrays.
struct TailColumns {
  std::vector<int> fields;
  std::vector<Kind> kinds;

  bool operator==(const TailColumns&) const = default;
};

// One thread fills it and then calls Seal() or Spill(), after which it is thread-safe. Its rows
// become columns when a query first reads one.
class TailBlock final : public MemoryRows {
 public:
  explicit TailBlock(std::shared_ptr<const TailColumns> columns) : columns_(std::move(columns)) {}

  void Append(int64_t position, uint64_t id, std::string_view stored);
  bool full() const;

  // Keeps the rows, and later their columns, in memory. They count against the memory limit unless
  // the cache counts them.
  void Seal(bool cached);

  // Moves the rows to a file. Their columns then last only while a query reads them.
  void Spill(std::shared_ptr<SpillFile> file);

  // What it takes in memory once its columns are made.
  size_t memory_bytes() const;
  int64_t last_position() const { return last_position_; }

  uint32_t num_rows() const override { return ids_.size(); }
  std::shared_ptr<const RowMask> Deleted() const override { return nullptr; }
  std::unique_ptr<ColumnReader> Open(int field) const override;
  void RowIds(const Selection& rows, int64_t* out) const override;

 private:
  struct Decoded;

  std::shared_ptr<const Decoded> Decode() const;

  const std::shared_ptr<const TailColumns> columns_;
  int64_t last_position_ = 0;
  std::vector<uint64_t> ids_;
  std::vector<size_t> ends_ = {0};  // Of each row's bytes, after a zero.
  std::string bytes_;               // Empty once spilled.
  MemoryReservation reservation_;

  std::shared_ptr<const SpillFile> file_;
  uint64_t offset_bytes_ = 0;

  mutable std::mutex mutex_;
  mutable std::weak_ptr<const Decoded> decoded_;
  mutable std::shared_ptr<const Decoded> kept_;
};

}  // namespace carbonlake
