// Finds the rows of a data file by the value of one column, without reading a data page.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/value.h"
#include "core/parquet/file_reader.h"

namespace carbonlake {

// Values between two ends, which have the index's type; a NULL end is open. The order is
// PostgreSQL's for numbers, so NaN is the greatest and -0 equals 0, and bytewise for strings. An
// integer end may lie outside the type's range.
struct ValueRange {
  Value low;
  Value high;
  bool low_inclusive = true;
  bool high_inclusive = true;
};

// The union of some ranges, which may overlap and come in any order, and perhaps NULL.
struct ValueSet {
  std::vector<ValueRange> ranges;
  bool has_null = false;
};

// What a search would find. Like everything that an index says, it includes deleted rows.
struct IndexEstimate {
  uint64_t num_rows = 0;
  uint64_t num_values = 0;  // Distinct ones. A search spends some tens of nanoseconds on each.
  uint64_t size_bytes = 0;  // To read, if the rows of every blocklet are then asked for.
  bool exact = true;        // Otherwise the rows are a superset, and the filter must still run.
};

// The rows that a search found. Long lists stay in the file until their blocklet is asked for.
// Thread-safe. Does not outlast its index.
class Postings {
 public:
  virtual ~Postings() = default;

  virtual bool exact() const = 0;

  // These two read nothing.
  virtual uint64_t num_rows() const = 0;
  virtual uint32_t num_rows(int row_group) const = 0;

  // Sets the bits of one blocklet's rows, lowest bit first, and leaves the others as they are.
  // `words` has a bit for each row of the blocklet. False, after a warning, if the index turns out
  // to be damaged: any row may then match.
  [[nodiscard]] virtual bool Mark(int row_group, std::span<uint64_t> words,
                                  parquet::ReadCounters* counters) const = 0;

  // The same as an ascending list, which replaces `rows`. Quicker when they are few.
  [[nodiscard]] virtual bool List(int row_group, std::vector<uint32_t>* rows,
                                  parquet::ReadCounters* counters) const = 0;
};

// An inverted index has few values, and is exact unless one is 256 bytes or longer. A key index
// has many, and keeps only as much of a string as tells it from its neighbours.
enum class IndexKind : uint8_t { kInverted = 1, kKey = 2 };

struct IndexedColumn {
  std::string physical_name;  // Of a top-level column.
  Type type;                  // When the file was written.
  IndexKind kind = IndexKind::kInverted;
  uint64_t num_values = 0;  // Distinct ones, NULL included.
  uint64_t size_bytes = 0;
};

// A tree of small nodes, which are cached. Thread-safe.
class ValueIndex {
 public:
  virtual ~ValueIndex() = default;

  virtual const IndexedColumn& column() const = 0;

  // Reads only the nodes that lead to the ends of each range, however wide it is. If the result is
  // exact, it answers count(*). Nothing, after a warning, if the index is damaged.
  virtual std::optional<IndexEstimate> Estimate(const ValueSet& values,
                                                parquet::ReadCounters* counters) const = 0;

  // Takes time and memory for each value in the ranges, so estimate a wide one first. Null, after a
  // warning, if the index is damaged.
  virtual std::unique_ptr<const Postings> Find(const ValueSet& values,
                                               parquet::ReadCounters* counters) const = 0;

  // Goes through the whole index, to verify it: each key as value_key.h spells it, whether it is
  // cut, and its rows' positions in the file. False, after a warning, if the index is damaged.
  using KeyVisitor = std::function<void(std::string_view, bool, std::span<const uint64_t>)>;
  virtual bool ForEachKey(const KeyVisitor& visit) const = 0;
};

}  // namespace carbonlake
