#include "core/table/table_change.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/action_writer.h"
#include "core/delta/checkpoint_writer.h"
#include "core/delta/column_change.h"
#include "core/delta/features.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"
#include "core/delta/uuid.h"
#include "core/delta/value_text.h"
#include "core/delta/write_rules.h"
#include "core/table/delta_tables.h"

namespace carbonlake {
namespace {

// Each lost race is another writer's progress, so only a store that misbehaves gets this far.
constexpr int kMaxAttempts = 1000;

std::string_view DeriveOperation(const ChangeRequest& request) {
  const delta::Commit& commit = request.commit;
  int64_t inserted = -commit.rows.updated - commit.rows.copied;
  for (const delta::AddFile& file : commit.adds) inserted += file.num_records;
  if (!commit.data_change) return "OPTIMIZE";
  if (!request.base) return inserted > 0 ? "CREATE TABLE AS SELECT" : "CREATE TABLE";
  if (commit.redefined && commit.redefined->schema != *request.base->schema()) {
    return delta::ColumnOperation(*request.base->schema(), commit.redefined->schema);
  }
  if (request.restored) return "RESTORE";
  if (request.remove_all) return inserted > 0 ? "WRITE" : "TRUNCATE";
  if (commit.rows.removed == 0) return "WRITE";
  if (inserted == 0 && commit.rows.updated == 0) return "DELETE";
  return inserted == 0 && commit.rows.updated == commit.rows.removed ? "UPDATE" : "MERGE";
}

// Such a commit depends on its partitions' having no other rows, even if it removes none.
bool Overwrites(const delta::Commit& commit) {
  const auto mode = commit.parameters.find("mode");
  return mode != commit.parameters.end() && mode->second == "Overwrite";
}

void CheckNewTable(const delta::Commit& commit) {
  if (!commit.schema || commit.partition_columns.empty()) return;
  for (const std::string& name : commit.partition_columns) {
    for (const Field& field : *commit.schema) {
      if (field.name == name && field.type.id >= TypeId::kVariant) {
        throw Error(ErrorCode::kInvalidArgument, Cat("cannot partition by column \"", name,
                                                     "\" of type ", field.type.ToString()));
      }
    }
  }
  if (commit.partition_columns.size() >= commit.schema->size()) {
    throw Error(ErrorCode::kInvalidArgument, "cannot partition a table by all its columns");
  }
}

[[noreturn]] void TableExists(const Location& table) {
  throw Error(ErrorCode::kAlreadyExists, Cat('"', table.key, "\" is already a Delta table"));
}

}  // namespace

TableChange::TableChange(ChangeRequest request)
    : request_(std::move(request)), vectors_(request_.location, request_.transaction_id) {
  const DeltaSnapshot* base = request_.base.get();
  if (base != nullptr) {
    checked_version_ = base->state().version;
    delta::CheckWritable(*base->state().definition, request_.deletions.count() > 0,
                         request_.location.key);
  } else {
    CheckNewTable(request_.commit);
  }
  Describe();
  PrepareEdits();
  PrepareAddedVectors();
  vectors_.Finish();
}

void TableChange::Describe() {
  delta::Commit& commit = request_.commit;
  commit.id = delta::FormatUuid(delta::RandomUuidBytes());
  if (commit.table_id.empty()) commit.table_id = delta::FormatUuid(delta::RandomUuidBytes());
  commit.read_version = checked_version_;
  commit.rows.removed = request_.deletions.count();
  commit.rows.updated = std::min(commit.rows.updated, commit.rows.removed);
  commit.rows.copied = request_.deletions.num_copied();
  commit.blind_append = commit.data_change && !commit.redefined && !replaces_all() &&
                        !Overwrites(commit) && commit.rows.removed == 0 &&
                        request_.isolation != Isolation::kSerializable;
  if (commit.operation.empty()) commit.operation = DeriveOperation(request_);
  if (commit.operation == "WRITE") {
    commit.parameters.emplace("mode", request_.remove_all ? "Overwrite" : "Append");
  }
  if (request_.restored)
    commit.parameters.emplace("version", Cat(request_.restored->state().version));
}

void TableChange::PrepareEdits() {
  // The files may be newer than the base, so they are read through a snapshot of their own.
  auto files = std::make_shared<delta::FileList>();
  for (const auto& [key, file] : request_.deletions.files()) {
    if (file.positions->count() == 0) continue;
    edits_.push_back({&file, nullptr});
    files->push_back(file.seen);
  }
  if (edits_.empty() || request_.deletions.rewritten()) return;
  if (!request_.base) throw Error(ErrorCode::kInternal, "a new table has rows to delete");
  delta::TableState state = request_.base->state();
  state.files = files;
  const DeltaSnapshot touched(request_.location, std::move(state));

  delta::JsonParser parser;
  for (size_t i = 0; i < edits_.size(); ++i) {
    CheckCancel();
    const Deletions::File& file = *edits_[i].file;
    const uint64_t num_rows = touched.CountRows(i);
    const std::unique_ptr<delta::Positions> deleted = touched.DeletedPositions(i);
    deleted->Add(*file.positions);
    if (deleted->end() > num_rows) {
      throw Error(ErrorCode::kCorrupt,
                  Cat("data file \"", touched.FileKey(i), "\" has more rows than the ", num_rows,
                      " that the Delta log says"));
    }
    if (deleted->count() == num_rows) continue;
    delta::AddFile replacement = *file.seen;
    replacement.stats = delta::LoosenStats(file.seen->stats, num_rows);
    replacement.deletion_vector = vectors_.Write(*deleted);
    edits_[i].replacement = delta::ShareFile(std::move(replacement), parser);
  }
}

void TableChange::PrepareAddedVectors() {
  for (size_t i = 0; i < request_.added_deletions.size(); ++i) {
    const delta::Positions* deleted = request_.added_deletions[i].get();
    if (deleted == nullptr || deleted->count() == 0) continue;
    delta::AddFile& file = request_.commit.adds.at(i);
    file.stats = delta::LoosenStats(file.stats, file.num_records);
    file.deletion_vector = vectors_.Write(*deleted);
  }
}

void TableChange::CheckConflicts(const DeltaSnapshot& newest) {
  const delta::TableState& base = request_.base->state();
  delta::CheckSameDefinition(base, newest.state(), request_.location.key);
  if (request_.isolation == Isolation::kFiles) return;
  delta::ReadSet read(base.definition);
  if (request_.isolation == Isolation::kSerializable || replaces_all()) read.AddTable();
  for (const Edit& edit : edits_) read.AddPartition(*edit.file->seen);
  if (Overwrites(request_.commit)) {
    for (const delta::AddFile& file : request_.commit.adds) read.AddPartition(file);
  }
  read.Check(request_.location, checked_version_ + 1, newest.state().version);
  checked_version_ = newest.state().version;
}

void TableChange::ChooseFiles(const DeltaSnapshot& newest) {
  delta::Commit& commit = request_.commit;
  commit.removes.clear();
  commit.returning.clear();
  if (replaces_all()) return ChooseReplacedFiles(newest);
  for (const Edit& edit : edits_) {
    commit.removes.push_back((*newest.state().files)[Deletions::Locate(newest, *edit.file)]);
    if (edit.replacement) commit.returning.push_back(edit.replacement);
  }
  for (const auto& file : request_.swapped_out) {
    commit.removes.push_back((*newest.state().files)[Deletions::Locate(newest, {file, nullptr})]);
  }
}

// A logical file that the table has, and is to have, appears in no action.
void TableChange::ChooseReplacedFiles(const DeltaSnapshot& newest) {
  delta::Commit& commit = request_.commit;
  delta::FileList wanted;
  if (request_.restored) {
    wanted = *request_.restored->state().files;
    for (const Edit& edit : edits_) {
      wanted[Deletions::Locate(*request_.restored, *edit.file)] = edit.replacement;
    }
  } else {
    commit.rows.removed = newest.Describe().num_rows;
    commit.rows.updated = 0;
  }
  std::unordered_map<const delta::AddFile*, size_t, delta::ByPath, delta::ByPath> indexes;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) indexes.emplace(wanted[i].get(), i);
  }
  std::vector<bool> present(wanted.size());
  for (const auto& file : *newest.state().files) {
    const auto found = indexes.find(file.get());
    if (found != indexes.end() && found->first->VectorId() == file->VectorId()) {
      present[found->second] = true;
    } else {
      commit.removes.push_back(file);
    }
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] && !present[i]) commit.returning.push_back(wanted[i]);
  }
}

void TableChange::Total(const DeltaSnapshot* newest, ChangeResult* result) const {
  SnapshotSummary& table = result->table;
  if (newest != nullptr) {
    table = newest->Describe();
    result->num_files = static_cast<int64_t>(newest->size());
  }
  const auto count = [&](const delta::AddFile& file, int64_t sign) {
    result->num_files += sign;
    table.size_bytes = SaturatingAdd(table.size_bytes, sign * file.size_bytes);
    const int64_t live_rows =
        std::max<int64_t>(file.num_records, file.num_deleted()) - file.num_deleted();
    table.num_rows = std::max<int64_t>(SaturatingAdd(table.num_rows, sign * live_rows), 0);
  };
  for (const auto& file : request_.commit.removes) count(*file, -1);
  if (result->num_files == 0) table.num_rows = 0;  // It may have been an estimate.
  for (const auto& file : request_.commit.returning) count(*file, 1);
  for (const delta::AddFile& file : request_.commit.adds) count(file, 1);
  ++table.version;
}

ChangeResult TableChange::Format(const DeltaSnapshot* newest) {
  const Location& table = request_.location;
  delta::Commit& commit = request_.commit;
  if (newest != nullptr && !request_.base) TableExists(table);
  if (newest == nullptr && request_.base) delta::ThrowConflict(table.key, "The table was removed.");
  commit.now_millis = delta::NowMillis();
  ChangeResult result;
  if (newest != nullptr) {
    CheckConflicts(*newest);
    ChooseFiles(*newest);
    if (commit.ownership == delta::Ownership::kManage) {
      // The first in-commit timestamp must follow the time of the file before it.
      if (const auto last =
              table.store->Stat(delta::CommitKey(table.key, newest->state().version))) {
        commit.now_millis = std::max(commit.now_millis, last->modified_micros / 1000 + 1);
      }
    }
  }
  result.actions =
      delta::FormatCommit(table.key, newest != nullptr ? &newest->state() : nullptr, commit);
  Total(newest, &result);
  if (newest != nullptr) {
    const delta::TableDefinition& before = *newest->state().definition;
    result.enabled_vectors =
        commit.AddsVectors() && !delta::HasFeature(before.protocol, "deletionVectors");
    result.checkpoint_due =
        delta::IsCheckpointDue(before.metadata, result.table.version, result.num_files);
  }
  return result;
}

std::shared_ptr<const DeltaSnapshot> TableChange::OpenNewest() const {
  const Location& table = request_.location;
  if (!request_.base) {
    if (!delta::ListLog(*table.store, table.key).empty()) TableExists(table);
    return nullptr;
  }
  auto newest = OpenDeltaTable(table, -1);
  if (newest && request_.commit.ownership == delta::Ownership::kKeep &&
      delta::HasFeature(newest->state().definition->protocol, delta::kManagedFeature)) {
    throw Error(ErrorCode::kUnsupported,
                Cat("cannot write to Delta table \"", table.key, "\": it has writer feature \"",
                    delta::kManagedFeature, '"'),
                "It is a native table, which only its own database may change.");
  }
  return newest;
}

// A write that reports a failure, or that the name is taken, may still be ours: a store may have
// tried twice. So only another's commit under that name proves that ours is not in the log.
bool TableChange::TryVersion(int64_t version, const std::string& actions) {
  ObjectStore& store = *request_.location.store;
  const std::string key = delta::CommitKey(request_.location.key, version);
  may_have_committed_ = true;
  try {
    if (store.PutIfAbsent(key, actions)) return true;
  } catch (const Error& error) {
    if (!store.Stat(key)) {
      // A request may still be on its way. A local disk's refusal is final.
      may_have_committed_ = store.remote() || error.code() == ErrorCode::kIo;
      throw;
    }
    // The name may be there without being durable, which a put that finds it taken makes it.
    store.PutIfAbsent(key, actions);
  }
  may_have_committed_ = delta::HoldsCommit(store, delta::StatLogFile(store, key), actions);
  return may_have_committed_;
}

ChangeResult TableChange::Commit() {
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    CheckCancel();
    ChangeResult result = Format(OpenNewest().get());
    if (TryVersion(result.table.version, result.actions)) return result;
  }
  delta::ThrowConflict(request_.location.key,
                       Cat("Other writers took the next version ", kMaxAttempts, " times."));
}

TableChange::~TableChange() {
  if (!may_have_committed_) return;
  vectors_.KeepFiles();
  if (request_.keep_added_files) request_.keep_added_files();
}

}  // namespace carbonlake
