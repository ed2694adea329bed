// Writes out the actions of a new version.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/delta/table_state.h"

namespace carbonlake::delta {

// In the order of cl_ownership. A managed table has in-commit timestamps, and a writer feature that
// makes other engines decline to write.
enum class Ownership { kKeep, kManage, kRelease };

// What a commit does to rows that the table had.
struct RowCounts {
  int64_t removed = 0;  // Deleted or updated.
  int64_t updated = 0;  // These and the next are in the added files.
  int64_t copied = 0;   // Unchanged, from rewritten files.
};

struct Commit {
  std::string operation;  // Delta's name for it, such as "WRITE".
  std::map<std::string, std::string> parameters;
  std::string user_name;
  int64_t now_millis = 0;
  std::string id;  // Makes the text differ from any other writer's.
  int64_t read_version = -1;
  bool blind_append = false;
  bool data_change = true;  // False if rows only move between files.
  RowCounts rows;

  // These two are for version 0.
  std::string table_id;
  std::vector<std::string> partition_columns;

  Ownership ownership = Ownership::kKeep;
  std::optional<Schema> schema;                                  // Required for version 0.
  std::map<std::string, std::optional<std::string>> properties;  // To set, or unset.

  std::shared_ptr<const TableDefinition> redefined;  // New columns, from ChangeColumns().

  FileList removes;
  FileList returning;         // Data files that an earlier version had, which keep their times.
  std::vector<AddFile> adds;  // New ones, with `num_records`.

  bool AddsVectors() const;
};

int64_t NowMillis();

// The text of the version after `base`, or of version 0 if that is null. Throws if the table needs
// a writer feature that we lack, or if the schema cannot be Delta's.
std::string FormatCommit(const std::string& table_key, const TableState* base,
                         const Commit& commit);

}  // namespace carbonlake::delta
