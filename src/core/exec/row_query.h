#pragma once

#include <memory>
#include <span>

#include "core/exec/query.h"

namespace carbonlake::exec {

// Output i is the scan's column i, which is read only if it is asked for or in `will_read`. The
// output after the last column is the rows' ids.
class RowQuery : public Query {
 public:
  // Before Next(): takes out of the scan the committed files in which the log proves that every row
  // passes, and returns their numbers, which last as long as the query.
  virtual std::span<const uint64_t> TakeWholeFiles() = 0;

  // Instead of Next(): makes committed rows the present batch, deleted or not, and whatever the
  // filter says. Takes the first id, and those after it that ascend within its blocklet. Returns
  // their number, which is 0 if there is no such row.
  virtual uint32_t Fetch(std::span<const int64_t> row_ids) = 0;
};

std::unique_ptr<RowQuery> MakeRowQuery(ScanSpec spec);

}  // namespace carbonlake::exec
