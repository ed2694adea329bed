#include "capi/change.h"

#include <optional>
#include <vector>

#include "capi/table.h"
#include "core/base/error.h"
#include "core/delta/checkpoint_writer.h"
#include "core/delta/features.h"
#include "core/delta/write_rules.h"
#include "core/table/delta_tables.h"

using namespace carbonlake;
using capi::AsDelta;
using capi::Guard;
using capi::TextOrEmpty;

namespace {

static_assert(static_cast<int>(Isolation::kSerializable) == CL_ISOLATION_SERIALIZABLE);
static_assert(static_cast<int>(delta::Ownership::kRelease) == CL_OWNERSHIP_RELEASE);
static_assert(static_cast<int>(delta::Rule::Kind::kGenerated) == CL_RULE_GENERATED);

// Calls visit(name, value) for names and values in turn. A value may be null.
template <typename Visit>
void ForEachPair(const char* const* pairs, int count, Visit&& visit) {
  for (int i = 0; i < count; ++i, pairs += 2) {
    visit(pairs[0], pairs[1] != nullptr ? std::optional<std::string>(pairs[1]) : std::nullopt);
  }
}

delta::StringMap ImportMap(const char* const* pairs, int count) {
  delta::StringMap map;
  ForEachPair(pairs, count, [&](const char* name, const auto& value) { map.Add(name, value); });
  return map;
}

delta::AddFile ImportFile(const cl_data_file& file) {
  return {.path = PercentEncode(file.path),
          .size_bytes = static_cast<int64_t>(file.size_bytes),
          .modified_millis = file.modified_millis,
          .partition_values = ImportMap(file.partition_values, file.num_partition_values),
          .tags = ImportMap(file.tags, file.num_tags),
          .stats = TextOrEmpty(file.stats_json),
          .num_records = static_cast<int64_t>(file.num_rows)};
}

delta::Commit ImportCommit(const cl_change_request& request) {
  delta::Commit commit{.operation = TextOrEmpty(request.operation),
                       .user_name = TextOrEmpty(request.user_name),
                       .data_change = !request.same_rows,
                       .rows = {.updated = request.num_updated_rows},
                       .table_id = TextOrEmpty(request.table_uuid),
                       .ownership = static_cast<delta::Ownership>(request.ownership)};
  ForEachPair(request.parameters, request.num_parameters, [&](const char* name, const auto& value) {
    if (value) commit.parameters[name] = *value;
  });
  ForEachPair(request.properties, request.num_properties,
              [&](const char* name, const auto& value) { commit.properties[name] = value; });
  if (request.base == nullptr && request.schema != nullptr) {
    const Schema& schema = commit.schema.emplace(capi::ImportSchema(*request.schema));
    for (int i = 0; i < request.num_partition_fields; ++i) {
      commit.partition_columns.push_back(schema.at(request.partition_fields[i]).name);
    }
  }
  if (request.redefined != nullptr)
    commit.redefined = AsDelta(request.redefined)->state().definition;
  for (int i = 0; i < request.num_files; ++i) commit.adds.push_back(ImportFile(request.files[i]));
  return commit;
}

delta::FileList ImportSuperseded(const cl_change_request& request) {
  delta::FileList files;
  if (request.num_superseded == 0) return files;
  delta::JsonParser parser;
  for (int i = 0; i < request.num_superseded; ++i) {
    files.push_back(delta::ShareFile(ImportFile(request.superseded[i]), parser));
  }
  return files;
}

void ExportResult(ChangeResult result, cl_change* change, cl_change_result* out) {
  change->actions = std::move(result.actions);
  *out = {.version = result.table.version,
          .actions = {change->actions.size(), change->actions.data()},
          .num_rows = result.table.num_rows,
          .num_files = result.num_files,
          .size_bytes = result.table.size_bytes,
          .enabled_vectors = result.enabled_vectors,
          .checkpoint_due = result.checkpoint_due};
}

}  // namespace

cl_status cl_snapshot_write_rules(const cl_snapshot* snapshot, bool removes_rows,
                                  cl_write_rules* out) {
  static std::vector<delta::Rule> rules;
  static std::vector<cl_rule> views;
  static std::vector<int> partition_fields;
  return Guard([&] {
    const DeltaSnapshot& version = *AsDelta(snapshot);
    const delta::TableDefinition& table = *version.state().definition;
    rules = delta::CheckWritable(table, removes_rows, version.location().key);
    views.clear();
    for (const delta::Rule& rule : rules) {
      views.push_back({static_cast<cl_rule_kind>(rule.kind), rule.name.c_str(), rule.field,
                       rule.expression.c_str()});
    }
    partition_fields = table.partition_fields;
    *out = {.num_rules = static_cast<int>(views.size()),
            .rules = views.data(),
            .num_partition_fields = static_cast<int>(partition_fields.size()),
            .partition_fields = partition_fields.data(),
            .managed = delta::HasFeature(table.protocol, delta::kManagedFeature),
            .vectors_declined = table.metadata.PropertyIs(delta::kEnableVectors, "false")};
  });
}

const char* cl_snapshot_property(const cl_snapshot* snapshot, const char* name) {
  if (!snapshot->delta) return nullptr;
  for (const auto& [key, value] : snapshot->delta->state().definition->metadata.configuration) {
    if (key == name) return value.c_str();
  }
  return nullptr;
}

const char* cl_snapshot_table_id(const cl_snapshot* snapshot) {
  return snapshot->delta ? snapshot->delta->state().definition->metadata.id.c_str() : nullptr;
}

cl_status cl_change_prepare(const cl_change_request* request, cl_change** out) {
  return Guard([&] {
    const auto& base = AsDelta(request->base);
    *out = new cl_change(
        {.location = base ? base->location() : ParseLocation(TextOrEmpty(request->location)),
         .base = base,
         .isolation = static_cast<Isolation>(request->isolation),
         .transaction_id = request->transaction_id,
         .commit = ImportCommit(*request),
         .remove_all = request->remove_all,
         .restored = AsDelta(request->restored),
         .deletions = request->deletions != nullptr ? request->deletions->rows : Deletions(),
         .swapped_out = ImportSuperseded(*request)});
  });
}

void cl_change_free(cl_change* change) { delete change; }

cl_status cl_change_format(cl_change* change, const cl_snapshot* newest, cl_change_result* out) {
  return Guard([&] { ExportResult(change->change.Format(AsDelta(newest).get()), change, out); });
}

void cl_change_keep_files(cl_change* change) { change->change.KeepFiles(); }

cl_status cl_change_commit(cl_change* change, cl_change_result* out) {
  return Guard([&] { ExportResult(change->change.Commit(), change, out); });
}

bool cl_change_may_have_committed(const cl_change* change) {
  return change->change.may_have_committed();
}

cl_status cl_log_checkpoint(const char* location, int64_t version) {
  return Guard([&] {
    const Location table = ParseLocation(location);
    const auto snapshot = OpenDeltaTable(table, version);
    if (!snapshot) throw Error(ErrorCode::kNotFound, Cat('"', table.key, "\" has no Delta log"));
    delta::WriteDueCheckpoint(table, snapshot->state(), delta::NowMillis());
  });
}
