// What the host says about a CSV load: the table's columns, and the user's options.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/types.h"
#include "core/table/load/csv_scanner.h"
#include "core/table/load/date_text.h"
#include "core/table/load/number_text.h"

namespace carbonlake {

// In the order of cl_text_kind. An empty field is NULL in all but kText.
enum class TextKind : uint8_t { kText, kNumber, kDates, kOther };

struct CsvColumn {
  std::string name;
  bool generated = false;  // No file may have it.
  TextKind kind = TextKind::kText;

  // The core parses the common spellings of this type. All else is left to the host.
  std::optional<Type> type;
  size_t max_bytes = SIZE_MAX;  // Of a string that the core takes.
  int fraction_digits = 6;      // Of a timestamp.
  bool host_checks_null = false;
};

struct CsvOptions {
  // What a field of a file may be for, other than the column of that index.
  static constexpr int kIgnored = -1;
  static constexpr int kUnnamed = -2;  // It must be empty.

  std::vector<CsvColumn> columns;
  bool ascii_only = false;                 // Whether other strings are left to the host.
  std::optional<int> zone_offset_seconds;  // East of Greenwich, if the session's never changes.

  // What is absent here is recognized in each file.
  std::optional<char> delimiter;
  std::optional<bool> header;
  std::optional<bool> trim;
  std::string encoding;
  std::vector<int> field_columns;

  int quote = '"';
  int escape = '"';
  uint32_t skip_lines = 0;
  std::vector<std::string> null_texts = {""};
  bool quoted_nulls = false;
  bool keep_empty_rows = false;
  bool ignore_extra_columns = false;
  NumberStyle numbers;
  std::optional<DateFormat> date_format;
};

}  // namespace carbonlake
