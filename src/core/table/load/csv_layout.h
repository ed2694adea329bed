// Works out from the start of a CSV file where its rows begin, and what their fields are.
#pragma once

#include <string_view>
#include <vector>

#include "core/table/load/csv_options.h"

namespace carbonlake {

struct CsvLayout {
  CsvDialect dialect;
  bool trim = false;
  bool has_header = false;
  size_t data_offset_bytes = 0;
  uint64_t first_line = 1;  // Of the data.

  // The columns that the file has, ascending, and for each field its place among them, or
  // CsvOptions::kIgnored or kUnnamed.
  std::vector<int> columns;
  std::vector<int> field_places;
};

// `head` is UTF-8, ends with a line or with the file, and is padded as a Buffer is. Throws
// kInvalidText if the file is ambiguous, or its header does not suit the table, and kLimitExceeded
// if it is too wide.
CsvLayout RecognizeLayout(std::string_view head, const CsvOptions& options);

}  // namespace carbonlake
