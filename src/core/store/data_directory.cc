#include "core/store/data_directory.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "core/store/object_store.h"

namespace carbonlake::data_directory {
namespace {

// A base backup is a tar stream, and PostgreSQL does not use tar's extensions for longer names.
constexpr size_t kMaxTarNameBytes = 99;

struct DataDirectory {
  std::vector<std::string> spellings;  // Each ends with a slash.
  bool keep_journal = false;
  std::mutex mutex;
  std::deque<std::string> journal;
};

// Never destroyed, as a worker may still be running when the process exits.
DataDirectory& TheDataDirectory() {
  static DataDirectory& directory = *new DataDirectory;
  return directory;
}

// Without empty names and dots. Nothing if the path may lead out, or to what is not copied.
std::optional<std::string> CopiedPath(std::string_view path) {
  std::string plain;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), name.size() + 1));
    if (name == ".." || name.starts_with("pgsql_tmp")) return std::nullopt;
    if (name.empty() || name == ".") continue;
    if (!plain.empty()) plain += '/';
    plain += name;
  }
  if (plain.empty()) return std::nullopt;
  return plain;
}

}  // namespace

void Configure(const std::string& folder, bool keep_journal) {
  DataDirectory& directory = TheDataDirectory();
  directory.spellings.clear();
  directory.journal.clear();
  directory.keep_journal = keep_journal;
  if (folder.empty()) return;
  directory.spellings.push_back(JoinKey(folder, ""));
  std::array<char, PATH_MAX> resolved{};
  if (realpath(folder.c_str(), resolved.data()) != nullptr) {
    directory.spellings.push_back(JoinKey(resolved.data(), ""));
  }
}

std::optional<std::string> RelativePath(std::string_view key) {
  for (const std::string& spelling : TheDataDirectory().spellings) {
    if (key.starts_with(spelling)) return CopiedPath(key.substr(spelling.size()));
  }
  return std::nullopt;
}

bool FitsInBackup(std::string_view key) {
  return RelativePath(key).value_or("").size() <= kMaxTarNameBytes;
}

void NoteChange(std::string_view key) {
  DataDirectory& directory = TheDataDirectory();
  if (!directory.keep_journal) return;
  std::optional<std::string> path = RelativePath(key);
  if (!path) return;
  const std::lock_guard lock(directory.mutex);
  if (directory.journal.empty() || directory.journal.back() != *path) {
    directory.journal.push_back(std::move(*path));
  }
}

std::optional<std::string> TakeChange() {
  DataDirectory& directory = TheDataDirectory();
  const std::lock_guard lock(directory.mutex);
  if (directory.journal.empty()) return std::nullopt;
  std::string path = std::move(directory.journal.front());
  directory.journal.pop_front();
  return path;
}

}  // namespace carbonlake::data_directory
