#include "carbonlake/join.h"

#include <algorithm>

#include "capi/query.h"
#include "core/base/error.h"
#include "core/exec/casts.h"
#include "core/exec/join_buckets.h"
#include "core/exec/join_query.h"
#include "core/exec/result_lookup.h"

using namespace carbonlake;
using namespace carbonlake::exec;
using capi::AddExpr;
using capi::Guard;

static_assert(static_cast<int>(JoinKind::kRightAnti) == CL_JOIN_RIGHT_ANTI);

struct cl_build {
  std::shared_ptr<const JoinBuild> build;
  std::shared_ptr<BucketedBuild> buckets;
  std::shared_ptr<JoinCounters> counters = std::make_shared<JoinCounters>();

  // While the host adds rows.
  std::shared_ptr<JoinBuild> filling;
  std::vector<Kind> kinds;
  std::string waiting;
  uint32_t waiting_rows = 0;
};

namespace {

constexpr size_t kMaxWaitingBytes = size_t{256} << 10;

// What is left of a query that has become a build side.
class SpentQuery final : public Query {
 public:
  SpentQuery(const ScanCounters& counters, std::shared_ptr<const BucketedBuild> buckets)
      : counters_(counters), buckets_(std::move(buckets)) {}

  uint32_t Next() override { return 0; }
  const Vector& Output(int /*index*/) override {
    throw Error(ErrorCode::kInternal, "a build side has no outputs");
  }
  ScanCounters counters() const override {
    return buckets_ != nullptr ? buckets_->counters() : counters_;
  }

 private:
  const ScanCounters counters_;
  const std::shared_ptr<const BucketedBuild> buckets_;
};

void AddWaitingRows(cl_build& build) {
  if (build.waiting_rows == 0) return;
  build.filling->Add(DecodeRows(build.waiting, build.waiting_rows, build.kinds));
  build.waiting.clear();
  build.waiting_rows = 0;
}

void Encode(const cl_value& value, Kind kind, std::string* out) {
  if (value.is_null) return EncodeNull(out);
  switch (kind) {
    case Kind::kInt64:
      return EncodeValue(value.int64, out);
    case Kind::kInt128:
      return EncodeValue(Int128{value.int128}, out);
    case Kind::kDouble:
      return EncodeValue(value.real, out);
    case Kind::kBytes:
      return EncodeValue(std::string_view(value.bytes.data, value.bytes.size), out);
  }
}

bool HeldAlike(const Type& a, const Type& b) { return a.kind() == b.kind() && a.scale == b.scale; }

// A cast that changes no value's form is left out, so that a column stays bare.
ExprPtr KeyAs(const ExprPtr& key, const Type& type) {
  return HeldAlike(key->type, type) ? key : MakeCast(key, type);
}

Type CommonKeyType(const ExprPtr& a, const ExprPtr& b) {
  return HeldAlike(a->type, b->type) ? a->type : CommonType(a->type, b->type);
}

void AddCondition(ExprPtr& conditions, const cl_expr* condition) {
  conditions =
      conditions == nullptr ? condition->expr : MakeCall(Op::kAnd, {conditions, condition->expr});
}

}  // namespace

void cl_build_free(cl_build* build) { delete build; }

cl_status cl_build_create(cl_join_kind kind, const cl_type* types, int num_keys, int num_columns,
                          cl_build** out) {
  return Guard([&] {
    BuildLayout layout{static_cast<JoinKind>(kind)};
    for (int i = 0; i < num_keys + num_columns; ++i) {
      (i < num_keys ? layout.keys : layout.columns).push_back(capi::ImportType(types[i]));
    }
    auto build = std::make_unique<cl_build>();
    build->kinds = layout.Kinds();
    build->filling = std::make_shared<JoinBuild>(std::move(layout));
    *out = build.release();
  });
}

cl_status cl_build_add_row(cl_build* build, const cl_value* values) {
  return Guard([&] {
    for (const Kind kind : build->kinds) Encode(*values++, kind, &build->waiting);
    if (++build->waiting_rows == kBatchRows || build->waiting.size() >= kMaxWaitingBytes) {
      AddWaitingRows(*build);
    }
  });
}

cl_status cl_build_finish(cl_build* build) {
  return Guard([&] {
    AddWaitingRows(*build);
    build->waiting.shrink_to_fit();
    build->filling->Finish();
    build->build = std::move(build->filling);
  });
}

cl_status cl_build_run(cl_join_kind kind, const cl_build_query* input, const cl_probe_query* probe,
                       cl_build** out) {
  return Guard([&] {
    BuildLayout layout{static_cast<JoinKind>(kind)};
    std::vector<ExprPtr> values;
    std::vector<ExprPtr> probe_keys;
    for (int i = 0; i < input->num_keys + input->num_columns; ++i) {
      ExprPtr& value = values.emplace_back(input->values[i]->expr);
      if (i < input->num_keys) {
        const ExprPtr& other = probe_keys.emplace_back(probe->keys[i]->expr);
        value = KeyAs(value, layout.keys.emplace_back(CommonKeyType(other, value)));
      } else {
        layout.columns.push_back(value->type);
      }
    }
    PipelineSpec pipeline = std::move(input->query->input);
    pipeline.scan.source = input->source->source;
    pipeline.scan.count_pages = input->count_pages;
    auto build = std::make_unique<cl_build>();
    if (probe->source != nullptr) {
      PipelineSpec probing = probe->query->input;
      probing.scan.source = probe->source->source;
      build->buckets = BucketedBuild::Create(layout, pipeline, values, probing, probe_keys);
    }
    ScanCounters counters;
    if (build->buckets != nullptr) {
      const auto empty = std::make_shared<JoinBuild>(layout);
      empty->Finish();
      build->build = empty;
    } else {
      build->build = BuildFromPipeline(layout, std::move(pipeline), values, &counters);
    }
    input->query->running = std::make_unique<SpentQuery>(counters, build->buckets);
    *out = build.release();
  });
}

cl_status cl_query_join(cl_query* query, const cl_build* build, const cl_expr* const* keys,
                        uint64_t max_listed_keys, const cl_expr** columns) {
  return Guard([&] {
    std::vector<JoinSpec>& joins = query->input.joins;
    const BuildLayout& layout = build->build->layout();
    JoinSpec join{.build = build->build,
                  .buckets = build->buckets,
                  .first_column = kRowIdColumn + 1,
                  .max_listed_keys = max_listed_keys,
                  .counters = build->counters};
    if (!joins.empty()) {
      join.first_column =
          joins.back().first_column + static_cast<int>(joins.back().build->layout().columns.size());
    }
    for (const Type& type : layout.keys) join.keys.push_back(KeyAs((*keys++)->expr, type));
    int number = join.first_column;
    for (const Type& type : layout.columns) {
      *columns++ = &query->exprs.emplace_back(cl_expr{MakeColumn(number++, type)});
    }
    joins.push_back(std::move(join));
  });
}

cl_status cl_query_join_condition(cl_query* query, const cl_expr* condition) {
  return Guard([&] { AddCondition(query->input.joins.back().condition, condition); });
}

cl_status cl_query_join_filter(cl_query* query, const cl_expr* condition) {
  return Guard([&] { AddCondition(query->input.joins.back().filter, condition); });
}

cl_status cl_query_row_ids(cl_query* query, const cl_expr** out) {
  return AddExpr(query, out, [] { return MakeColumn(kRowIdColumn, Type::Of(TypeId::kInt64)); });
}

cl_status cl_query_keep(cl_query* query, const cl_expr* column, int* output) {
  return Guard([&] {
    std::vector<int>& outputs = query->input.outputs;
    CollectColumns(*column->expr, &outputs);
    *output = static_cast<int>(std::ranges::find(outputs, column->expr->column) - outputs.begin());
  });
}

void cl_build_count(const cl_build* build, cl_join_counters* total) {
  if (build->build == nullptr) return;
  const JoinCounters& counters = *build->counters;
  total->build_rows += build->build->num_rows() + counters.build_rows;
  total->memory_bytes = std::max(total->memory_bytes, counters.memory_bytes);
  total->bucket_rounds += counters.bucket_rounds;
  total->spilled_bytes += counters.spilled_bytes;
  total->rows_in += counters.rows_in;
  total->rows_out += counters.rows_out;
  total->shared_tasks += counters.shared_tasks;
  total->listed_keys += counters.listed_keys;
  total->key_ranges += counters.key_ranges;
}

int cl_query_num_group_outputs(const cl_query* query) {
  return static_cast<int>(query->aggregate.keys.size() + query->aggregate.aggregates.size());
}

cl_status cl_query_keep_groups(cl_query* query, int num_keys, int num_outputs, bool* kept) {
  return Guard([&] {
    auto lookup = ResultLookup::Create(*query->running, num_keys, num_outputs);
    *kept = lookup != nullptr;
    if (*kept) query->running = std::move(lookup);
  });
}

cl_status cl_query_seek(cl_query* query, const cl_value* keys, bool* found) {
  return Guard([&] {
    auto& lookup = dynamic_cast<ResultLookup&>(*query->running);
    std::vector<Kind> kinds;
    std::string bytes;
    for (const Type& type : lookup.layout().keys) {
      Encode(*keys++, kinds.emplace_back(type.kind()), &bytes);
    }
    *found = lookup.Seek(DecodeRows(bytes, 1, kinds));
  });
}
