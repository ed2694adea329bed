#include "core/exec/datetime.h"

#include "core/base/calendar.h"
#include "core/exec/arithmetic.h"

namespace carbonlake::exec {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;

// Some 180 years.
constexpr uint64_t kMaxTableDays = 65'536;

// Wraps, for a damaged file's timestamp, rather than overflows.
int64_t Times(int64_t count, int64_t micros) {
  return static_cast<int64_t>(static_cast<uint64_t>(count) * static_cast<uint64_t>(micros));
}

int64_t TruncateDay(TimeUnit unit, int64_t days) {
  constexpr int kDaysFromMondayToEpoch = 3;
  if (unit == TimeUnit::kDay) return days;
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

TimePart::TimePart(const Expr& expr)
    : op_(expr.op), unit_(expr.unit), from_date_(expr.args[0]->type.id == TypeId::kDate) {}

int64_t TimePart::OfDay(int64_t days) const {
  return op_ == Op::kTruncate ? Times(TruncateDay(unit_, days), kMicrosPerDay)
                              : ExtractFromDay(unit_, days);
}

bool TimePart::Tabulate(Extent days) {
  if (table_ != nullptr && days_.Contains(days)) return true;
  if (table_ != nullptr && days_.With(days).span() < kMaxTableDays) days = days_.With(days);
  if (days.span() >= kMaxTableDays || rows_seen_ < days.span()) return false;
  rows_seen_ = 0;

  // The margin spares rows that come in order of time a new table for every batch.
  const auto margin = static_cast<int64_t>(days.span() / 4);
  const Extent covered = {days.min - margin, days.max + margin};
  const auto count = static_cast<uint32_t>(covered.span() + 1);
  auto table = std::make_shared<Dictionary>();
  int64_t* results = table->entries.MakeFlat<int64_t>(count + 1);
  uint8_t* valid = table->entries.MakeValid();
  for (uint32_t i = 0; i <= count; ++i) {
    valid[i] = i < count;
    results[i] = i < count ? OfDay(covered.min + i) : 0;
  }
  table_ = std::move(table);
  days_ = covered;
  return true;
}

void TimePart::Compute(const Vector& in, Vector* out) {
  if (unit_ == TimeUnit::kSecond) return FixedPart<kMicrosPerSecond, 60>(op_, in, out);
  if (unit_ == TimeUnit::kMinute) return FixedPart<kMicrosPerMinute, 60>(op_, in, out);
  if (unit_ == TimeUnit::kHour) return FixedPart<kMicrosPerHour, 24>(op_, in, out);

  const auto day_of = [this](int64_t v) { return from_date_ ? v : FloorDiv(v, kMicrosPerDay); };
  const int64_t* values = in.data<int64_t>();
  const uint32_t size = in.size;
  const Extent extent = FindExtent(values, size);
  rows_seen_ += size;
  if (!Tabulate({day_of(extent.min), day_of(extent.max)})) {
    return MapValues<int64_t, int64_t>(in, out, [&](int64_t v) { return OfDay(day_of(v)); });
  }
  uint32_t* codes = out->MakeCoded(size, table_);
  if (from_date_) {
    const int64_t first = days_.min;
    for (uint32_t i = 0; i < size; ++i) codes[i] = static_cast<uint32_t>(values[i] - first);
  } else {
    const auto first = static_cast<uint64_t>(Times(days_.min, kMicrosPerDay));
    for (uint32_t i = 0; i < size; ++i) {
      codes[i] = static_cast<uint32_t>((static_cast<uint64_t>(values[i]) - first) / kMicrosPerDay);
    }
  }
  if (in.valid == nullptr) return;
  const uint32_t null_code = table_->entries.size - 1;
  for (uint32_t i = 0; i < size; ++i) codes[i] = in.valid[i] != 0 ? codes[i] : null_code;
}

}  // namespace carbonlake::exec
