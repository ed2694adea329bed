#include "carbonlake/expr.h"

#include "capi/query.h"
#include "core/base/error.h"
#include "core/exec/decimal.h"
#include "core/exec/integer_input.h"
#include "core/exec/text.h"

using namespace carbonlake;
using namespace carbonlake::exec;
using capi::AddExpr;
using capi::ExportOutline;
using capi::Guard;

namespace {

static_assert(static_cast<int>(Op::kSplitPart) == CL_OP_SPLIT_PART);

Value ImportBound(const cl_bound* bound, const cl_expr* input) {
  if (bound == nullptr) return {};
  const Kind kind = input->expr->type.kind();
  return capi::ImportValue(bound->value, kind == Kind::kInt64 ? Kind::kInt128 : kind);
}

void ConvertCase(const cl_letter_case& host, std::string_view text, std::string& out) {
  const size_t start = out.size();
  for (size_t capacity = text.size();;) {
    out.resize(start + capacity);
    const int64_t size =
        host.convert(host.context, {text.size(), text.data()}, &out[start], capacity);
    if (size < 0) throw Error(ErrorCode::kInternal, "could not convert the case of a string");
    if (static_cast<size_t>(size) <= capacity) return out.resize(start + size);
    capacity = size;
  }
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

cl_status cl_expr_parse_integer(cl_query* query, const cl_expr* text, const cl_type* type,
                                bool extended, const cl_expr** out) {
  return AddExpr(query, out,
                 [&] { return MakeParseInteger(text->expr, capi::ImportType(*type), extended); });
}

cl_status cl_expr_change_case(cl_query* query, const cl_expr* input,
                              const cl_letter_case* letter_case, const cl_expr** out) {
  return AddExpr(query, out, [&] {
    LetterCase imported = {.upper = letter_case->upper,
                           .name = letter_case->name,
                           .plain_ascii = letter_case->plain_ascii};
    if (letter_case->convert != nullptr) {
      imported.convert = [host = *letter_case](std::string_view text, std::string& result) {
        ConvertCase(host, text, result);
      };
    }
    return MakeChangeCase(input->expr, std::move(imported));
  });
}

cl_status cl_expr_numeric_parts(cl_query* query, const cl_expr* number, cl_numeric_parts* out) {
  return Guard([&] {
    const auto add = [&](const ExprPtr& part) {
      return part != nullptr ? &query->exprs.emplace_back(cl_expr{part}) : nullptr;
    };
    const NumericParts parts = SplitNumeric(number->expr);
    *out = {add(parts.low), add(parts.high), add(parts.display_scale)};
  });
}

cl_type cl_expr_type(const cl_expr* expr) { return ExportOutline(expr->expr->type); }

bool cl_expr_fallible(const cl_expr* expr) { return expr->expr->fallible; }

bool cl_expr_scale_varies(const cl_expr* expr) { return expr->expr->display_scale != nullptr; }

double cl_expr_size(const cl_expr* expr) {
  const ExprPtr& scale = expr->expr->display_scale;
  return expr->expr->size + (scale != nullptr ? scale->size : 0);
}
