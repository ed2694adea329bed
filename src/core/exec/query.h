#pragma once

#include "core/exec/scan_spec.h"

namespace carbonlake::exec {

// Yields its result batch by batch. One thread calls it; it uses others only during a call. After
// an exception it can only be destroyed.
class Query {
 public:
  virtual ~Query() = default;

  // Moves to the next batch, and returns its rows: 0 at the end.
  virtual uint32_t Next() = 0;

  // An output of the present batch, flat or coded.
  virtual const Vector& Output(int index) = 0;

  virtual ScanCounters counters() const = 0;
};

}  // namespace carbonlake::exec
