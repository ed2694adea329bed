// date_trunc and extract.
#include <array>
#include <limits>

#include "core/base/calendar.h"
#include "core/exec/functions.h"

namespace carbonlake::exec {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;

// Wraps, for a damaged file's timestamp, rather than overflows.
int64_t Times(int64_t count, int64_t micros) {
  return static_cast<int64_t>(static_cast<uint64_t>(count) * static_cast<uint64_t>(micros));
}

int64_t TruncateDay(TimeUnit unit, int64_t days) {
  constexpr int kDaysFromMondayToEpoch = 3;
  if (unit == TimeUnit::kWeek) {
    return FloorDiv(days + kDaysFromMondayToEpoch, 7) * 7 - kDaysFromMondayToEpoch;
  }
  CivilDate date = CivilFromDays(days);
  date.day = 1;
  if (unit == TimeUnit::kQuarter) date.month -= (date.month - 1) % 3;
  if (unit == TimeUnit::kYear) date.month = 1;
  return DaysFromCivil(date);
}

int64_t ExtractFromDay(TimeUnit unit, int64_t days) {
  const CivilDate date = CivilFromDays(days);
  if (unit == TimeUnit::kDay) return date.day;
  if (unit == TimeUnit::kMonth) return date.month;
  if (unit == TimeUnit::kQuarter) return (date.month + 2) / 3;
  return date.year > 0 ? date.year : date.year - 1;  // There is no year 0.
}

// Remembers the calendar's answers by day. Most tables span few enough days to fit.
class DayMemo {
 public:
  void Use(Op op, TimeUnit unit) {
    if (op == op_ && unit == unit_) return;
    op_ = op;
    unit_ = unit;
    slots_.fill({std::numeric_limits<int64_t>::min(), 0});
  }

  int64_t Get(int64_t days) {
    Slot& slot = slots_[static_cast<uint64_t>(days) % slots_.size()];
    if (slot.days != days) [[unlikely]] {
      slot = {days, op_ == Op::kTruncate ? Times(TruncateDay(unit_, days), kMicrosPerDay)
                                         : ExtractFromDay(unit_, days)};
    }
    return slot.result;
  }

 private:
  struct Slot {
    int64_t days;
    int64_t result;
  };

  Op op_ = Op::kConstant;
  TimeUnit unit_ = TimeUnit::kDay;
  std::array<Slot, 4096> slots_;
};

// The unit is a constant, so that dividing by it is a multiplication.
template <int64_t kMicros, int64_t kPerLargerUnit>
void FixedPart(Op op, const Vector& in, Vector* out) {
  MapValues<int64_t, int64_t>(in, out, [op](int64_t micros) {
    const int64_t count = FloorDiv(micros, kMicros);
    if (op == Op::kTruncate) return Times(count, kMicros);
    return count - FloorDiv(count, kPerLargerUnit) * kPerLargerUnit;
  });
}

}  // namespace

void TimePart(Op op, TimeUnit unit, const Type& from, const Vector& in, Vector* out) {
  if (unit == TimeUnit::kSecond) return FixedPart<kMicrosPerSecond, 60>(op, in, out);
  if (unit == TimeUnit::kMinute) return FixedPart<kMicrosPerMinute, 60>(op, in, out);
  if (unit == TimeUnit::kHour) return FixedPart<kMicrosPerHour, 24>(op, in, out);
  if (unit == TimeUnit::kDay && op == Op::kTruncate)
    return FixedPart<kMicrosPerDay, 1>(op, in, out);

  thread_local const auto shared_memo = std::make_unique<DayMemo>();
  DayMemo& memo = *shared_memo;
  memo.Use(op, unit);
  if (from.id == TypeId::kDate) {
    MapValues<int64_t, int64_t>(in, out, [&](int64_t days) { return memo.Get(days); });
  } else {
    MapValues<int64_t, int64_t>(
        in, out, [&](int64_t micros) { return memo.Get(FloorDiv(micros, kMicrosPerDay)); });
  }
}

}  // namespace carbonlake::exec
