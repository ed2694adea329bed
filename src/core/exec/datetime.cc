#include "core/exec/datetime.h"

#include <algorithm>

#include "core/base/calendar.h"
#include "core/base/error.h"
#include "core/exec/function.h"

namespace carbonlake::exec {
namespace {

// PostgreSQL's dates run from Julian day 0 through the year 5874897.
constexpr int64_t kFirstDay = -2'440'588;
constexpr int64_t kLastDay = 2'145'042'905;

int64_t CheckTimestamp(Int128 micros) {
  if (micros < kFirstDay * kMicrosPerDay || micros > INT64_MAX) {
    throw Error(ErrorCode::kDatetimeOutOfRange, "timestamp out of range");
  }
  return static_cast<int64_t>(micros);
}

// A day past the end of the new month becomes its last.
int64_t AddMonths(int64_t time, int64_t months) {
  const CivilDate date = CivilFromDays(FloorDiv(time, kMicrosPerDay));
  const auto start_of = [](int64_t month) {
    return DaysFromCivil({FloorDiv(month, 12), static_cast<int>(FloorMod(month, 12)) + 1, 1});
  };
  const int64_t month = date.year * 12 + date.month - 1 + months;
  int64_t day = start_of(month) + date.day - 1;
  if (date.day > 28) day = std::min(day, start_of(month + 1) - 1);
  return CheckTimestamp(Int128{day} * kMicrosPerDay + FloorMod(time, kMicrosPerDay));
}

template <typename Function>
ExprPtr MakeShift(const std::string& signature, const ExprPtr& input, TypeId type, int64_t disorder,
                  bool fallible, Function function) {
  return FinishExpr({.op = Op::kFunction,
                     .type = Type::Of(type),
                     .args = {input},
                     .fallible = fallible,
                     .kernel = ValueKernel<int64_t, int64_t>(function),
                     .signature = signature,
                     .disorder = disorder});
}

// Months, and then days, each move the local time.
int64_t AddInterval(int64_t time, const TimeSpan& interval, int sign, const TimeZone* zone) {
  const auto move_local = [&](auto move) {
    time = zone != nullptr ? zone->ToUtc(move(zone->ToLocal(time))) : move(time);
  };
  if (interval.months != 0) {
    move_local([&](int64_t local) { return AddMonths(local, sign * interval.months); });
  }
  if (interval.days != 0) {
    move_local([&](int64_t local) {
      return CheckTimestamp(local + Int128{sign} * interval.days * kMicrosPerDay);
    });
  }
  return CheckTimestamp(time + Int128{sign} * interval.micros);
}

// PostgreSQL multiplies in floating point.
TimeSpan Multiply(const TimeSpan& interval, int64_t count) {
  const auto times = [&](int64_t field, double limit) {
    const double product = static_cast<double>(field) * static_cast<double>(count);
    if (product < -limit || product >= limit) {
      throw Error(ErrorCode::kDatetimeOutOfRange, "interval out of range");
    }
    return static_cast<int64_t>(product);
  };
  return {times(interval.months, 0x1p31), times(interval.days, 0x1p31),
          times(interval.micros, 0x1p63)};
}

}  // namespace

Expr DateArithmetic(Op op, const ExprPtr& date, const ExprPtr& other) {
  const bool difference = op == Op::kSubtract && other->type.id == TypeId::kDate;
  if (op > Op::kSubtract || (!difference && !other->type.integer())) {
    RefuseExpr("this arithmetic on dates is not supported");
  }
  const auto kernel = [difference, add = op == Op::kAdd](KernelCall& call) {
    const uint64_t* days = call.arg(0).data<uint64_t>();
    const uint64_t* steps = call.arg(1).data<uint64_t>();
    MapRows<int64_t>(call, [=](uint32_t i) {
      const auto day = static_cast<int64_t>(add ? days[i] + steps[i] : days[i] - steps[i]);
      if (!difference && (day < kFirstDay || day > kLastDay)) {
        throw Error(ErrorCode::kDatetimeOutOfRange, "date out of range");
      }
      return day;
    });
  };
  return {.op = op,
          .type = Type::Of(difference ? TypeId::kInt32 : TypeId::kDate),
          .args = {date, other},
          .fallible = !difference,
          .kernel = kernel};
}

ExprPtr MakeMidnight(const ExprPtr& date) {
  return MakeShift("midnight", date, TypeId::kTimestampNtz, 0, false, [](int64_t days) {
    return static_cast<int64_t>(
        std::clamp<Int128>(Int128{days} * kMicrosPerDay, INT64_MIN, INT64_MAX));
  });
}

ExprPtr MakeAtZone(const ExprPtr& timestamp, const ZonePtr& zone) {
  const bool to_local = timestamp->type.id == TypeId::kTimestamp;
  const TypeId type = to_local ? TypeId::kTimestampNtz : TypeId::kTimestamp;
  if (zone->spread() == 0 && zone->OffsetAt(0) == 0) {
    return FinishExpr({.op = Op::kFunction,
                       .type = Type::Of(type),
                       .args = {timestamp},
                       .kernel = [](KernelCall& call) { call.out.View(call.arg(0)); },
                       .signature = "zone UTC",
                       .disorder = 0});
  }
  if (to_local) {
    return MakeShift(Cat("zone ", zone->hash()), timestamp, type, zone->spread(), false,
                     [zone](int64_t time) { return zone->ToLocal(time); });
  }
  return MakeShift(Cat("zone ", zone->hash()), timestamp, type, zone->spread(), false,
                   [zone](int64_t time) { return zone->ToUtc(time); });
}

ExprPtr MakeAddInterval(const ExprPtr& timestamp, bool subtract, const TimeSpan& interval,
                        const ExprPtr& count, const ZonePtr& zone) {
  const int sign = subtract ? -1 : 1;
  std::string signature = Cat("add ", sign, ' ', interval.months, ' ', interval.days, ' ',
                              interval.micros, ' ', zone != nullptr ? zone->hash() : 0);
  if (count == nullptr) {
    // The 28th to the 31st may all become one day, and there are four changes of offset.
    const int64_t disorder =
        (interval.months != 0 ? 4 * kMicrosPerDay : 0) + (zone != nullptr ? 4 * zone->spread() : 0);
    return MakeShift(signature, timestamp, timestamp->type.id, disorder, true,
                     [=](int64_t time) { return AddInterval(time, interval, sign, zone.get()); });
  }
  const auto add = [=](KernelCall& call) {
    const int64_t* times = call.arg(0).data<int64_t>();
    const int64_t* counts = call.arg(1).data<int64_t>();
    MapRows<int64_t>(call, [&](uint32_t i) {
      return AddInterval(times[i], Multiply(interval, counts[i]), sign, zone.get());
    });
  };
  return FinishExpr({.op = Op::kFunction,
                     .type = timestamp->type,
                     .args = {timestamp, count},
                     .fallible = true,
                     .kernel = add,
                     .signature = std::move(signature)});
}

ExprPtr MakeBin(const ExprPtr& timestamp, int64_t stride_micros, int64_t origin_micros) {
  const int64_t phase = FloorMod(origin_micros, stride_micros);
  return MakeShift(Cat("bin ", stride_micros, ' ', phase), timestamp, timestamp->type.id, 0, false,
                   [=](int64_t time) {
                     const int64_t past = FloorMod(time, stride_micros) - phase;
                     const Int128 start = Int128{time} - (past < 0 ? past + stride_micros : past);
                     return static_cast<int64_t>(std::max<Int128>(start, INT64_MIN));
                   });
}

}  // namespace carbonlake::exec
