// Turns whole records of CSV text into typed rows. It needs no file, thread or host, and takes any
// bytes.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/base/cell.h"
#include "core/table/load/csv_fault.h"
#include "core/table/load/csv_layout.h"

namespace carbonlake {

// Keeps its memory from one text to the next. Not thread-safe.
class CsvBatch {
 public:
  struct Row {
    std::string_view text;
    uint32_t lines_before;  // In the batch.
    uint32_t first_cell;
    uint32_t first_unfinished;
    uint16_t num_unfinished;
    uint16_t faulty_field;
    CsvFault fault;
  };

  // `text` is as CsvScanner takes it. The rows point into it.
  void Parse(std::string_view text, const CsvLayout& layout, const CsvOptions& options);

  std::span<const Row> rows() const { return rows_; }

  // For a row without a fault: a value for each of the layout's columns, and the places of those
  // that are left to the host. These hold their text, or are NULL.
  Cell* cells(const Row& row) { return cells_.data() + row.first_cell; }
  std::span<const uint16_t> unfinished(const Row& row) const {
    return std::span(unfinished_).subspan(row.first_unfinished, row.num_unfinished);
  }

  uint32_t num_line_ends() const { return num_line_ends_; }
  // Those that were dropped, although they could be rows of NULLs.
  uint32_t num_empty_rows() const { return num_empty_rows_; }
  size_t memory_bytes() const;

 private:
  class Parser;

  std::vector<Row> rows_;
  std::vector<Cell> cells_;
  std::vector<uint16_t> unfinished_;
  Arena arena_;
  uint32_t num_line_ends_ = 0;
  uint32_t num_empty_rows_ = 0;
};

}  // namespace carbonlake
