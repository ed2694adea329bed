#pragma once

#include <memory>
#include <vector>

#include "core/exec/evaluator.h"
#include "core/exec/scan_file.h"

namespace carbonlake::exec {

// A unit of work: a row group, a slice of a very large one, or rows in memory. Cheap to copy.
struct BlockletRef {
  std::shared_ptr<const ScanFile> file;  // Null for rows in memory.
  const MemoryRows* memory = nullptr;
  int row_group = 0;
  uint64_t base_row = 0;  // The row group's first position in the file.
  uint32_t begin = 0;     // The rows to scan, within the row group.
  uint32_t end = 0;
};

// The readers of a blocklet, each opened when it is first needed. One thread uses it at a time.
class Blocklet final : public Columns {
 public:
  // `spec` outlives the blocklet.
  Blocklet(const ScanSpec& spec, BlockletRef ref);

  ColumnReader& reader(int column) override;

  const BlockletRef& ref() const { return ref_; }
  const RowMask* deleted() const { return deleted_.get(); }  // By base_row plus row.
  void RowIds(const Selection& rows, int64_t* out) const;

  // Tells readers that are opened from now on whether few of their pages will be wanted.
  void set_sparse(bool sparse) { sparse_ = sparse; }

  ScanCounters& counters() { return counters_; }

 private:
  std::unique_ptr<ColumnReader> Open(int column);

  const ScanSpec& spec_;
  const BlockletRef ref_;
  const std::shared_ptr<const RowMask> deleted_;
  bool sparse_ = false;
  ScanCounters counters_;
  std::vector<std::unique_ptr<ColumnReader>> readers_;
};

}  // namespace carbonlake::exec
