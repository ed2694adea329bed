#pragma once

#include <span>
#include <vector>

#include "core/exec/blocklet.h"

namespace carbonlake::exec {

// Reads some columns of several batches on threads. One thread uses it.
class ReadAhead {
 public:
  struct Batch {
    Blocklet* blocklet;
    Selection rows;
  };

  // Reads the scan's `will_read`.
  explicit ReadAhead(const ScanSpec& spec);

  // Whether to add another batch to so many with so many rows. It wants more with each Read(), so
  // that a caller that stops early has wasted little.
  bool WantsMore(size_t num_batches, uint64_t num_rows) const;

  // Replaces what was read before. The batches of one blocklet are adjacent.
  void Read(std::span<const Batch> batches);

  // Null if the column was not read, or failed: the caller meets that error if it reads it itself.
  // Lasts until the next Read(), and no longer than the blocklet.
  const Vector* Find(size_t batch, int column) const;

 private:
  struct Cell {
    Vector values;
    bool read = false;
  };

  // Some columns, as positions in `columns_`, of some batches of one blocklet.
  struct Task {
    size_t first_batch;
    size_t end_batch;
    std::span<const size_t> positions;
  };

  void Run(const Task& task, std::span<const Batch> batches);

  std::vector<int> columns_;
  std::vector<int> positions_;  // In `columns_`, by the scan's column; or -1.
  std::vector<Cell> cells_;     // By batch, and then by position.
  size_t num_cells_ = 0;        // Those in use.
  uint64_t wanted_rows_ = kBatchRows;
};

}  // namespace carbonlake::exec
