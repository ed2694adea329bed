// Tells, before a remote blocklet is scanned, which of its pages the scan will want.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/base/error.h"
#include "core/exec/conditions.h"

namespace carbonlake::exec {

struct BlockletRef;

struct FetchPlan {
  // As FindOpenRows() gave them. Plans wait in numbers, so one that lists its rows drops the words.
  std::vector<RowRange> ranges;
  size_t num_words = 0;
  std::vector<uint64_t> words;

  std::vector<parquet::RowSpan> spans;  // The rows that bounds, keys and indexes leave open.
  uint32_t num_rows = 0;                // In their pages.
  std::vector<uint32_t> chosen;         // The rows that indexes chose, if they are few.
  std::vector<int> tested;              // The columns of the conjuncts that are in doubt.
  bool most_pass = true;                // Bounds and indexes prove the filter for most of the rows.
};

// Starts fetching the page indexes that planning and scanning these blocklets of one file take.
void PrefetchPageIndexes(const ScanSpec& spec, const ScanConditions& conditions,
                         std::span<const BlockletRef> refs, parquet::ReadCounters* counters);

// Reads page indexes, bloom filters and postings, but no page. Null if that finds damage.
std::shared_ptr<const FetchPlan> PlanFetch(const ScanSpec& spec, const ScanConditions& conditions,
                                           const BlockletRef& ref, ScanCounters* counters);

// Adds `rows`, which follow those added before, and perhaps some between them.
void AddSpans(const Selection& rows, std::vector<parquet::RowSpan>* spans);

// The rows of the pages that hold the spans, if pages are as large as ours.
uint32_t CountPagedRows(std::span<const parquet::RowSpan> spans);

// Runs `look`, which reads ahead of a scan. What it finds wrong with a file's contents is left for
// the scan to report, as that may never come to it.
template <typename Look>
void LookAhead(const Look& look) {
  try {
    look();
  } catch (const Error& error) {
    if (error.code() < ErrorCode::kCorrupt || error.code() == ErrorCode::kConflict) throw;
  }
}

}  // namespace carbonlake::exec
