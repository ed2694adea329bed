#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/base/cell.h"
#include "core/exec/scan_spec.h"
#include "core/table/snapshot.h"

namespace carbonlake {

inline uint64_t FileOfRow(int64_t row_id) {
  return static_cast<uint64_t>(row_id) >> kRowIdPositionBits;
}

inline uint64_t PositionOfRow(int64_t row_id) {
  return static_cast<uint64_t>(row_id) & ((uint64_t{1} << kRowIdPositionBits) - 1);
}

// Calls visit(row id, a value for each column) for every live row. Bytes last for that call.
void ForEachRow(const std::shared_ptr<const Snapshot>& snapshot,
                const std::vector<exec::ScanColumn>& columns,
                const std::function<void(int64_t, const Cell*)>& visit);

// The same with every column, in its own type.
void ForEachWholeRow(const std::shared_ptr<const Snapshot>& snapshot,
                     const std::function<void(int64_t, const Cell*)>& visit);

}  // namespace carbonlake
