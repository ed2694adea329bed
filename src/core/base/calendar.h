// The proleptic Gregorian calendar. Year 0 is 1 BC.
#pragma once

#include <cstdint>

#include "core/base/types.h"

namespace carbonlake {

struct CivilDate {
  int64_t year;
  int month;  // 1 to 12.
  int day;    // 1 to 31.
};

// Both directions count years from 1 March, which puts the leap day last, and in 400-year cycles.
inline constexpr int64_t kDaysPerCycle = 146'097;
inline constexpr int64_t kDaysFromYearZeroTo1970 = 719'468;

inline int64_t DaysFromCivil(const CivilDate& date) {
  const int64_t year = date.year - (date.month < 3 ? 1 : 0);
  const int64_t leap_days = FloorDiv(year, 4) - FloorDiv(year, 100) + FloorDiv(year, 400);
  const int months = (date.month + 9) % 12;
  return year * 365 + leap_days + (months * 153 + 2) / 5 + date.day - 1 - kDaysFromYearZeroTo1970;
}

inline CivilDate CivilFromDays(int64_t days) {
  const int64_t quarter_days = (days + kDaysFromYearZeroTo1970) * 4 + 3;
  const int64_t century = FloorDiv(quarter_days, kDaysPerCycle);
  const auto in_century = static_cast<int>(quarter_days - century * kDaysPerCycle) | 3;
  const int day_of_year = in_century % 1461 / 4;
  const int months = (day_of_year * 5 + 2) / 153;
  return {century * 100 + in_century / 1461 + (months >= 10 ? 1 : 0), (months + 2) % 12 + 1,
          day_of_year - (months * 153 + 2) / 5 + 1};
}

}  // namespace carbonlake
