#include "capi/query.h"
#include "carbonlake/aggregate.h"
#include "core/exec/file_summary.h"
#include "core/exec/preaggregate_cover.h"

using namespace carbonlake::exec;
using carbonlake::capi::Guard;

static_assert(static_cast<int>(Upkeep::kBuildOrFail) == CL_UPKEEP_BUILD_OR_FAIL);

cl_status cl_query_preaggregate(cl_query* query, const char* folder, cl_upkeep upkeep) {
  return Guard([&] {
    Preaggregate stored = MakePreaggregate(query->aggregate.keys, query->aggregate.aggregates);
    stored.folder = folder;
    stored.upkeep = static_cast<Upkeep>(upkeep);
    query->aggregate = {.preaggregate = std::move(stored)};
  });
}

cl_status cl_query_gains_by_preaggregate(const cl_query* query, bool* gains) {
  return Guard([&] {
    const AggregateSpec& spec = query->aggregate;
    const ScanSpec& scan = query->input.scan;
    *gains = spec.preaggregate && !CanSummarize(scan, spec) &&
             FindCover(*spec.preaggregate, scan.filter, spec);
  });
}
