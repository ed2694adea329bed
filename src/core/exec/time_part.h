// date_trunc, extract and date_part.
#pragma once

#include "core/exec/datetime.h"

namespace carbonlake::exec {

// In the order of cl_time_unit.
enum class TimeUnit {
  kMicrosecond,
  kMillisecond,
  kSecond,
  kMinute,
  kHour,
  kDay,
  kWeek,
  kMonth,
  kQuarter,
  kYear,
  kDecade,
  kCentury,
  kMillennium,
  kIsoYear,
  kDayOfWeek,
  kIsoDayOfWeek,
  kDayOfYear,
  kEpoch,
};

// `input` is a timestamp, or for MakeExtract() also a date. `zone` applies to one with a time zone.
ExprPtr MakeTruncate(const ExprPtr& input, TimeUnit unit, const ZonePtr& zone);
ExprPtr MakeExtract(const ExprPtr& input, TimeUnit unit, const ZonePtr& zone);
ExprPtr MakeDatePart(const ExprPtr& input, TimeUnit unit, const ZonePtr& zone);

// A unit of a day or more, of a day that counts from 1970.
int64_t ExtractFromDay(TimeUnit unit, int64_t days);

}  // namespace carbonlake::exec
