#include "carbonlake/aggregate.h"

#include <algorithm>

#include "capi/query.h"

using namespace carbonlake;
using namespace carbonlake::exec;
using capi::AddExpr;
using capi::ExportOutline;
using capi::Guard;

static_assert(static_cast<int>(AggregateFunction::kSquares) == CL_SQUARES);
static_assert(kEstimateError == CL_ESTIMATE_ERROR);

namespace {

ExprPtr AddGroupColumn(AggregateSpec& spec, const OutputColumn& column, const Type& type) {
  spec.group_columns.push_back(column);
  return MakeColumn(static_cast<int>(spec.group_columns.size() - 1), type);
}

const Aggregate& AggregateAt(const AggregateSpec& spec, int output) {
  return spec.aggregates.at(output - spec.first_aggregate());
}

}  // namespace

cl_status cl_query_group_by(cl_query* query, const cl_expr* key, int* output) {
  return Guard([&] {
    *output = static_cast<int>(query->aggregate.keys.size());
    query->aggregate.keys.push_back(key->expr);
  });
}

cl_status cl_query_grouping_sets(cl_query* query, const uint64_t* sets, int num_sets, int* output) {
  return Guard([&] {
    *output = static_cast<int>(query->aggregate.keys.size());
    query->aggregate.grouping_sets.assign(sets, sets + num_sets);
  });
}

cl_status cl_query_aggregate(cl_query* query, const cl_aggregate* aggregate, int* output,
                             cl_type* type) {
  return Guard([&] {
    const Aggregate wanted{static_cast<AggregateFunction>(aggregate->function),
                           aggregate->input != nullptr ? aggregate->input->expr : nullptr,
                           aggregate->distinct,
                           aggregate->locale != nullptr ? aggregate->locale : ""};
    *type = ExportOutline(ResultType(wanted));
    std::vector<Aggregate>& aggregates = query->aggregate.aggregates;
    const size_t index =
        std::find(aggregates.begin(), aggregates.end(), wanted) - aggregates.begin();
    if (index == aggregates.size()) aggregates.push_back(wanted);
    *output = static_cast<int>(query->aggregate.first_aggregate() + index);
  });
}

cl_status cl_query_group_column(cl_query* query, int output, const cl_expr** out) {
  return AddExpr(query, out, [&] {
    AggregateSpec& spec = query->aggregate;
    const bool key = output < std::ssize(spec.keys);
    return AddGroupColumn(spec, {output},
                          key ? spec.keys[output]->type : ResultType(AggregateAt(spec, output)));
  });
}

cl_status cl_query_group_estimate(cl_query* query, int sum, int count, const cl_expr** out) {
  return AddExpr(query, out, [&] {
    AggregateSpec& spec = query->aggregate;
    const int scale = AggregateAt(spec, sum).input->type.scale;
    return AddGroupColumn(spec, {sum, true, count, scale}, Type::Of(TypeId::kDouble));
  });
}

cl_status cl_query_having(cl_query* query, const cl_expr* condition) {
  return Guard([&] {
    ExprPtr& having = query->aggregate.having;
    having = having == nullptr ? condition->expr : MakeCall(Op::kAnd, {having, condition->expr});
  });
}

cl_status cl_query_sort_value(cl_query* query, const cl_expr* value, int* output) {
  return Guard([&] {
    *output = static_cast<int>(query->aggregate.sort_values.size());
    query->aggregate.sort_values.push_back(value->expr);
  });
}

cl_status cl_query_absorb(cl_query* query, cl_query* part) {
  return Guard([&] { AbsorbAggregateQuery(*query->running, *part->running); });
}
