// What can be wrong with a record of CSV, short of a value that its type refuses.
#pragma once

#include <string_view>

#include "core/base/error.h"
#include "core/table/load/csv_layout.h"

namespace carbonlake {

enum class CsvFault : uint8_t {
  kNone,
  kTooFewFields,
  kTooManyFields,
  kUnnamedValue,
  kTextAfterQuote,
  kEncoding,
  kZeroByte,
  kNumberStyle,
  kDateFormat,
  // Skipping these would lose good rows.
  kAmbiguousDate,
  kRunawayQuote,
  kUnclosedQuote,
};

inline bool CanSkip(CsvFault fault) { return fault < CsvFault::kAmbiguousDate; }

// Names the cause, and the option that may help. `record` is as CsvScanner takes it.
Error DescribeFault(CsvFault fault, std::string_view record, size_t field, const CsvLayout& layout);

}  // namespace carbonlake
