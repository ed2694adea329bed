// Shows pending rows to queries. What is added to a source shares ownership of the rows, and is
// unaffected by later appends, spills and discards.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/source.h"
#include "core/table/write/data_files.h"
#include "core/table/write/spilled_run.h"

namespace carbonlake {

// The files that hold the rows of a range of arrivals, other than those discarded beforehand.
struct FiledRows {
  ArrivalRange arrivals;
  uint64_t num_rows = 0;
  std::vector<std::shared_ptr<DataFile>> files;

  // Where each row's arrival number is, in the order of the files. Null if none were recorded.
  std::shared_ptr<const SpillFile> arrival_log;
  uint64_t arrival_log_offset_bytes = 0;
};

// Which rows a query sees, and how to decode them.
struct PendingView {
  std::shared_ptr<const WritePlan> plan;
  ArrivalSet visible;  // Holds no discarded row.
};

void AddToSource(const std::shared_ptr<const PendingView>& view, const RowBuffer& buffer,
                 Source* source);
void AddToSource(const std::shared_ptr<const PendingView>& view, const SpilledRun& run,
                 Source* source);

// `filed` has an arrival log.
void AddToSource(const std::shared_ptr<const PendingView>& view,
                 const std::shared_ptr<const FiledRows>& filed, Source* source);

}  // namespace carbonlake
