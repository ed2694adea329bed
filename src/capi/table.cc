#include "carbonlake/table.h"

#include "capi/bridge.h"
#include "core/base/error.h"
#include "core/delta/commit.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"
#include "core/table/convert.h"
#include "core/table/delta_tables.h"
#include "core/table/parquet_listing.h"

using namespace carbonlake;
using capi::Guard;

struct cl_snapshot {
  explicit cl_snapshot(std::shared_ptr<const Snapshot> source)
      : snapshot(std::move(source)), view(*snapshot->schema()) {}

  const std::shared_ptr<const Snapshot> snapshot;
  const capi::SchemaView view;
  std::string file_key;  // What cl_snapshot_file() last returned.
};

namespace {

// Null for null.
const DeltaSnapshot* AsDelta(const cl_snapshot* handle) {
  if (handle == nullptr) return nullptr;
  const auto* snapshot = dynamic_cast<const DeltaSnapshot*>(handle->snapshot.get());
  if (snapshot == nullptr) throw Error(ErrorCode::kInternal, "plain Parquet has no commits");
  return snapshot;
}

std::string TextOrEmpty(const char* text) { return text != nullptr ? text : ""; }

delta::AddFile ImportFile(const cl_data_file& file) {
  delta::AddFile add{.path = PercentEncode(file.path),
                     .size_bytes = static_cast<int64_t>(file.size_bytes),
                     .modified_millis = file.modified_millis,
                     .stats = TextOrEmpty(file.stats_json),
                     .num_records = static_cast<int64_t>(file.num_rows)};
  for (int i = 0; i < file.num_tags; ++i) add.tags.Add(file.tags[2 * i], file.tags[2 * i + 1]);
  return add;
}

delta::Commit ImportCommit(const cl_commit& commit) {
  delta::Commit result{.operation = commit.operation,
                       .user_name = TextOrEmpty(commit.user_name),
                       .now_millis = commit.now_millis,
                       .table_id = TextOrEmpty(commit.table_uuid),
                       .managed = true,
                       .remove_all = commit.remove_all};
  if (commit.schema != nullptr) result.schema = capi::ImportSchema(*commit.schema);
  if (commit.num_properties > 0) {
    auto& properties = result.properties.emplace();
    for (int i = 0; i < commit.num_properties; ++i) {
      properties[commit.properties[2 * i]] = commit.properties[2 * i + 1];
    }
  }
  for (int i = 0; i < commit.num_files; ++i) result.adds.push_back(ImportFile(commit.files[i]));
  return result;
}

}  // namespace

cl_status cl_snapshot_open(const char* location, int64_t version, cl_snapshot** out) {
  return Guard([&] { *out = new cl_snapshot(OpenSnapshot(location, version)); });
}

cl_status cl_snapshot_copy(const cl_snapshot* snapshot, cl_snapshot** out) {
  return Guard([&] { *out = new cl_snapshot(snapshot->snapshot); });
}

void cl_snapshot_free(cl_snapshot* snapshot) { delete snapshot; }

const cl_schema* cl_snapshot_schema(const cl_snapshot* snapshot) { return snapshot->view.get(); }

cl_status cl_snapshot_describe(const cl_snapshot* snapshot, cl_snapshot_info* out) {
  return Guard([&] {
    const SnapshotSummary summary = snapshot->snapshot->Describe();
    *out = {summary.version, summary.num_rows, summary.num_rows_exact,
            static_cast<int64_t>(snapshot->snapshot->size()), summary.size_bytes};
  });
}

cl_status cl_snapshot_file(cl_snapshot* snapshot, int64_t index, const char** path,
                           int64_t* num_rows) {
  return Guard([&] {
    if (index < 0 || static_cast<size_t>(index) >= snapshot->snapshot->size()) {
      throw Error(ErrorCode::kInvalidArgument, Cat("the table has no file number ", index));
    }
    snapshot->file_key = snapshot->snapshot->FileKey(index);
    *path = snapshot->file_key.c_str();
    *num_rows = snapshot->snapshot->FileRows(index);
  });
}

cl_status cl_source_create(const cl_snapshot* snapshot, const cl_schema* schema, cl_source** out) {
  return Guard([&] {
    Source source;
    if (snapshot != nullptr) {
      source.schema = snapshot->snapshot->schema();
      source.files.push_back(snapshot->snapshot);
    } else {
      source.schema = std::make_shared<const Schema>(capi::ImportSchema(*schema));
    }
    *out = new cl_source{std::move(source)};
  });
}

void cl_source_free(cl_source* source) { delete source; }

cl_status cl_snapshot_cached(const char* table_uuid, const char* location, int64_t version,
                             cl_snapshot** out) {
  return Guard([&] {
    auto snapshot = FindNativeSnapshot(table_uuid, ParseLocation(location), version);
    *out = snapshot ? new cl_snapshot(std::move(snapshot)) : nullptr;
  });
}

cl_status cl_snapshot_advance(const char* table_uuid, const char* location, const cl_snapshot* base,
                              const cl_bytes* commits, int num_commits, cl_snapshot** out) {
  return Guard([&] {
    std::vector<std::string_view> texts;
    texts.reserve(num_commits);
    for (int i = 0; i < num_commits; ++i) texts.emplace_back(commits[i].data, commits[i].size);
    *out = new cl_snapshot(
        AdvanceNativeSnapshot(table_uuid, ParseLocation(location), AsDelta(base), texts));
  });
}

cl_status cl_commit_format(const cl_snapshot* base, const cl_commit* commit, cl_bytes* out) {
  static std::string text;
  return Guard([&] {
    const DeltaSnapshot* snapshot = AsDelta(base);
    text = snapshot != nullptr ? delta::FormatCommit(snapshot->location().key, &snapshot->state(),
                                                     ImportCommit(*commit))
                               : delta::FormatCommit("", nullptr, ImportCommit(*commit));
    *out = {text.size(), text.data()};
  });
}

cl_status cl_log_publish(const char* location, int64_t version, cl_bytes actions) {
  return Guard([&] {
    delta::PublishCommit(ParseLocation(location), version, {actions.data, actions.size});
  });
}

cl_status cl_log_has_version(const char* location, int64_t version, bool* out) {
  return Guard([&] {
    const Location table = ParseLocation(location);
    *out = table.store->Stat(delta::CommitKey(table.key, version)).has_value();
  });
}

cl_status cl_log_exists(const char* location, bool* out) {
  return Guard([&] {
    const Location table = ParseLocation(location);
    *out = !delta::ListLog(*table.store, table.key).empty();
  });
}

cl_status cl_convert(const char* location, const cl_schema* schema, const char* user_name,
                     int64_t* num_files) {
  return Guard([&] {
    const Schema columns = schema != nullptr ? capi::ImportSchema(*schema) : Schema();
    *num_files = ConvertToDelta(ParseLocation(location), schema != nullptr ? &columns : nullptr,
                                TextOrEmpty(user_name));
  });
}

cl_status cl_list_tables(const char* folder, const char* const** names, int* num_names) {
  static std::vector<std::string> tables;
  static std::vector<const char*> pointers;
  return Guard([&] {
    tables = ListTables(ParseLocation(folder));
    pointers.clear();
    for (const std::string& name : tables) pointers.push_back(name.c_str());
    *names = pointers.data();
    *num_names = static_cast<int>(pointers.size());
  });
}
