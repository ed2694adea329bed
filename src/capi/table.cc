#include "carbonlake/table.h"

#include "capi/table.h"
#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/deletion_vector.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"
#include "core/store/confinement.h"
#include "core/table/convert.h"
#include "core/table/delta_tables.h"
#include "core/table/parquet_listing.h"
#include "core/table/parquet_snapshot.h"
#include "core/table/row_reader.h"

using namespace carbonlake;
using capi::AsDelta;
using capi::Guard;
using capi::TextOrEmpty;

const std::shared_ptr<const DeltaSnapshot>& capi::AsDelta(const cl_snapshot* handle) {
  static const std::shared_ptr<const DeltaSnapshot> none;
  if (handle == nullptr) return none;
  if (!handle->delta) {
    throw Error(ErrorCode::kUnsupported,
                "plain Parquet files have no versions, and cannot be changed", "",
                "carbonlake.convert() makes a Delta table of their folder.");
  }
  return handle->delta;
}

cl_status cl_snapshot_open(const char* location, int64_t version, cl_snapshot** out) {
  return Guard([&] { *out = new cl_snapshot(OpenSnapshot(location, version)); });
}

cl_status cl_snapshot_copy(const cl_snapshot* snapshot, cl_snapshot** out) {
  return Guard([&] { *out = new cl_snapshot(snapshot->snapshot); });
}

cl_status cl_snapshot_copy_to(const cl_snapshot* snapshot, const char* key, cl_snapshot** out) {
  return Guard([&] {
    Location wanted = ParseLocation(key);
    const DeltaSnapshot* table = snapshot->delta.get();
    const auto* files = dynamic_cast<const ParquetSnapshot*>(snapshot->snapshot.get());
    if (wanted.key == (table != nullptr ? table->location().key : files->location_key())) {
      *out = new cl_snapshot(snapshot->snapshot);
    } else if (table != nullptr) {
      *out = new cl_snapshot(std::make_shared<const DeltaSnapshot>(
          std::move(wanted), table->state(), table->hidden()));
    } else {
      *out = new cl_snapshot(OpenSnapshot(key, -1));  // Plain Parquet has no version to keep.
    }
  });
}

cl_status cl_snapshot_is_contained(const cl_snapshot* snapshot, bool* out) {
  return Guard([&] {
    const DeltaSnapshot& table = *AsDelta(snapshot);
    const std::string folder = Confine(table.location().key);
    const auto check = [&](const std::string& key) {
      if (!table.store()->remote()) CheckNoLinks(key);
    };
    try {
      check(delta::LogFolder(folder));
      for (const auto& file : *table.state().files) {
        CheckCancel();
        check(delta::ResolvePath(folder, file->path));
        if (file->deletion_vector) check(delta::VectorKey(folder, *file->deletion_vector));
      }
      *out = true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kPermissionDenied) throw;
      *out = false;
    }
  });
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
    snapshot->file_key = PlainKeys(snapshot->snapshot->FileKey(index));
    *path = snapshot->file_key.c_str();
    *num_rows = snapshot->snapshot->FileRows(index);
  });
}

cl_status cl_snapshot_has_row(const cl_snapshot* snapshot, int64_t row_id, bool* live) {
  return Guard([&] {
    const DeltaSnapshot& table = *AsDelta(snapshot);
    const uint64_t file = FileOfRow(row_id);
    const uint64_t num_rows = file < table.size() ? table.CountRows(file) : 0;
    *live = PositionOfRow(row_id) < num_rows;
    if (const auto deleted = *live ? table.Deleted(file, num_rows) : nullptr) {
      *live = !deleted->Contains(PositionOfRow(row_id));
    }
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
        AdvanceNativeSnapshot(table_uuid, ParseLocation(location), AsDelta(base).get(), texts));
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
