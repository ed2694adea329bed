// A row-major copy of some scalar columns of a data file, in which one small read rebuilds a row.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/vector.h"
#include "core/parquet/file_reader.h"

namespace carbonlake {

struct GroupColumn {
  std::string physical_name;  // Of a top-level column.
  Type type;                  // When the file was written, which is the type of what is read.
};

// One blocklet of a column group. Not thread-safe, nor are its readers with respect to each other.
class GroupRows {
 public:
  virtual ~GroupRows() = default;

  // A reader of flat vectors for one of the group's columns. It does not outlast this object. The
  // readers share decoded rows, so ask all of them for one selection before going on to the next.
  // If the copy turns out to be damaged, the reader warns and goes on with the one that `fallback`
  // opens, which reads the same column from the Parquet data.
  virtual std::unique_ptr<ColumnReader> Open(
      size_t column, std::function<std::unique_ptr<ColumnReader>()> fallback) = 0;

  // Adds the parts of the file that are yet to be read for the ascending `rows`, with some around
  // them, for ObjectStore::Prefetch().
  virtual void ListBlocks(std::span<const uint32_t> rows, std::vector<ByteRange>* out) const = 0;
};

// Thread-safe.
class ColumnGroup {
 public:
  virtual ~ColumnGroup() = default;

  virtual const std::vector<GroupColumn>& columns() const = 0;
  virtual uint64_t size_bytes() const = 0;

  // Rows are stored in blocks of about 4 kB, and this many to a block. A block takes some 10
  // microseconds to read, and a row 5 nanoseconds more for each of the group's columns.
  virtual uint32_t block_rows(int row_group) const = 0;

  // Does no I/O. The result keeps each block that it reads, so it suits few rows. It does not
  // outlast the group or `counters`, which may be null.
  virtual std::unique_ptr<GroupRows> Open(int row_group, parquet::ReadCounters* counters) const = 0;
};

}  // namespace carbonlake
