#include "core/table/parquet_listing.h"

#include <fnmatch.h>
#include <strings.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/paths.h"
#include "core/parquet/metadata.h"
#include "core/store/confinement.h"
#include "core/store/listed_store.h"
#include "core/store/s3/server.h"

namespace carbonlake {
namespace {

constexpr std::string_view kWildcards = "*?[";

enum class Wanted { kParquet, kAnyFile };

// Engines keep their bookkeeping and unfinished work under such names. A partition column's name
// may start with an underscore all the same.
bool IsHidden(const FolderEntry& entry) {
  const bool partition = entry.is_folder && entry.name.find('=') != std::string::npos;
  return entry.name.starts_with('.') || (entry.name.starts_with('_') && !partition);
}

std::optional<ObjectInfo> StatRegularFile(ObjectStore& store, const std::string& key) {
  try {
    return store.Stat(key);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return std::nullopt;  // A socket or a pipe is no data.
  }
}

// A file named as Parquet counts whatever it holds, so that damage is reported. Hive and Trino give
// their files no extension, and those count if they start as Parquet does.
bool IsParquetFile(ObjectStore& store, const std::string& key) {
  const size_t dot = key.find_last_of("./");
  if (key[dot] == '.') {
    const char* extension = key.c_str() + dot + 1;
    return strcasecmp(extension, "parquet") == 0 || strcasecmp(extension, "parq") == 0 ||
           strcasecmp(extension, "pq") == 0;
  }
  const std::optional<ObjectInfo> object = StatRegularFile(store, key);
  std::string start(parquet::kMagic.size(), '\0');
  if (!object || object->size_bytes < start.size()) return false;
  store.Read(*object, 0, start, nullptr);
  return start == parquet::kMagic;
}

std::vector<FolderEntry> ChildrenOf(ObjectStore& store, const std::string& folder) {
  CheckCancel();
  return store.Children(folder).value_or(std::vector<FolderEntry>());
}

bool HasLogFolder(const std::vector<FolderEntry>& entries) {
  return std::any_of(entries.begin(), entries.end(), [](const FolderEntry& entry) {
    return entry.is_folder && entry.name == delta::kLogFolderName;
  });
}

[[noreturn]] void Missing(const std::string& key) {
  throw Error(ErrorCode::kNotFound, Cat("file or folder \"", key, "\" does not exist"));
}

class Finder {
 public:
  Finder(const Location& location, const std::string& root, Wanted wanted)
      : store_(ListedBelow(location.store, root)), wanted_(wanted) {}

  // False if there is no such folder.
  bool AddRoot(const std::string& folder) {
    const auto entries = store_->Children(folder);
    if (entries) AddFolder(folder, *entries);
    return entries.has_value();
  }

  void AddFolder(const std::string& folder, const std::vector<FolderEntry>& entries) {
    for (const FolderEntry& entry : entries) {
      if (!IsHidden(entry)) AddEntry(JoinKey(folder, entry.name), entry.is_folder);
    }
  }

  // Adds what the names from `pattern` on match below `folder`.
  void AddMatches(const std::string& folder, std::span<const std::string> pattern) {
    // Several "**" can lead here by many ways.
    if (!visited_.emplace(folder, pattern.size()).second) return;
    const std::vector<FolderEntry> entries = ChildrenOf(*store_, folder);
    const bool any_depth = pattern[0] == "**";
    const bool last = pattern.size() == 1;
    if (any_depth) RefuseDeltaTable(folder, entries);
    if (any_depth && last) return AddFolder(folder, entries);
    if (any_depth) AddMatches(folder, pattern.subspan(1));
    for (const FolderEntry& entry : entries) {
      if (!Matches(pattern[0], entry)) continue;
      const std::string key = JoinKey(folder, entry.name);
      if (!last) {
        if (entry.is_folder) AddMatches(key, any_depth ? pattern : pattern.subspan(1));
      } else if (!entry.is_folder && pattern[0].find('.') != std::string::npos) {
        keys_.push_back(key);  // The pattern says which extension it wants.
      } else {
        AddEntry(key, entry.is_folder);
      }
    }
  }

  std::vector<ObjectInfo> Finish() {
    std::sort(keys_.begin(), keys_.end());
    keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
    std::vector<ObjectInfo> objects;
    objects.reserve(keys_.size());
    for (const std::string& key : keys_) {
      CheckCancel();
      std::optional<ObjectInfo> object = store_->Stat(key);
      if (!object) Missing(key);
      objects.push_back(std::move(*object));
    }
    return objects;
  }

 private:
  static bool Matches(const std::string& pattern, const FolderEntry& entry) {
    // A hidden name must be asked for by its first letter.
    if (IsHidden(entry) && pattern[0] != entry.name[0]) return false;
    return pattern == entry.name || fnmatch(pattern.c_str(), entry.name.c_str(), 0) == 0;
  }

  // Read as plain files, a Delta table would show rows that it has deleted.
  static void RefuseDeltaTable(const std::string& folder, const std::vector<FolderEntry>& entries) {
    if (!HasLogFolder(entries)) return;
    throw Error(
        ErrorCode::kInvalidArgument,
        Cat("cannot read Delta table \"", folder, "\" as part of a Parquet folder"), "",
        "Attach that table by itself, or use IMPORT FOREIGN SCHEMA for a folder of tables.");
  }

  void AddEntry(const std::string& key, bool is_folder) {
    if (is_folder) {
      const std::vector<FolderEntry> entries = ChildrenOf(*store_, key);
      RefuseDeltaTable(key, entries);
      AddFolder(key, entries);
    } else if (wanted_ == Wanted::kParquet ? IsParquetFile(*store_, key)
                                           : StatRegularFile(*store_, key).has_value()) {
      keys_.push_back(key);
    }
  }

  const std::shared_ptr<ObjectStore> store_;
  const Wanted wanted_;
  std::vector<std::string> keys_;
  std::set<std::pair<std::string, size_t>> visited_;
};

std::string ParentOf(const std::string& key) {
  return key.substr(0, std::max<size_t>(key.rfind('/'), 1));
}

// The start of a key that is not part of any pattern.
std::string FixedStart(const std::string& key) {
  if (s3::IsKey(key)) return std::string(s3::BucketKey(key));
  const std::string_view confining = ConfiningFolder(key);
  return std::string(confining.empty() ? "/" : confining);
}

ParquetListing ListGlob(const Location& location, Wanted wanted) {
  ObjectStore& store = *location.store;
  const std::string& glob = location.key;
  // The root ends before the first name with a wildcard, unless a folder has that very name.
  std::string root = FixedStart(glob);
  std::vector<std::string> pattern;
  for (size_t start = root.size(); start < glob.size();) {
    const size_t end = std::min(glob.find('/', start), glob.size());
    std::string name = glob.substr(start, end - start);
    start = end + 1;
    if (name.empty()) continue;
    const bool plain = name.find_first_of(kWildcards) == std::string::npos;
    if (pattern.empty() && (plain || store.Children(JoinKey(root, name)))) {
      root = JoinKey(root, name);
    } else {
      pattern.push_back(std::move(name));
    }
  }
  if (pattern.empty()) Missing(glob);
  Finder finder(location, root, wanted);
  finder.AddMatches(root, pattern);
  ParquetListing listing{root, finder.Finish()};
  if (listing.objects.empty()) {
    throw Error(ErrorCode::kNotFound, Cat("no ", wanted == Wanted::kParquet ? "Parquet " : "",
                                          "file matches \"", glob, '"'));
  }
  return listing;
}

// Whether a file lies below `folder`, outside any Delta table.
bool HoldsParquet(ObjectStore& store, const std::string& folder,
                  const std::vector<FolderEntry>& entries) {
  return !HasLogFolder(entries) &&
         std::any_of(entries.begin(), entries.end(), [&](const FolderEntry& entry) {
           if (IsHidden(entry)) return false;
           const std::string key = JoinKey(folder, entry.name);
           return entry.is_folder ? HoldsParquet(store, key, ChildrenOf(store, key))
                                  : IsParquetFile(store, key);
         });
}

bool IsTable(ObjectStore& store, const std::string& key, bool is_folder) {
  if (!is_folder) return IsParquetFile(store, key);
  const std::vector<FolderEntry> entries = ChildrenOf(store, key);
  return HasLogFolder(entries) || HoldsParquet(store, key, entries);
}

ParquetListing ListWanted(const Location& location, Wanted wanted) {
  std::optional<ObjectInfo> object = location.store->Stat(location.key);
  // Some tools mark a folder in an object store with an empty object of its name.
  if (!object || (object->size_bytes == 0 && location.store->remote())) {
    Finder finder(location, location.key, wanted);
    if (finder.AddRoot(location.key)) return {location.key, finder.Finish()};
  }
  if (object) return {ParentOf(location.key), {std::move(*object)}};
  return ListGlob(location, wanted);
}

}  // namespace

ParquetListing ListParquet(const Location& location) {
  return ListWanted(location, Wanted::kParquet);
}

ParquetListing ListFiles(const Location& location) {
  return ListWanted(location, Wanted::kAnyFile);
}

std::vector<std::string> ListTables(const Location& folder) {
  const auto entries = folder.store->Children(folder.key);
  if (!entries) {
    throw Error(ErrorCode::kNotFound, Cat("folder \"", folder.key, "\" does not exist"));
  }
  if (HasLogFolder(*entries)) {
    throw Error(ErrorCode::kInvalidArgument,
                Cat('"', folder.key, "\" is a Delta table, not a folder of tables"), "",
                "Name the folder that holds it, or use carbonlake.attach.");
  }
  std::vector<std::string> names;
  for (const FolderEntry& entry : *entries) {
    if (!IsHidden(entry) &&
        IsTable(*folder.store, JoinKey(folder.key, entry.name), entry.is_folder)) {
      names.push_back(entry.name);
    }
  }
  return names;
}

}  // namespace carbonlake
