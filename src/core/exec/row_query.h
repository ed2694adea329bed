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

  // Instead of Next(): makes a committed row the present batch, deleted or not, and whatever the
  // filter says. False if there is no such row.
  virtual bool Fetch(int64_t row_id) = 0;
};

std::unique_ptr<RowQuery> MakeRowQuery(ScanSpec spec);

}  // namespace carbonlake::exec
