// Answers a scan's conditions from a file's inverted and key indexes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/exec/conditions.h"
#include "core/exec/scan_file.h"

namespace carbonlake::exec {

// The rows that may pass a condition: postings, or the intersection or union of other terms.
struct IndexTerm {
  // At most this many. Reads nothing.
  uint64_t NumRows(int row_group) const;

  // Sets their bits. False if an index is damaged.
  bool Mark(int row_group, std::span<uint64_t> words, parquet::ReadCounters* counters) const;

  std::unique_ptr<const Postings> postings;
  std::vector<IndexTerm> operands;
  bool intersects = false;
  bool exact = false;  // All of the rows pass.
};

// Immutable. Does not outlast the file, which has an index.
class IndexSearch {
 public:
  // Looks up each condition that an index serves, unless scanning `open_rows` would be quicker.
  IndexSearch(const ScanSpec& spec, const ScanConditions& conditions, const ScanFile& file,
              uint64_t open_rows, ScanCounters* counters);

  bool empty() const { return answers_.empty(); }

  bool RulesOut(int row_group) const;

  // Whether so few rows are left that pruning pages would only take time.
  bool Settles(int row_group) const;

  // Sets `words` to a bit for each of the blocklet's `num_rows`, by the postings that are cheaper
  // to read than the pages of `ranges`, and adds to these what the bits prove. False if none is.
  bool Choose(int row_group, uint32_t num_rows, std::span<RowRange> ranges,
              std::vector<uint64_t>* words, parquet::ReadCounters* counters) const;

 private:
  struct Answer {
    size_t condition;
    IndexTerm term;
  };

  std::vector<Answer> answers_;
  bool answers_filter_ = false;  // Exactly, and all of it.
  bool only_counts_ = false;     // And the scan has no other columns, so it may need no page.
};

}  // namespace carbonlake::exec
