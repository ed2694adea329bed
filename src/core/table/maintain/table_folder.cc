#include "core/table/maintain/table_folder.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <memory>
#include <new>
#include <set>
#include <system_error>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/base/types.h"
#include "core/delta/paths.h"

namespace carbonlake {
namespace {

namespace fs = std::filesystem;

bool IsHiddenFolder(std::string_view name) {
  if (name == "_change_data" || name == "_sidecars") return false;
  if (name.find('=') != std::string_view::npos) return false;
  return name.starts_with('.') || name.starts_with('_') || name == "lost+found";
}

// Calls visit(folder, name) for each folder that a relative path passes through.
template <typename Visit>
bool AnyFolderOf(std::string_view path, Visit&& visit) {
  for (size_t begin = 0, end = 0; (end = path.find('/', begin)) != std::string_view::npos;
       begin = end + 1) {
    if (visit(path.substr(0, end), path.substr(begin, end - begin))) return true;
  }
  return false;
}

// Walks one folder, from which paths are then relative.
class FolderWalk {
 public:
  explicit FolderWalk(Location root) : root_(std::move(root)), prefix_(JoinKey(root_.key, "")) {}

  TableFolder Run() && {
    if (root_.store->remote()) {
      ListAtOnce();
    } else {
      Descend("");
    }
    const auto is_left_out = [&](const std::string& path) {
      return others_.contains(path) ||
             AnyFolderOf(path, [&](std::string_view folder, std::string_view name) {
               return IsHiddenFolder(name) || others_.contains(folder);
             });
    };
    std::erase_if(found_.files, [&](const FolderFile& file) { return is_left_out(file.path); });
    std::erase_if(found_.folders, is_left_out);
    return std::move(found_);
  }

 private:
  void Add(const ObjectInfo& object) {
    found_.files.push_back({object.key.substr(prefix_.size()), object.size_bytes,
                            FloorDiv(object.modified_micros, 1000)});
  }

  void ListAtOnce() {
    const std::string log = Cat('/', delta::kLogFolderName, '/');
    for (const ObjectInfo& object : root_.store->List(root_.key, /*recursive=*/true, "")) {
      if (object.key.ends_with('/')) continue;
      Add(object);
      const std::string& path = found_.files.back().path;
      if (const size_t end = path.find(log); end != std::string::npos) {
        others_.insert(path.substr(0, end));
      }
    }
  }

  // The store's own listing follows links, or refuses a folder that has one. And the standard
  // library's ends the process when it lacks memory.
  std::vector<std::string> ReadFolder(const std::string& folder) const {
    const std::string path = prefix_ + folder;
    const auto close_folder = [](DIR* handle) { closedir(handle); };
    const std::unique_ptr<DIR, decltype(close_folder)> handle(opendir(path.c_str()));
    std::vector<std::string> names;
    while (handle) {
      errno = 0;
      const dirent* entry = readdir(handle.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
    if (const int error = errno; error != 0 && error != ENOENT) {
      if (error == ENOMEM) throw std::bad_alloc();
      throw Error(ErrorCode::kIo, Cat("could not read directory \"", path,
                                      "\": ", std::generic_category().message(error)));
    }
    std::sort(names.begin(), names.end());
    return names;
  }

  // `folder` is empty, or ends with a slash.
  void Descend(const std::string& folder) {
    std::error_code gone;
    if (!folder.empty()) {
      if (fs::exists(fs::symlink_status(Cat(prefix_, folder, delta::kLogFolderName), gone))) return;
      found_.folders.push_back(folder.substr(0, folder.size() - 1));
    }
    for (const std::string& name : ReadFolder(folder)) {
      CheckCancel();
      const std::string path = folder + name;
      const fs::file_status status = fs::symlink_status(prefix_ + path, gone);
      if (fs::is_symlink(status)) {
        SpareTarget(path);
      } else if (fs::is_directory(status)) {
        if (!IsHiddenFolder(name)) Descend(path + '/');
      } else if (fs::is_regular_file(status)) {
        if (const auto object = root_.store->Stat(prefix_ + path)) Add(*object);
      }
    }
  }

  // The log may know a file only by way of a link.
  void SpareTarget(const std::string& link) {
    std::error_code broken;
    const fs::path target = fs::canonical(prefix_ + link, broken);
    if (!broken)
      others_.insert(target.lexically_relative(fs::canonical(root_.key, broken)).string());
  }

  const Location root_;
  const std::string prefix_;
  TableFolder found_;
  std::set<std::string, std::less<>> others_;  // Files and folders that are not ours to judge.
};

template <typename Number>
std::optional<Number> NumberBeforeDash(std::string_view text) {
  Number number = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  const bool found = result.ec == std::errc() && result.ptr != end && *result.ptr == '-';
  return found && text[0] != '0' && text[0] != '-' ? std::optional(number) : std::nullopt;
}

}  // namespace

TableFolder ListTableFolder(const Location& table) { return FolderWalk(table).Run(); }

std::vector<FolderFile> ListLogFolder(const Location& table) {
  std::vector<FolderFile> files =
      FolderWalk({table.store, delta::LogFolder(table.key)}).Run().files;
  for (FolderFile& file : files) file.path = JoinKey(delta::kLogFolderName, file.path);
  return files;
}

std::optional<int> WriterOfTemporary(std::string_view name) {
  constexpr std::string_view kSuffix = ".tmp";
  if (!name.starts_with('.') || !name.ends_with(kSuffix)) return std::nullopt;
  name.remove_suffix(kSuffix.size());
  return NumberBeforeDash<int>(name.substr(name.rfind('.') + 1));
}

std::optional<uint64_t> TransactionOfFile(std::string_view name) {
  constexpr std::string_view kData = "part-";
  constexpr std::string_view kVectors = "deletion_vector_";
  constexpr size_t kHalfUuid = 18;
  if (name.starts_with(kData)) return NumberBeforeDash<uint64_t>(name.substr(kData.size()));
  if (!name.starts_with(kVectors)) return std::nullopt;
  std::string digits(name.substr(kVectors.size(), kHalfUuid));
  std::erase(digits, '-');
  uint64_t id = 0;
  const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), id, 16);
  return result.ptr == digits.data() + 16 ? std::optional(id) : std::nullopt;
}

}  // namespace carbonlake
