#include "carbonlake/aggregate.h"

#include <algorithm>

#include "capi/query.h"

using namespace carbonlake;
using namespace carbonlake::exec;
using capi::ExportOutline;
using capi::Guard;

static_assert(static_cast<int>(AggregateFunction::kMax) == CL_MAX);

cl_status cl_query_group_by(cl_query* query, const cl_expr* key, int* output) {
  return Guard([&] {
    *output = static_cast<int>(query->aggregate.keys.size());
    query->aggregate.keys.push_back(key->expr);
  });
}

cl_status cl_query_aggregate(cl_query* query, cl_aggregate function, const cl_expr* input,
                             int* output, cl_type* type) {
  return Guard([&] {
    const Aggregate wanted{static_cast<AggregateFunction>(function),
                           input != nullptr ? input->expr : nullptr};
    *type = ExportOutline(ResultType(wanted));
    std::vector<Aggregate>& aggregates = query->aggregate.aggregates;
    const size_t index =
        std::find(aggregates.begin(), aggregates.end(), wanted) - aggregates.begin();
    if (index == aggregates.size()) aggregates.push_back(wanted);
    *output = static_cast<int>(query->aggregate.keys.size() + index);
  });
}
