#include "carbonlake/query.h"

#include <deque>

#include "capi/bridge.h"
#include "core/exec/query.h"

using namespace carbonlake;
using namespace carbonlake::exec;
using capi::Guard;

struct cl_expr {
  ExprPtr expr;
};

struct cl_query {
  std::deque<cl_expr> exprs;
  ScanSpec scan;
  AggregateSpec aggregate;
  std::unique_ptr<Query> running;
};

namespace {

static_assert(static_cast<int>(Op::kCase) == CL_OP_CASE);
static_assert(static_cast<int>(TimeUnit::kYear) == CL_YEAR);
static_assert(static_cast<int>(AggregateFunction::kMax) == CL_MAX);

template <typename Make>
cl_status AddExpr(cl_query* query, const cl_expr** out, Make make) {
  return Guard([&] { *out = &query->exprs.emplace_back(cl_expr{make()}); });
}

Value ImportBound(const cl_bound* bound, const cl_expr* input) {
  if (bound == nullptr) return {};
  const Kind kind = input->expr->type.kind();
  return capi::ImportValue(bound->value, kind == Kind::kInt64 ? Kind::kInt128 : kind);
}

cl_type ExportOutline(const Type& type) {
  return {static_cast<cl_type_id>(type.id), type.precision, type.scale, 0, nullptr};
}

}  // namespace

cl_status cl_query_create(cl_query** out) {
  return Guard([&] { *out = new cl_query; });
}

void cl_query_free(cl_query* query) { delete query; }

cl_status cl_query_column(cl_query* query, int field, const cl_type* type, const cl_expr** out) {
  return AddExpr(query, out, [&] {
    std::vector<ScanColumn>& columns = query->scan.columns;
    columns.push_back({field, capi::ImportType(*type)});
    return MakeColumn(static_cast<int>(columns.size() - 1), columns.back().type);
  });
}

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

cl_status cl_query_filter(cl_query* query, const cl_expr* condition) {
  return Guard([&] {
    ExprPtr& filter = query->scan.filter;
    filter = filter == nullptr ? condition->expr : MakeCall(Op::kAnd, {filter, condition->expr});
  });
}

void cl_query_sample(cl_query* query, double batch_fraction, double row_fraction, uint64_t seed) {
  query->scan.sample = Sample{batch_fraction, row_fraction, seed};
}

void cl_query_only_row(cl_query* query, int64_t row_id) { query->scan.only_row = row_id; }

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

cl_status cl_query_top(cl_query* query, const cl_sort_key* keys, int num_keys, uint64_t limit) {
  return Guard([&] {
    for (int i = 0; i < num_keys; ++i) {
      query->aggregate.order.push_back({keys[i].output, keys[i].descending, keys[i].nulls_first});
    }
    query->aggregate.limit = limit;
  });
}

cl_status cl_query_start(cl_query* query, const cl_source* source, bool count_pages) {
  return Guard([&] {
    query->scan.source = source->source;
    query->scan.count_pages = count_pages;
    const bool aggregates = !query->aggregate.keys.empty() || !query->aggregate.aggregates.empty();
    query->running = aggregates
                         ? MakeAggregateQuery(std::move(query->scan), std::move(query->aggregate))
                         : MakeRowQuery(std::move(query->scan));
  });
}

cl_status cl_query_next(cl_query* query, uint32_t* num_rows) {
  return Guard([&] { *num_rows = query->running->Next(); });
}

cl_status cl_query_output(cl_query* query, int output, cl_vector* out) {
  return Guard([&] {
    const Vector& vector = query->running->Output(output);
    if (vector.coded()) {
      const Dictionary& dictionary = *vector.dictionary;
      *out = {&dictionary.entries, vector.codes, dictionary.id, dictionary.entries.size};
    } else {
      *out = {&vector, nullptr, 0, 0};
    }
  });
}

void cl_vector_value(const cl_vector* vector, uint32_t row, cl_value* out) {
  const auto& values = *static_cast<const Vector*>(vector->values);
  const uint32_t at = vector->codes != nullptr ? vector->codes[row] : row;
  out->is_null = !values.IsValid(at);
  switch (values.kind) {
    case Kind::kInt64:
      out->int64 = values.data<int64_t>()[at];
      break;
    case Kind::kInt128:
      out->int128 = values.data<Int128>()[at];
      break;
    case Kind::kDouble:
      out->real = values.data<double>()[at];
      break;
    case Kind::kBytes:
      const std::string_view bytes = values.data<std::string_view>()[at];
      out->bytes = {bytes.size(), bytes.data()};
  }
}

void cl_query_count(const cl_query* query, cl_counters* total) {
  if (query->running == nullptr) return;
  const ScanCounters counters = query->running->counters();
  const parquet::ReadCounters& reads = counters.reads;
  total->files_read += counters.files_read;
  total->files_skipped += counters.files_skipped;
  total->blocklets_read += counters.blocklets_read;
  total->blocklets_skipped += counters.blocklets_skipped;
  total->pages_read += reads.pages_read;
  total->pages_skipped += std::max(counters.pages_total, reads.pages_read) - reads.pages_read;
  total->pages_cached += reads.pages_cached;
  total->bytes_read += reads.bytes_read;
}
