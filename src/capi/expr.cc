#include "carbonlake/expr.h"

#include "capi/query.h"

using namespace carbonlake;
using namespace carbonlake::exec;
using capi::AddExpr;
using capi::ExportOutline;
using capi::Guard;

namespace {

static_assert(static_cast<int>(Op::kCase) == CL_OP_CASE);
static_assert(static_cast<int>(TimeUnit::kYear) == CL_YEAR);

Value ImportBound(const cl_bound* bound, const cl_expr* input) {
  if (bound == nullptr) return {};
  const Kind kind = input->expr->type.kind();
  return capi::ImportValue(bound->value, kind == Kind::kInt64 ? Kind::kInt128 : kind);
}

}  // namespace

cl_status cl_expr_constant(cl_query* query, const cl_type* type, const cl_value* value,
                           const cl_expr** out) {
  return AddExpr(query, out, [&] {
    const Type imported = capi::ImportType(*type);
    return MakeConstant(capi::ImportValue(*value, imported.kind()), imported);
  });
}

cl_status cl_expr_call(cl_query* query, cl_op op, const cl_expr* const* args, int num_args,
                       const cl_expr** out) {
  return AddExpr(query, out, [&] {
    std::vector<ExprPtr> operands(num_args);
    for (int i = 0; i < num_args; ++i) operands[i] = args[i]->expr;
    return MakeCall(static_cast<Op>(op), std::move(operands));
  });
}

cl_status cl_expr_range(cl_query* query, const cl_expr* input, const cl_bound* low,
                        const cl_bound* high, const cl_expr** out) {
  return AddExpr(query, out, [&] {
    return MakeRange(input->expr,
                     {ImportBound(low, input), ImportBound(high, input),
                      low == nullptr || low->inclusive, high == nullptr || high->inclusive});
  });
}

cl_status cl_expr_in(cl_query* query, const cl_expr* input, const cl_bound* items, int num_items,
                     const cl_expr** out) {
  return AddExpr(query, out, [&] {
    std::vector<Value> list(num_items);
    for (int i = 0; i < num_items; ++i) list[i] = ImportBound(&items[i], input);
    return MakeIn(input->expr, std::move(list));
  });
}

cl_status cl_expr_like(cl_query* query, const cl_expr* input, cl_bytes pattern,
                       const cl_expr** out) {
  return AddExpr(query, out, [&] { return MakeLike(input->expr, {pattern.data, pattern.size}); });
}

cl_status cl_expr_cast(cl_query* query, const cl_expr* input, const cl_type* type,
                       const cl_expr** out) {
  return AddExpr(query, out, [&] { return MakeCast(input->expr, capi::ImportType(*type)); });
}

cl_status cl_expr_time_part(cl_query* query, const cl_expr* input, cl_time_unit unit, bool extract,
                            const cl_expr** out) {
  return AddExpr(query, out, [&] {
    return MakeTimePart(extract ? Op::kExtract : Op::kTruncate, input->expr,
                        static_cast<TimeUnit>(unit));
  });
}

cl_type cl_expr_type(const cl_expr* expr) { return ExportOutline(expr->expr->type); }

bool cl_expr_fallible(const cl_expr* expr) { return expr->expr->fallible; }
