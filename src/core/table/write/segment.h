// Pending rows of consecutive arrival numbers, wherever they are kept, and how they reach files.
#pragma once

#include <memory>
#include <span>

#include "core/table/write/data_files.h"
#include "core/table/write/spilled_run.h"

namespace carbonlake {

// Exactly one of the two is set.
struct Segment {
  std::shared_ptr<RowBuffer> buffer;
  std::shared_ptr<const SpilledRun> run;

  ArrivalRange arrivals() const { return buffer ? buffer->arrivals() : run->arrivals(); }
};

// Gives `out` the rows that are not discarded, sorted within the plan's scope.
void WriteSegments(const WritePlan& plan, std::span<const Segment> segments,
                   const ArrivalSet& discarded, DataFileWriter* out);

}  // namespace carbonlake
