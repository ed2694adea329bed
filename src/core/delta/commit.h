// Writes out the actions of a new version.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/delta/table_state.h"

namespace carbonlake::delta {

struct Commit {
  std::string operation;  // Delta's name for it, such as "WRITE".
  std::string user_name;
  int64_t now_millis = 0;

  // These three are for version 0. A managed table has in-commit timestamps, and a writer feature
  // that makes other engines decline to write.
  std::string table_id;
  bool managed = false;
  std::vector<std::string> partition_columns;

  // The schema is required for version 0. Later, whichever is absent stays as it is.
  std::optional<Schema> schema;
  std::optional<std::map<std::string, std::string>> properties;

  bool remove_all = false;    // Removes every file of the base.
  std::vector<AddFile> adds;  // With `num_records`.
};

// The text of the version after `base`, or of version 0 if that is null. Throws if the table needs
// a writer feature that we lack, or if the schema cannot be Delta's.
std::string FormatCommit(const std::string& table_key, const TableState* base,
                         const Commit& commit);

}  // namespace carbonlake::delta
