#include "core/delta/table_state.h"

#include <strings.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <unordered_set>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/features.h"
#include "core/delta/paths.h"

namespace carbonlake::delta {
namespace {

using FilePointer = std::shared_ptr<const AddFile>;

// For the reference counts and the allocator's headers.
constexpr size_t kFileOverheadBytes = 80;

bool Before(const FilePointer& a, const FilePointer& b) { return FileOrder(*a, *b); }

// Sorts into FileOrder() and drops repeats. The keys are copied out first, since following two
// pointers for each comparison would take a third of the time that a large table needs to open.
FileList Sorted(FileList files) {
  struct Key {
    int64_t modified_millis;
    size_t path_hash;
    FilePointer* file;

    auto numbers() const { return std::pair(modified_millis, path_hash); }
  };
  std::vector<Key> keys;
  keys.reserve(files.size());
  for (FilePointer& file : files) keys.push_back({file->modified_millis, file->path_hash, &file});
  std::sort(keys.begin(), keys.end(), [](const Key& a, const Key& b) {
    return a.numbers() != b.numbers() ? a.numbers() < b.numbers() : Before(*a.file, *b.file);
  });
  FileList sorted;
  sorted.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    const bool tie = i > 0 && keys[i].numbers() == keys[i - 1].numbers();
    if (!tie || Before(sorted.back(), *keys[i].file)) sorted.push_back(std::move(*keys[i].file));
  }
  return sorted;
}

size_t MemoryBytes(const AddFile& file) {
  const DeletionVector* vector = file.deletion_vector.get();
  return sizeof(FilePointer) + sizeof(AddFile) + kFileOverheadBytes + file.path.size() +
         file.stats.size() + file.partition_values.size_bytes() + file.tags.size_bytes() +
         (vector != nullptr ? sizeof(*vector) + vector->path_or_inline.size() : 0);
}

ColumnMapping MappingOf(const Protocol& protocol, const Metadata& metadata) {
  const auto mode = metadata.configuration.find("delta.columnMapping.mode");
  // The property counts only where the protocol has the feature.
  if (mode == metadata.configuration.end() || !HasFeature(protocol, "columnMapping")) {
    return ColumnMapping::kNone;
  }
  if (strcasecmp(mode->second.c_str(), "none") == 0) return ColumnMapping::kNone;
  if (strcasecmp(mode->second.c_str(), "name") == 0) return ColumnMapping::kName;
  if (strcasecmp(mode->second.c_str(), "id") == 0) return ColumnMapping::kId;
  throw Error(ErrorCode::kUnsupported,
              Cat("column mapping mode \"", mode->second, "\" is not supported"));
}

std::vector<int> FindPartitions(const Schema& schema, const std::vector<std::string>& names) {
  std::vector<int> fields;
  for (const std::string& name : names) {
    auto field = std::find_if(schema.begin(), schema.end(),
                              [&](const Field& other) { return other.name == name; });
    if (field == schema.end()) {
      field = std::find_if(schema.begin(), schema.end(), [&](const Field& other) {
        return strcasecmp(other.name.c_str(), name.c_str()) == 0;
      });
    }
    if (field == schema.end() || field->type.id >= TypeId::kVariant) {
      throw Error(ErrorCode::kCorrupt,
                  Cat("partition column \"", name, "\" is not a scalar column of the table"));
    }
    fields.push_back(static_cast<int>(field - schema.begin()));
  }
  return fields;
}

}  // namespace

uint64_t TableDefinition::NewId() {
  static std::atomic<uint64_t> next_id{0};
  return next_id++;
}

size_t TableState::memory_bytes() const {
  // A parsed schema takes a few times the room of its JSON.
  return files_memory_bytes + sizeof(TableDefinition) + 4 * definition->metadata.schema_json.size();
}

bool FileOrder(const AddFile& a, const AddFile& b) {
  if (a.modified_millis != b.modified_millis) return a.modified_millis < b.modified_millis;
  if (a.path_hash != b.path_hash) return a.path_hash < b.path_hash;
  return a.path < b.path;
}

Replay::Replay(std::string table_key, const TableState* base) : table_key_(std::move(table_key)) {
  if (base != nullptr) state_ = *base;
}

void Replay::TakeDefinition(Actions& actions) {
  if (actions.protocol) protocol_ = std::move(actions.protocol);
  if (actions.metadata) metadata_ = std::move(actions.metadata);
}

void Replay::AddCheckpoint(Actions actions) {
  TakeDefinition(actions);
  for (FilePointer& file : actions.adds) {
    state_.files_memory_bytes += MemoryBytes(*file);
    checkpoint_files_.push_back(std::move(file));
  }
}

void Replay::AddCommit(Actions actions) {
  TakeDefinition(actions);
  if (actions.in_commit_timestamp_millis) {
    state_.in_commit_timestamp_millis = *actions.in_commit_timestamp_millis;
  }
  // A remove names one logical file: a path with one deletion vector. Removes go first, as they
  // refer to earlier versions. An add leaves no older entry for its path.
  for (RemoveFile& remove : actions.removes) {
    Change& change = changes_[CanonicalPath(remove.path)];
    if (!change.replaced) {
      change.removed_ids.push_back(std::move(remove.deletion_vector_id));
    } else if (change.file && change.file->VectorId() == remove.deletion_vector_id) {
      change.file.reset();
    }
  }
  for (FilePointer& file : actions.adds) {
    Change& change = changes_[CanonicalPath(file->path)];
    change = {.replaced = true, .file = std::move(file)};
  }
}

std::shared_ptr<const TableDefinition> Replay::FinishDefinition() {
  if (const auto& old = state_.definition) {
    if (!protocol_ && !metadata_) return old;
    if (!protocol_) protocol_ = old->protocol;
    if (!metadata_) metadata_ = old->metadata;
  }
  if (!protocol_ || !metadata_) {
    throw Error(ErrorCode::kCorrupt, Cat("the log of Delta table \"", table_key_, "\" has no ",
                                         protocol_ ? "metaData" : "protocol", " action"));
  }
  CheckReadable(*protocol_, table_key_);
  TableDefinition table{.id = TableDefinition::NewId(),
                        .protocol = std::move(*protocol_),
                        .metadata = std::move(*metadata_)};
  try {
    if (strcasecmp(table.metadata.provider.c_str(), "parquet") != 0) {
      throw Error(ErrorCode::kUnsupported,
                  Cat("file format \"", table.metadata.provider, "\" is not supported"));
    }
    if (table.metadata.schema_json.empty()) throw Error(ErrorCode::kCorrupt, "the log has none");
    table.mapping = MappingOf(table.protocol, table.metadata);
    table.schema = ParseSchema(table.metadata.schema_json, table.mapping);
    table.partition_fields = FindPartitions(table.schema, table.metadata.partition_columns);
    table.is_partition.resize(table.schema.size());
    for (const int field : table.partition_fields) table.is_partition[field] = true;
  } catch (const Error& error) {
    throw Error(error.code(), Cat("cannot read the schema of Delta table \"", table_key_,
                                  "\": ", error.message()));
  }
  return std::make_shared<const TableDefinition>(std::move(table));
}

FileList Replay::FinishFiles() {
  checkpoint_files_ = Sorted(std::move(checkpoint_files_));
  if (!state_.files && changes_.empty()) return std::move(checkpoint_files_);
  CheckCancel();

  FileList added;
  std::unordered_set<size_t> changed_hashes;
  for (auto& [path, change] : changes_) {
    changed_hashes.insert(std::hash<std::string>()(path));
    if (!change.file) continue;
    state_.files_memory_bytes += MemoryBytes(*change.file);
    added.push_back(std::move(change.file));
  }
  added = Sorted(std::move(added));
  const auto survives = [&](const FilePointer& file) {
    if (!changed_hashes.contains(file->path_hash)) return true;
    const auto found = changes_.find(CanonicalPath(file->path));
    if (found == changes_.end()) return true;
    const std::vector<std::string>& ids = found->second.removed_ids;
    return !found->second.replaced && std::count(ids.begin(), ids.end(), file->VectorId()) == 0;
  };

  const FileList& old = state_.files ? *state_.files : checkpoint_files_;
  FileList files;
  files.reserve(old.size() + added.size());
  auto next = added.begin();
  for (const FilePointer& file : old) {
    if (!survives(file)) {
      state_.files_memory_bytes -= MemoryBytes(*file);
      continue;
    }
    while (next != added.end() && Before(*next, file)) files.push_back(std::move(*next++));
    files.push_back(file);
  }
  std::move(next, added.end(), std::back_inserter(files));
  return files;
}

TableState Replay::Finish(int64_t version) && {
  state_.version = version;
  state_.definition = FinishDefinition();
  if (!state_.files || !changes_.empty()) {
    state_.files = std::make_shared<const FileList>(FinishFiles());
  }
  return std::move(state_);
}

}  // namespace carbonlake::delta
