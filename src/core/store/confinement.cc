#include "core/store/confinement.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/store/s3/server.h"

namespace carbonlake {
namespace {

constexpr std::string_view kConfinementMark = "/.//.";

std::vector<std::string> SplitNames(std::string_view path) {
  std::vector<std::string> names;
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    if (end > start) names.emplace_back(path.substr(start, end - start));
    start = end + 1;
  }
  return names;
}

bool IsBelow(std::string_view key, std::string_view folder) {
  return key.size() > folder.size() && key.starts_with(folder) && key[folder.size()] == '/';
}

[[noreturn]] void RefuseReach(std::string_view key, const std::string& detail) {
  throw Error(ErrorCode::kPermissionDenied, Cat("permission denied for file \"", key, '"'), detail,
              "A foreign table reaches outside its folder only for a role that could name the file "
              "itself, or if it has option \"allow_outside_files\".");
}

std::string ConfineLocal(const std::string& key) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(key, ignored);
  const size_t wildcard = key.find_first_of("*?[");
  if (is_directory(status) || (!exists(status) && wildcard == std::string::npos)) {
    return Cat(key, kConfinementMark);
  }
  if (exists(status)) return key;
  const size_t slash = key.rfind('/', wildcard);
  return Cat(key.substr(0, slash), kConfinementMark, key.substr(slash));
}

}  // namespace

std::string Confine(const std::string& key) {
  if (!ConfiningFolder(key).empty()) return key;
  if (!s3::IsKey(key)) return ConfineLocal(key);
  const size_t at = key.find('@');
  return Cat(key.substr(0, at), ':', key.size() - at - 1, key.substr(at));
}

std::string_view ConfiningFolder(std::string_view key) {
  if (!s3::IsKey(key)) {
    const size_t mark = key.find(kConfinementMark);
    return key.substr(0, mark == std::string_view::npos ? 0 : mark + kConfinementMark.size());
  }
  const size_t at = key.find('@');
  const size_t colon = key.rfind(':', at);
  size_t folder_bytes = 0;
  std::from_chars(key.data() + colon + 1, key.data() + at, folder_bytes);
  return key.substr(0, folder_bytes == 0 ? 0 : at + 1 + folder_bytes);
}

std::string KeepInside(std::string_view folder, std::string_view key) {
  if (IsBelow(key, folder) && key.find("..", folder.size()) == std::string_view::npos) {
    return std::string(key);
  }
  const std::string wanted = WithoutDots(key);
  std::string inside = WithoutDots(folder);
  if (!IsBelow(wanted, inside) && !s3::IsKey(folder)) {
    // The folder itself may have been named through a link, and the log may spell it out.
    std::error_code error;
    if (auto real = std::filesystem::canonical(folder, error); !error) inside = real.string();
  }
  if (!IsBelow(wanted, inside)) {
    RefuseReach(wanted, Cat("It lies outside the table's folder, \"", folder, "\"."));
  }
  return Cat(folder, wanted.substr(inside.size()));
}

void CheckNoLinks(const std::string& key) {
  std::string path(ConfiningFolder(key));
  if (path.empty()) return;
  for (const std::string& name : SplitNames(std::string_view(key).substr(path.size()))) {
    path += Cat('/', name);
    struct stat status;
    if (lstat(path.c_str(), &status) != 0) return;
    if (S_ISLNK(status.st_mode) || name == "..") {
      RefuseReach(key, Cat('"', path, "\" is a link, which may lead outside the table's folder."));
    }
  }
}

int OpenKey(const std::string& key, int flags, mode_t mode) {
  const std::string folder(ConfiningFolder(key));
  const std::vector<std::string> names =
      SplitNames(folder.empty() ? "" : std::string_view(key).substr(folder.size()));
  if (names.empty()) return open(key.c_str(), flags, mode);
  constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
  int fd = open(folder.c_str(), kFolderFlags);
  for (size_t i = 0; i < names.size() && fd >= 0; ++i) {
    const int name_flags = (i + 1 == names.size() ? flags : kFolderFlags) | O_NOFOLLOW;
    const int parent = std::exchange(fd, openat(fd, names[i].c_str(), name_flags, mode));
    const int error = errno;
    close(parent);
    errno = error;
  }
  return fd;
}

std::string WithoutDots(std::string_view key) {
  std::string result(s3::IsKey(key) ? s3::BucketKey(key) : "");
  const size_t top_bytes = result.size();
  for (const std::string& name : SplitNames(key.substr(top_bytes))) {
    if (name == "..") {
      if (result.size() > top_bytes) result.erase(result.rfind('/'));
    } else if (name != ".") {
      result += Cat('/', name);
    }
  }
  return result;
}

std::string PlainKeys(std::string text) {
  for (size_t at = 0; (at = text.find(kConfinementMark, at)) != std::string::npos;) {
    text.erase(at, kConfinementMark.size());
  }
  for (size_t at = 0; (at = text.find(s3::kScheme, at)) != std::string::npos;) {
    at += s3::kScheme.size();
    const size_t end = text.find_first_of("@/\" ", at);
    if (end != std::string::npos && text[end] == '@') text.erase(at, end + 1 - at);
  }
  return text;
}

}  // namespace carbonlake
