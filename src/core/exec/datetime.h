#pragma once

#include <memory>

#include "core/base/vector.h"
#include "core/exec/expr.h"
#include "core/exec/kernels.h"

namespace carbonlake::exec {

// date_trunc or extract. For a unit of a day or more, the answers for the days in use form a
// dictionary, so the calendar runs once a day and grouping runs on codes. One thread uses it.
class TimePart {
 public:
  explicit TimePart(const Expr& expr);

  // `in` is flat. `out` may be coded.
  void Compute(const Vector& in, Vector* out);

 private:
  int64_t OfDay(int64_t days) const;

  // Makes the table cover `days`, unless they are too many or too few rows have paid for it.
  bool Tabulate(Extent days);

  const Op op_;
  const TimeUnit unit_;
  const bool from_date_;
  Extent days_;
  std::shared_ptr<const Dictionary> table_;  // An entry for each of days_, and then NULL.
  uint64_t rows_seen_ = 0;                   // Since the table was made.
};

}  // namespace carbonlake::exec
