// What the entry points for queries share.
#pragma once

#include <deque>
#include <memory>

#include "capi/bridge.h"
#include "carbonlake/query.h"
#include "core/exec/aggregate_query.h"
#include "core/exec/row_query.h"

struct cl_expr {
  carbonlake::exec::ExprPtr expr;
};

struct cl_query {
  std::deque<cl_expr> exprs;
  carbonlake::exec::PipelineSpec input;
  carbonlake::exec::AggregateSpec aggregate;
  std::unique_ptr<carbonlake::exec::Query> running;
  carbonlake::exec::RowQuery* rows = nullptr;  // The same, if it is a plain query for rows.
};

namespace carbonlake::capi {

template <typename Make>
cl_status AddExpr(cl_query* query, const cl_expr** out, Make make) {
  return Guard([&] { *out = &query->exprs.emplace_back(cl_expr{make()}); });
}

// A type without its children.
inline cl_type ExportOutline(const Type& type) {
  return {static_cast<cl_type_id>(type.id), type.precision, type.scale, 0, nullptr};
}

}  // namespace carbonlake::capi
