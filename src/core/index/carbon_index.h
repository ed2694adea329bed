// Reads the Carbon index of a data file. docs/format.md specifies its bytes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/base/value.h"
#include "core/index/column_group.h"
#include "core/index/value_index.h"
#include "core/parquet/file_reader.h"

namespace carbonlake {

// The first and last sort keys of some rows, both inclusive, as a value for each leading sort
// column. Keys order column by column, with NULLs last and NaN above every number. Columns from the
// first long string on are left out, so `start` and `end` are equally long and may be empty.
struct KeyRange {
  uint32_t first_row = 0;  // Within the blocklet.
  std::vector<Value> start;
  std::vector<Value> end;
};

// Sections are read when first needed. One that turns out to be damaged gives a warning, and then
// counts as absent. Thread-safe.
class CarbonIndex {
 public:
  // Null if the file has no index, or, after a warning, one that is damaged or too new. Throws
  // kCorrupt if the footer is not the one that was written. From then on `file` checks page headers
  // and page indexes against the index, which does not keep `file` alive.
  static std::shared_ptr<const CarbonIndex> Open(parquet::FileReader& file,
                                                 parquet::ReadCounters* counters);

  virtual ~CarbonIndex() = default;

  // Allows for the sections that have yet to be read.
  virtual size_t memory_bytes() const = 0;

  // The physical names of the top-level columns on which each blocklet is sorted, if any.
  virtual const std::vector<std::string>& sort_columns() const = 0;

  // Their types when the file was written, which are the types of the keys' values.
  virtual const std::vector<Type>& sort_types() const = 0;

  // Whether the order also holds from each blocklet to the next.
  virtual bool sorted_across_blocklets() const = 0;

  // These return null if there are no such keys. The result lasts as long as the index.
  virtual const KeyRange* FileKeys(parquet::ReadCounters* counters = nullptr) const = 0;
  virtual const KeyRange* BlockletKeys(int row_group,
                                       parquet::ReadCounters* counters = nullptr) const = 0;
  // In row order, from row 0. Pages start at the same rows in every column.
  virtual const std::vector<KeyRange>* PageKeys(
      int row_group, parquet::ReadCounters* counters = nullptr) const = 0;

  // These last as long as the index. A column has at most one value index, and is in at most one
  // group. Match columns by physical name, and use them only if the type is the one wanted.
  const std::vector<std::unique_ptr<const ValueIndex>>& value_indexes() const {
    return value_indexes_;
  }
  const std::vector<std::unique_ptr<const ColumnGroup>>& column_groups() const {
    return column_groups_;
  }

 protected:
  std::vector<std::unique_ptr<const ValueIndex>> value_indexes_;
  std::vector<std::unique_ptr<const ColumnGroup>> column_groups_;
};

}  // namespace carbonlake
