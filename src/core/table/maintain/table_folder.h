// The files under a table's folder that may be the table's own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/store/location.h"

namespace carbonlake {

struct FolderFile {
  std::string path;  // Relative to the table's folder.
  uint64_t size_bytes = 0;
  int64_t modified_millis = 0;

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
};

struct TableFolder {
  std::vector<FolderFile> files;
  std::vector<std::string> folders;  // Relative, parents first. None on an object store.
};

// Leaves out the log and other hidden folders, folders that hold another table, and whatever a
// symbolic link leads to.
TableFolder ListTableFolder(const Location& table);

// The same for the log's folder alone, with its sidecars.
std::vector<FolderFile> ListLogFolder(const Location& table);

// The process that began a file of the local store, if this is the name of an unfinished one.
std::optional<int> WriterOfTemporary(std::string_view name);

// The transaction that wrote a data file or a file of vectors, if the name is one of ours. Another
// engine's vectors give a random number.
std::optional<uint64_t> TransactionOfFile(std::string_view name);

}  // namespace carbonlake
