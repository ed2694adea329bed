#include "core/table/load/csv_fault.h"

#include <algorithm>

#include "core/delta/utf8.h"

namespace carbonlake {
namespace {

constexpr size_t kShownValueBytes = 100;

constexpr std::string_view kQuoteHint =
    "Set option \"escape\" if a quote within quotes is not doubled, or option \"quote\" to \"\" if "
    "quotes are ordinary characters.";

Error BadCsv(std::string message, std::string detail, std::string_view hint) {
  return {ErrorCode::kInvalidText, std::move(message), std::move(detail), std::string(hint)};
}

Error WrongWidth(size_t num_fields, const CsvLayout& layout) {
  const char delimiter = layout.dialect.delimiter;
  return BadCsv(
      Cat("row has ", num_fields > CsvScanner::kMaxFields ? "more than " : "",
          std::min(num_fields, CsvScanner::kMaxFields), num_fields == 1 ? " field" : " fields",
          " instead of ", layout.field_places.size()),
      Cat("The delimiter is \"", delimiter == '\t' ? "\\t" : std::string(1, delimiter), "\"."),
      layout.has_header
          ? "A value that holds the delimiter must be in quotes. Option \"max_errors\" skips bad "
            "rows."
          : "No header names the table's columns. See options \"columns\", \"delimiter\" and "
            "\"skip_lines\".");
}

}  // namespace

Error DescribeFault(CsvFault fault, std::string_view record, size_t field,
                    const CsvLayout& layout) {
  Arena arena;
  CsvScanner scanner(record, layout.dialect, &arena);
  scanner.Next();
  const std::string_view value =
      field < scanner.fields().size() ? scanner.fields()[field].text() : std::string_view();
  const std::string_view shown = delta::ValidUtf8Prefix(value.substr(0, kShownValueBytes));
  switch (fault) {
    case CsvFault::kTooFewFields:
    case CsvFault::kTooManyFields:
      return WrongWidth(scanner.fields().size(), layout);
    case CsvFault::kUnnamedValue:
      return BadCsv(Cat("field ", field + 1, " has the value \"", shown, "\", but no column"), "",
                    "If the header leaves it unnamed, option \"ignore_extra_columns\" drops it.");
    case CsvFault::kEncoding:
      return BadCsv("value is not valid in the file's encoding", "",
                    "Set option \"encoding\", for example to \"windows-1252\". The default is "
                    "UTF-8.");
    case CsvFault::kZeroByte:
      return BadCsv("value contains a zero byte", "",
                    "If the file is in UTF-16, set option \"encoding\".");
    case CsvFault::kNumberStyle:
      return BadCsv(Cat("number \"", shown, "\" has a separator that is out of place"), "",
                    "Check options \"decimal_comma\" and \"thousands\".");
    case CsvFault::kDateFormat:
      return BadCsv(Cat("date \"", shown, "\" does not exist in the given format"), "",
                    "Check option \"date_format\".");
    case CsvFault::kAmbiguousDate:
      return BadCsv(Cat("date \"", shown, "\" is ambiguous"),
                    "The order of day, month and year is never guessed.",
                    "Set option \"date_format\", for example to \"DD/MM/YYYY\" or \"MM/DD/YYYY\".");
    case CsvFault::kTextAfterQuote:
    case CsvFault::kRunawayQuote:
      return BadCsv("text follows a closing quote", "", kQuoteHint);
    default:
      return BadCsv("quote is never closed", "", kQuoteHint);
  }
}

}  // namespace carbonlake
