#include "carbonlake/query.h"

#include "capi/query.h"
#include "core/base/error.h"
#include "core/exec/join_query.h"

using namespace carbonlake;
using namespace carbonlake::exec;
using capi::AddExpr;
using capi::Guard;

namespace {

RowQuery& RowsOf(const cl_query* query) {
  if (query->rows == nullptr) throw Error(ErrorCode::kInternal, "not a started query for rows");
  return *query->rows;
}

}  // namespace

void cl_set_indexes(bool enabled) { SetIndexesEnabled(enabled); }

cl_status cl_query_create(cl_query** out) {
  return Guard([&] { *out = new cl_query; });
}

void cl_query_free(cl_query* query) { delete query; }

cl_status cl_query_column(cl_query* query, int field, const cl_type* type, const cl_expr** out) {
  return AddExpr(query, out, [&] {
    std::vector<ScanColumn>& columns = query->input.scan.columns;
    columns.push_back({field, capi::ImportType(*type)});
    return MakeColumn(static_cast<int>(columns.size() - 1), columns.back().type);
  });
}

cl_status cl_query_filter(cl_query* query, const cl_expr* condition) {
  return Guard([&] {
    ExprPtr& filter = query->input.scan.filter;
    filter = filter == nullptr ? condition->expr : MakeCall(Op::kAnd, {filter, condition->expr});
  });
}

cl_status cl_query_will_read(cl_query* query, int output) {
  return Guard([&] { query->input.scan.will_read.push_back(output); });
}

void cl_query_share(cl_query* query, cl_shared_scan* shared) {
  query->input.scan.shared = &shared->next;
}

void cl_query_sample(cl_query* query, double batch_fraction, double row_fraction, uint64_t seed) {
  query->input.scan.sample = Sample{batch_fraction, row_fraction, seed};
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
    query->input.scan.source = source->source;
    query->input.scan.count_pages = count_pages;
    const bool aggregates = !query->aggregate.keys.empty() || !query->aggregate.aggregates.empty();
    if (aggregates) {
      query->running = MakeAggregateQuery(std::move(query->input), std::move(query->aggregate));
    } else if (!query->input.joins.empty()) {
      query->running = MakeJoinQuery(std::move(query->input));
    } else {
      query->input.scan.top = TopRows{query->aggregate.order, query->aggregate.limit};
      std::unique_ptr<RowQuery> rows = MakeRowQuery(std::move(query->input.scan));
      query->rows = rows.get();
      query->running = std::move(rows);
    }
  });
}

cl_status cl_query_take_whole_files(cl_query* query, const uint64_t** files, size_t* num_files) {
  return Guard([&] {
    const std::span<const uint64_t> taken = RowsOf(query).TakeWholeFiles();
    *files = taken.data();
    *num_files = taken.size();
  });
}

cl_status cl_query_fetch(cl_query* query, const int64_t* row_ids, uint32_t num_ids,
                         uint32_t* num_rows) {
  return Guard([&] { *num_rows = RowsOf(query).Fetch({row_ids, num_ids}); });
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
  total->index_lookups += counters.index_lookups;
  total->index_rows += counters.index_rows;
  total->column_group_rows += counters.column_group_rows;
  total->files_summarized += counters.files_summarized;
  total->files_preaggregated += counters.files_preaggregated;
  total->spilled_bytes += counters.spilled_bytes;
  total->store_requests += reads.remote.requests;
  total->store_bytes += reads.remote.bytes;
  total->store_cache_hits += reads.remote.cache_hits;
}
