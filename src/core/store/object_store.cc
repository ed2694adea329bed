#include "core/store/object_store.h"

#include <algorithm>

namespace carbonlake {

std::optional<std::vector<FolderEntry>> ObjectStore::Children(const std::string& folder) {
  const size_t prefix_bytes = JoinKey(folder, "").size();
  std::vector<FolderEntry> entries;
  for (const ObjectInfo& object : List(folder, /*recursive=*/true, "")) {
    const size_t slash = object.key.find('/', prefix_bytes);
    std::string name = object.key.substr(prefix_bytes, slash - prefix_bytes);
    const bool is_folder = slash != std::string::npos;
    if (is_folder && !entries.empty() && entries.back().is_folder && entries.back().name == name) {
      continue;
    }
    entries.push_back({std::move(name), is_folder});
  }
  if (entries.empty()) return std::nullopt;
  std::sort(entries.begin(), entries.end(),
            [](const FolderEntry& a, const FolderEntry& b) { return a.name < b.name; });
  return entries;
}

std::string ReadObject(ObjectStore& store, const ObjectInfo& object) {
  std::string bytes(object.size_bytes, '\0');
  store.Read(object, 0, bytes, nullptr);
  return bytes;
}

std::string JoinKey(std::string_view folder, std::string_view name) {
  std::string key;
  key.reserve(folder.size() + 1 + name.size());
  key += folder;
  if (!key.ends_with('/')) key += '/';
  key += name;
  return key;
}

}  // namespace carbonlake
