// Arithmetic on dates and timestamps.
#pragma once

#include <memory>

#include "core/exec/expr.h"
#include "core/exec/time_zone.h"

namespace carbonlake::exec {

using ZonePtr = std::shared_ptr<const TimeZone>;

inline int64_t FloorMod(int64_t value, int64_t divisor) {
  const int64_t rest = value % divisor;
  return rest < 0 ? rest + divisor : rest;
}

// A date plus or minus days, or minus a date. The result needs FinishExpr().
Expr DateArithmetic(Op op, const ExprPtr& date, const ExprPtr& other);

// The start of a date, for comparing with timestamps: a date beyond them all is no error.
ExprPtr MakeMidnight(const ExprPtr& date);

// AT TIME ZONE, which turns either kind of timestamp into the other.
ExprPtr MakeAtZone(const ExprPtr& timestamp, const ZonePtr& zone);

// PostgreSQL's interval.
struct TimeSpan {
  int64_t months = 0;
  int64_t days = 0;
  int64_t micros = 0;
};

// Adds `interval`, or subtracts it. `count` is null, or an integer to multiply the interval by.
// `zone` is null for a timestamp without a time zone.
ExprPtr MakeAddInterval(const ExprPtr& timestamp, bool subtract, const TimeSpan& interval,
                        const ExprPtr& count, const ZonePtr& zone);

// date_bin. The stride is positive.
ExprPtr MakeBin(const ExprPtr& timestamp, int64_t stride_micros, int64_t origin_micros);

}  // namespace carbonlake::exec
