// A Delta table at one version, and the replay that leads to the next.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/types.h"
#include "core/delta/actions.h"
#include "core/delta/schema_json.h"

namespace carbonlake::delta {

// What the protocol and metadata say. Versions share it until either changes.
struct TableDefinition {
  uint64_t id = 0;  // Never reused in this process, so that work can be remembered by it.
  Protocol protocol;
  Metadata metadata;
  ColumnMapping mapping = ColumnMapping::kNone;
  Schema schema;
  std::vector<int> partition_fields;  // In the metadata's order.
  std::vector<bool> is_partition;     // For each field.

  static uint64_t NewId();
};

// Immutable parts, so copies are cheap and thread-safe.
struct TableState {
  int64_t version = -1;
  std::shared_ptr<const TableDefinition> definition;
  std::shared_ptr<const FileList> files;  // In FileOrder().
  // Of the last commit replayed that had one, or 0.
  int64_t in_commit_timestamp_millis = 0;
  size_t files_memory_bytes = 0;

  size_t memory_bytes() const;
};

// By modification time, then by the path's hash. This depends on nothing but the files, so
// processes agree on their indexes whether they came by way of a checkpoint or not.
bool FileOrder(const AddFile& a, const AddFile& b);

// Applies a checkpoint and commits, oldest first. The work is proportional to the actions, plus one
// pass over the base's list of files.
class Replay {
 public:
  // `base` is null to start from a checkpoint or from version 0.
  Replay(std::string table_key, const TableState* base);

  // The pieces of a checkpoint, before any commit.
  void AddCheckpoint(Actions actions);
  void AddCommit(Actions actions);

  // Throws, naming the table, if the state is incomplete or needs a feature that we cannot read.
  TableState Finish(int64_t version) &&;

 private:
  // What the commits did to one path.
  struct Change {
    bool replaced = false;                 // An add took the place of whatever came before.
    std::shared_ptr<const AddFile> file;   // That add, unless it was removed since.
    std::vector<std::string> removed_ids;  // Of deletion vectors, while not `replaced`.
  };

  void TakeDefinition(Actions& actions);
  std::shared_ptr<const TableDefinition> FinishDefinition();
  FileList FinishFiles();

  const std::string table_key_;
  TableState state_;
  std::optional<Protocol> protocol_;
  std::optional<Metadata> metadata_;
  FileList checkpoint_files_;
  std::unordered_map<std::string, Change> changes_;  // By canonical path.
};

}  // namespace carbonlake::delta
