#include "core/exec/time_part.h"

#include <algorithm>

#include "core/base/calendar.h"
#include "core/base/error.h"
#include "core/exec/function.h"
#include "core/exec/kernels.h"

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

int64_t DaysSinceMonday(int64_t days) { return FloorMod(days + 3, 7); }

// There is no year 0, nor a century 0.
int64_t SkipZero(int64_t number) { return number > 0 ? number : number - 1; }

int64_t TruncateDay(TimeUnit unit, int64_t days) {
  if (unit == TimeUnit::kDay) return days;
  if (unit == TimeUnit::kWeek) return days - DaysSinceMonday(days);
  CivilDate date = CivilFromDays(days);
  date.day = 1;
  if (unit == TimeUnit::kQuarter) date.month -= (date.month - 1) % 3;
  if (unit >= TimeUnit::kYear) date.month = 1;
  if (unit == TimeUnit::kDecade) date.year -= FloorMod(date.year, 10);
  if (unit == TimeUnit::kCentury) date.year -= FloorMod(date.year - 1, 100);
  if (unit == TimeUnit::kMillennium) date.year -= FloorMod(date.year - 1, 1000);
  return DaysFromCivil(date);
}

// A kernel for a function of the day. The answers for the days in use form a dictionary, so the
// calendar runs once a day and grouping runs on codes.
class DayTable {
 public:
  DayTable(bool from_date, std::function<int64_t(int64_t)> of_day)
      : from_date_(from_date), of_day_(std::move(of_day)) {}

  void operator()(KernelCall& call) {
    const Vector& in = call.arg(0);
    const auto day_of = [this](int64_t v) { return from_date_ ? v : FloorDiv(v, kMicrosPerDay); };
    const int64_t* values = in.data<int64_t>();
    const Extent extent = FindExtent(values, in.size);
    rows_seen_ += in.size;
    const Extent days = {day_of(extent.min), day_of(extent.max)};
    if (in.size == 1 || !Tabulate(days)) {
      return MapRows<int64_t>(call, [&](uint32_t i) { return of_day_(day_of(values[i])); });
    }
    uint32_t* codes = call.out.MakeCoded(in.size, table_);
    if (const uint32_t code = codes_[days.min - days_.min]; code == codes_[days.max - days_.min]) {
      std::fill_n(codes, in.size, code);
    } else {
      Encode(in, codes);
    }
    if (in.valid == nullptr) return;
    const uint32_t null_code = table_->entries.size - 1;
    for (uint32_t i = 0; i < in.size; ++i) codes[i] = in.valid[i] != 0 ? codes[i] : null_code;
  }

 private:
  // Makes the table cover `days`, unless they are too many or too few rows have paid for it.
  bool Tabulate(Extent days) {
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
    std::vector<uint32_t> codes(count);
    uint32_t runs = 0;
    for (uint32_t i = 0; i < count; ++i) {
      const int64_t result = of_day_(covered.min + i);
      if (runs == 0 || result != results[runs - 1]) results[runs++] = result;
      codes[i] = runs - 1;
    }
    results[runs] = 0;
    table->entries.size = runs + 1;
    uint8_t* valid = table->entries.MakeValid();
    for (uint32_t i = 0; i <= runs; ++i) valid[i] = i < runs;
    table_ = std::move(table);
    codes_ = std::move(codes);
    days_ = covered;
    return true;
  }

  void Encode(const Vector& in, uint32_t* __restrict codes) const {
    const uint64_t* values = in.data<uint64_t>();
    const uint32_t* code_of_day = codes_.data();
    const uint32_t size = in.size;
    const auto first = static_cast<uint64_t>(Times(days_.min, from_date_ ? 1 : kMicrosPerDay));
    if (from_date_) {
      for (uint32_t i = 0; i < size; ++i) codes[i] = code_of_day[values[i] - first];
    } else {
      for (uint32_t i = 0; i < size; ++i)
        codes[i] = code_of_day[(values[i] - first) / kMicrosPerDay];
    }
  }

  bool from_date_;
  std::function<int64_t(int64_t)> of_day_;
  Extent days_;
  std::vector<uint32_t> codes_;              // For each of days_.
  std::shared_ptr<const Dictionary> table_;  // An entry for each run of days alike, and then NULL.
  uint64_t rows_seen_ = 0;                   // Since the table was made.
};

// The unit is a constant, so that dividing by it is a multiplication. The offset stays as it is.
template <int64_t kMicros>
Kernel TruncateClock(const ZonePtr& zone) {
  return ValueKernel<int64_t, int64_t>([zone](int64_t time) {
    const int64_t local = zone != nullptr ? zone->ToLocal(time) : time;
    return static_cast<int64_t>(static_cast<uint64_t>(time) - FloorMod(local, kMicros));
  });
}

Kernel TruncateClock(TimeUnit unit, const ZonePtr& zone) {
  if (unit == TimeUnit::kMillisecond) return TruncateClock<1000>(nullptr);
  if (unit == TimeUnit::kSecond) return TruncateClock<kMicrosPerSecond>(nullptr);
  if (unit == TimeUnit::kMinute) return TruncateClock<kMicrosPerMinute>(zone);
  return TruncateClock<kMicrosPerHour>(zone);
}

template <int64_t kMicros, int64_t kLargerMicros>
Kernel ExtractClock() {
  return ValueKernel<int64_t, int64_t>(
      [](int64_t time) { return FloorMod(time, kLargerMicros) / kMicros; });
}

ExprPtr MakeEpoch(const ExprPtr& input) {
  const bool date = input->type.id == TypeId::kDate;
  const int64_t factor = date ? kMicrosPerDay / kMicrosPerSecond : 1;
  return FinishExpr({.op = Op::kFunction,
                     .type = date ? Type::Decimal(15, 0) : Type::Decimal(19, 6),
                     .args = {input},
                     .kernel = ValueKernel<int64_t, int64_t>([=](int64_t v) { return v * factor; }),
                     .signature = "epoch",
                     .disorder = 0});
}

ExprPtr LocalTime(const ExprPtr& input, const ZonePtr& zone) {
  return input->type.id == TypeId::kTimestamp ? MakeAtZone(input, zone) : input;
}

}  // namespace

int64_t ExtractFromDay(TimeUnit unit, int64_t days) {
  if (unit == TimeUnit::kDayOfWeek) return (DaysSinceMonday(days) + 1) % 7;
  if (unit == TimeUnit::kIsoDayOfWeek) return DaysSinceMonday(days) + 1;
  // An ISO week belongs to the year of its Thursday.
  if (unit == TimeUnit::kWeek || unit == TimeUnit::kIsoYear) days += 3 - DaysSinceMonday(days);
  const CivilDate date = CivilFromDays(days);
  switch (unit) {
    case TimeUnit::kDay:
      return date.day;
    case TimeUnit::kDayOfYear:
      return days - DaysFromCivil({date.year, 1, 1}) + 1;
    case TimeUnit::kWeek:
      return (days - DaysFromCivil({date.year, 1, 1})) / 7 + 1;
    case TimeUnit::kMonth:
      return date.month;
    case TimeUnit::kQuarter:
      return (date.month + 2) / 3;
    case TimeUnit::kDecade:
      return FloorDiv(date.year, 10);
    case TimeUnit::kCentury:
      return SkipZero(FloorDiv(date.year + 99, 100));
    case TimeUnit::kMillennium:
      return SkipZero(FloorDiv(date.year + 999, 1000));
    default:
      return SkipZero(date.year);
  }
}

ExprPtr MakeTruncate(const ExprPtr& input, TimeUnit unit, const ZonePtr& zone) {
  if (unit > TimeUnit::kMillennium) RefuseExpr("date_trunc does not take this unit");
  if (unit == TimeUnit::kMicrosecond) return input;
  const bool zoned = input->type.id == TypeId::kTimestamp;
  Expr expr = {.op = Op::kFunction,
               .type = input->type,
               .args = {input},
               .signature = Cat("truncate ", static_cast<int>(unit)),
               .disorder = 0};
  if (unit < TimeUnit::kDay) {
    if (zoned) expr.signature += Cat(' ', zone->hash());
    expr.kernel = TruncateClock(unit, zoned ? zone : nullptr);
    if (zoned && zone->spread() != 0) expr.disorder = kMicrosPerHour;
  } else if (zoned) {
    return MakeAtZone(MakeTruncate(MakeAtZone(input, zone), unit, nullptr), zone);
  } else {
    expr.kernel = DayTable(
        false, [unit](int64_t days) { return Times(TruncateDay(unit, days), kMicrosPerDay); });
  }
  return FinishExpr(std::move(expr));
}

ExprPtr MakeExtract(const ExprPtr& input, TimeUnit unit, const ZonePtr& zone) {
  const bool date = input->type.id == TypeId::kDate;
  if (date && unit < TimeUnit::kDay) RefuseExpr("a date has no time of day");
  if (unit == TimeUnit::kEpoch) return MakeEpoch(input);
  Expr expr = {.op = Op::kFunction,
               .type = Type::Decimal(8, 0),
               .args = {LocalTime(input, zone)},
               .signature = Cat("extract ", static_cast<int>(unit))};
  if (unit <= TimeUnit::kSecond) {
    expr.type.scale = 3 * static_cast<int>(unit);
    expr.kernel = ExtractClock<1, kMicrosPerMinute>();
  } else if (unit == TimeUnit::kMinute) {
    expr.kernel = ExtractClock<kMicrosPerMinute, kMicrosPerHour>();
  } else if (unit == TimeUnit::kHour) {
    expr.kernel = ExtractClock<kMicrosPerHour, kMicrosPerDay>();
  } else {
    expr.kernel = DayTable(date, [unit](int64_t days) { return ExtractFromDay(unit, days); });
  }
  if (unit >= TimeUnit::kYear && unit <= TimeUnit::kIsoYear) expr.disorder = 0;
  return FinishExpr(std::move(expr));
}

ExprPtr MakeDatePart(const ExprPtr& input, TimeUnit unit, const ZonePtr& zone) {
  const Type type = Type::Of(TypeId::kDouble);
  const ExprPtr part = MakeExtract(input, unit, zone);
  if (part->type.scale == 0) return MakeCast(part, type);

  // PostgreSQL rounds these twice, in its own order.
  Expr expr = {.op = Op::kFunction, .type = type, .args = {part}, .signature = "float seconds"};
  if (unit == TimeUnit::kEpoch) {
    expr.args = {input};
    expr.kernel =
        ValueKernel<int64_t, double>([](int64_t v) { return static_cast<double>(v) / 1e6; });
    expr.disorder = 0;
  } else {
    const auto divisor = static_cast<double>(PowerOfTen(part->type.scale));
    expr.kernel = ValueKernel<int64_t, double>([divisor](int64_t micros) {
      const int64_t fraction = micros % kMicrosPerSecond;
      return static_cast<double>(micros - fraction) / divisor +
             static_cast<double>(fraction) / divisor;
    });
  }
  return FinishExpr(std::move(expr));
}

}  // namespace carbonlake::exec
