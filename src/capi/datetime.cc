#include "carbonlake/datetime.h"

#include <deque>

#include "capi/query.h"
#include "core/exec/time_format.h"
#include "core/exec/time_part.h"

using namespace carbonlake;
using namespace carbonlake::exec;
using capi::AddExpr;
using capi::Guard;

struct cl_time_zone {
  ZonePtr zone;
};

namespace {

static_assert(static_cast<int>(TimeUnit::kEpoch) == CL_EPOCH);
static_assert(TimeZone::kFirstSecond == CL_ZONE_FIRST_SECOND);
static_assert(TimeZone::kLastSecond == CL_ZONE_LAST_SECOND);

ZonePtr ImportZone(const cl_time_zone* zone) { return zone != nullptr ? zone->zone : nullptr; }

}  // namespace

cl_status cl_time_zone_create(const cl_zone_change* changes, int num_changes,
                              const cl_time_zone** out) {
  return Guard([&] {
    static std::deque<cl_time_zone> zones;
    std::vector<TimeZone::Change> imported(num_changes);
    for (int i = 0; i < num_changes; ++i) {
      imported[i] = {changes[i].at_seconds, changes[i].offset_seconds};
    }
    *out = &zones.emplace_back(cl_time_zone{std::make_shared<const TimeZone>(imported)});
  });
}

cl_status cl_expr_time_part(cl_query* query, cl_time_function function, cl_time_unit unit,
                            const cl_expr* input, const cl_time_zone* zone, const cl_expr** out) {
  const auto make = function == CL_DATE_TRUNC ? MakeTruncate
                    : function == CL_EXTRACT  ? MakeExtract
                                              : MakeDatePart;
  return AddExpr(query, out,
                 [&] { return make(input->expr, static_cast<TimeUnit>(unit), ImportZone(zone)); });
}

cl_status cl_expr_at_zone(cl_query* query, const cl_expr* timestamp, const cl_time_zone* zone,
                          const cl_expr** out) {
  return AddExpr(query, out, [&] { return MakeAtZone(timestamp->expr, zone->zone); });
}

cl_status cl_expr_add_interval(cl_query* query, const cl_expr* timestamp, bool subtract,
                               cl_interval interval, const cl_expr* count, const cl_time_zone* zone,
                               const cl_expr** out) {
  return AddExpr(query, out, [&] {
    return MakeAddInterval(timestamp->expr, subtract,
                           {interval.months, interval.days, interval.micros},
                           count != nullptr ? count->expr : nullptr, ImportZone(zone));
  });
}

cl_status cl_expr_format_time(cl_query* query, const cl_expr* timestamp, cl_bytes pattern,
                              const cl_time_zone* zone, const cl_expr** out) {
  return AddExpr(query, out, [&] {
    return MakeFormatTime(timestamp->expr, {pattern.data, pattern.size}, ImportZone(zone));
  });
}

cl_status cl_expr_bin(cl_query* query, const cl_expr* timestamp, int64_t stride_micros,
                      int64_t origin_micros, const cl_expr** out) {
  return AddExpr(query, out,
                 [&] { return MakeBin(timestamp->expr, stride_micros, origin_micros); });
}
