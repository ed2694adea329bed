// Answers count, min and max from a file's Parquet statistics, where those are exact. The log's
// bounds never are: writers widen them.
#pragma once

#include "core/exec/group_table.h"

namespace carbonlake::exec {

// Whether the query has no filter and no keys, and only those aggregates, of bare columns.
bool CanSummarize(const ScanSpec& scan, const AggregateSpec& spec);

// For such a query, gives `add` what a file contributes. False if the file has to be scanned.
bool SummarizeFile(const ScanSpec& scan, const AggregateSpec& spec, const FileSet& set,
                   size_t number, const GroupSink& add, ScanCounters* counters);

}  // namespace carbonlake::exec
