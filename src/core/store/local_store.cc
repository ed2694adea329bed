#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <mutex>
#include <new>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/store/confinement.h"
#include "core/store/data_directory.h"
#include "core/store/object_store.h"

namespace carbonlake {
namespace {

// File times advance by clock ticks, so two changes this close may carry the same time.
constexpr int64_t kClockTickNanos = 20'000'000;

constexpr off_t kWritebackBytes = 8 << 20;

constexpr int kMaxLostFolders = 3;

ErrorCode CodeOf(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return ErrorCode::kNotFound;
    case EEXIST:
      return ErrorCode::kAlreadyExists;
    case EACCES:
    case EPERM:
    case EROFS:
      return ErrorCode::kPermissionDenied;
    case ENOSPC:
    case EDQUOT:
      return ErrorCode::kDiskFull;
    case ENOMEM:
      return ErrorCode::kOutOfMemory;
    case ENAMETOOLONG:
      return ErrorCode::kInvalidArgument;
    default:
      return ErrorCode::kIo;
  }
}

// Reports errno.
[[noreturn]] void Fail(std::string_view action, const std::string& path) {
  const int error = errno;
  throw Error(CodeOf(error), Cat("could not ", action, " \"", path,
                                 "\": ", std::generic_category().message(error)));
}

bool Absent(int error) { return error == ENOENT || error == ENOTDIR; }

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { Close(); }

  // O_NONBLOCK does nothing to a regular file, and keeps a FIFO from blocking us.
  bool Open(const std::string& path, int flags) {
    do {
      fd_ = OpenKey(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, S_IRUSR | S_IWUSR);
    } while (fd_ < 0 && errno == EINTR);
    return fd_ >= 0;
  }

  bool Close() { return fd_ < 0 || close(std::exchange(fd_, -1)) == 0; }
  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

// Keeps files open while they are held, as opening one costs more than a small read. Thread-safe.
class OpenFiles {
 public:
  // The next read opens the file anew, as the holder may know of a newer one.
  void Hold(const std::string& path) {
    std::lock_guard lock(mutex_);
    ++holders_[path];
    Close(path);
  }

  void Release(const std::string& path) {
    std::lock_guard lock(mutex_);
    const auto held = holders_.find(path);
    if (--held->second > 0) return;
    holders_.erase(held);
    Close(path);
  }

  std::shared_ptr<const Descriptor> Open(const std::string& path) {
    std::lock_guard lock(mutex_);
    for (const auto& [open_path, file] : open_) {
      if (open_path == path) return file;
    }
    auto file = std::make_shared<Descriptor>();
    if (!file->Open(path, O_RDONLY)) Fail("open file", path);
    if (!holders_.contains(path)) return file;
    if (open_.size() == kMaxOpen) open_.erase(open_.begin());
    open_.emplace_back(path, file);
    return file;
  }

 private:
  // PostgreSQL leaves ten descriptors for those who do not tell it of theirs.
  static constexpr size_t kMaxOpen = 4;

  void Close(const std::string& path) {
    std::erase_if(open_, [&](const auto& entry) { return entry.first == path; });
  }

  std::mutex mutex_;
  std::unordered_map<std::string, size_t> holders_;
  std::vector<std::pair<std::string, std::shared_ptr<const Descriptor>>> open_;  // Oldest first.
};

int64_t Nanos(const timespec& time) {
  // Wraps around for times that no clock has shown, which anyone can set on a file.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

std::string VersionOf(const struct stat& status) {
  return Cat(status.st_ino, '-', status.st_size, '-', Nanos(status.st_mtim), '-',
             Nanos(status.st_ctim));
}

ObjectInfo Describe(const std::string& key, const struct stat& status) {
  return {key, static_cast<uint64_t>(status.st_size), Nanos(status.st_mtim) / 1000,
          VersionOf(status)};
}

std::optional<struct stat> StatPath(const std::string& path) {
  CheckNoLinks(path);
  struct stat status;
  if (stat(path.c_str(), &status) == 0) return status;
  if (Absent(errno)) return std::nullopt;
  Fail("access", path);
}

std::string ParentOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return path.substr(0, std::max<size_t>(slash, 1));
}

void SyncFolder(const std::string& folder) {
  Descriptor descriptor;
  if (!descriptor.Open(folder, O_RDONLY | O_DIRECTORY)) Fail("open directory", folder);
  // Some file systems cannot sync a directory, and say so with EINVAL.
  if (fsync(descriptor.get()) != 0 && errno != EINVAL) Fail("sync directory", folder);
}

// Returns the folder's mode. A new folder's name is made durable at once, because whoever puts a
// file in it later cannot tell that it is new.
mode_t EnsureFolder(const std::string& folder) {
  if (const auto status = StatPath(folder)) {
    if (S_ISDIR(status->st_mode)) return status->st_mode;
    errno = ENOTDIR;
    Fail("create directory", folder);
  }
  const std::string parent = ParentOf(folder);
  if (parent == folder) Fail("create directory", folder);
  const mode_t mode = (EnsureFolder(parent) & (S_ISGID | 0775)) | S_IRWXU;
  if (mkdir(folder.c_str(), mode) == 0) {
    chmod(folder.c_str(), mode);  // Undoes the server's umask, where the file system has modes.
  } else if (errno != EEXIST) {
    Fail("create directory", folder);
  }
  SyncFolder(parent);
  return mode;
}

// A hidden name, which every engine ignores. It is cut to the length of the real one, which a base
// backup is known to take.
std::string TemporaryName(std::string_view name) {
  static std::atomic<uint64_t> sequence{0};
  const std::string suffix = Cat('.', getpid(), '-', sequence++, ".tmp");
  return Cat('.', name.substr(0, name.size() - std::min(name.size(), suffix.size() + 1)), suffix);
}

void CheckFitsInBackup(const std::string& key) {
  if (data_directory::FitsInBackup(key)) return;
  throw Error(ErrorCode::kLimitExceeded, Cat("cannot create file \"", key, '"'),
              "Its path in the data directory would be too long for pg_basebackup.",
              "Keep the table outside the data directory.");
}

// Writes under a temporary name, and links the real name to it. rename() would overwrite.
class LocalWriter final : public ObjectWriter {
 public:
  explicit LocalWriter(std::string key) : key_(std::move(key)), folder_(ParentOf(key_)) {
    CheckFitsInBackup(key_);
    mode_t mode = EnsureFolder(folder_);
    const std::string name = key_.substr(key_.rfind('/') + 1);
    for (int lost_folders = 0;;) {
      temp_path_ = JoinKey(folder_, TemporaryName(name));
      if (file_.Open(temp_path_, O_WRONLY | O_CREAT | O_EXCL)) break;
      if (errno == EEXIST) continue;
      // A vacuum may have just removed the folder, which was empty.
      if (errno != ENOENT || ++lost_folders > kMaxLostFolders) Fail("create file", key_);
      mode = EnsureFolder(folder_);
    }
    fchmod(file_.get(), (mode & 0664) | S_IRUSR | S_IWUSR);
  }

  ~LocalWriter() override {
    try {
      if (!temp_path_.empty()) RemoveTemporary();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it costs only space.
    }
  }

  void Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
      if (written < 0 && errno == EINTR) continue;
      if (written == 0) errno = ENOSPC;
      if (written <= 0) Fail("write file", key_);
      bytes.remove_prefix(written);
      size_bytes_ += written;
    }
    if (size_bytes_ - written_back_bytes_ >= kWritebackBytes) StartWriteback();
  }

  ObjectInfo Finish(bool durable) override {
    if (!Publish(durable)) {
      errno = EEXIST;
      Fail("create file", key_);
    }
    try {
      data_directory::NoteChange(key_);
      if (durable) SyncFolder(folder_);
      const auto status = StatPath(key_);
      if (!status) Fail("access", key_);
      return Describe(key_, *status);
    } catch (...) {
      unlink(key_.c_str());  // The caller takes a failure to mean that there is no object.
      throw;
    }
  }

  // False if the name is taken.
  bool Publish(bool sync_data) {
    if (sync_data && fsync(file_.get()) != 0) Fail("sync file", key_);
    if (!file_.Close()) Fail("write file", key_);
    const bool linked = link(temp_path_.c_str(), key_.c_str()) == 0;
    if (!linked && errno != EEXIST) Fail("create file", key_);
    RemoveTemporary();
    return linked;
  }

 private:
  // A base backup may have copied it, and nothing else would ever remove it from a standby.
  void RemoveTemporary() {
    const std::string path = std::exchange(temp_path_, {});
    if (unlink(path.c_str()) == 0) data_directory::NoteChange(path);
  }

  // Leaves little for the final sync, which cannot be cancelled. That sync reports any failure.
  void StartWriteback() {
#ifdef __linux__
    sync_file_range(file_.get(), written_back_bytes_, 0, SYNC_FILE_RANGE_WRITE);
#endif
    written_back_bytes_ = size_bytes_;
  }

  const std::string key_;
  const std::string folder_;
  std::string temp_path_;
  Descriptor file_;
  off_t size_bytes_ = 0;
  off_t written_back_bytes_ = 0;
};

class Local final : public ObjectStore {
 public:
  std::optional<ObjectInfo> Stat(const std::string& key) override {
    const auto status = StatPath(key);
    if (!status || S_ISDIR(status->st_mode)) return std::nullopt;
    if (!S_ISREG(status->st_mode)) {
      throw Error(ErrorCode::kInvalidArgument, Cat('"', key, "\" is not a regular file"));
    }
    return Describe(key, *status);
  }

  void ReadAt(const std::string& key, uint64_t offset_bytes, std::span<char> out) override {
    const std::shared_ptr<const Descriptor> file = open_files_.Open(key);
    while (!out.empty()) {
      const ssize_t got = pread(file->get(), out.data(), out.size(), offset_bytes);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) Fail("read file", key);
      if (got == 0) {
        throw Error(ErrorCode::kCorrupt, Cat("file \"", key, "\" is truncated"),
                    Cat("It has no byte at offset ", offset_bytes, '.'));
      }
      out = out.subspan(got);
      offset_bytes += got;
    }
  }

  std::shared_ptr<void> Hold(const std::string& key) override {
    // A plain capture would be const, and so be copied where shared_ptr allows no failure.
    auto release = [key = key](OpenFiles* files) { files->Release(key); };
    open_files_.Hold(key);
    return std::shared_ptr<OpenFiles>(&open_files_, std::move(release));
  }

  std::vector<ObjectInfo> List(const std::string& folder, bool recursive,
                               const std::string& start_after) override {
    std::vector<ObjectInfo> objects;
    Collect(folder, recursive, start_after, &objects);
    std::sort(objects.begin(), objects.end(),
              [](const ObjectInfo& a, const ObjectInfo& b) { return a.key < b.key; });
    return objects;
  }

  std::optional<std::vector<FolderEntry>> Children(const std::string& folder) override {
    CheckNoLinks(folder);
    const auto close_folder = [](DIR* handle) { closedir(handle); };
    const std::unique_ptr<DIR, decltype(close_folder)> handle(opendir(folder.c_str()));
    if (!handle && Absent(errno)) return std::nullopt;
    if (!handle) Fail("open directory", folder);
    std::vector<FolderEntry> entries;
    for (;;) {
      errno = 0;
      const dirent* entry = readdir(handle.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      bool is_folder = entry->d_type == DT_DIR;
      if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) {
        const auto status = StatPath(JoinKey(folder, name));  // Fails in a loop of links.
        is_folder = status && S_ISDIR(status->st_mode);
      }
      entries.push_back({std::string(name), is_folder});
    }
    if (errno != 0) Fail("read directory", folder);
    std::sort(entries.begin(), entries.end(),
              [](const FolderEntry& a, const FolderEntry& b) { return a.name < b.name; });
    return entries;
  }

  std::optional<std::string> FolderVersion(const std::string& folder) override {
    timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const auto status = StatPath(folder);
    if (!status || Nanos(now) - Nanos(status->st_ctim) < kClockTickNanos) return std::nullopt;
    return VersionOf(*status);
  }

  std::unique_ptr<ObjectWriter> Create(const std::string& key) override {
    return std::make_unique<LocalWriter>(key);
  }

  bool PutIfAbsent(const std::string& key, std::string_view bytes) override {
    LocalWriter writer(key);
    writer.Append(bytes);
    const bool won = writer.Publish(/*sync_data=*/true);
    data_directory::NoteChange(key);
    // The loser syncs too: it may go on to rely on a name whose maker died before syncing it.
    SyncFolder(ParentOf(key));
    return won;
  }

  // A key that ends with a slash names a folder, which goes only if it is empty.
  void Delete(const std::string& key) override {
    CheckNoLinks(key);
    if (key.ends_with('/')) {
      if (rmdir(key.c_str()) != 0) return;  // An empty folder harms nobody.
    } else if (unlink(key.c_str()) != 0 && !Absent(errno)) {
      Fail("remove file", key);
    }
    data_directory::NoteChange(key);
  }

 private:
  void Collect(const std::string& folder, bool recursive, const std::string& start_after,
               std::vector<ObjectInfo>* objects) {
    for (const FolderEntry& entry : Children(folder).value_or(std::vector<FolderEntry>())) {
      const std::string key = JoinKey(folder, entry.name);
      if (entry.is_folder) {
        CheckCancel();
        if (recursive) Collect(key, recursive, start_after, objects);
      } else if (key > start_after) {
        const auto status = StatPath(key);
        if (status && S_ISREG(status->st_mode)) objects->push_back(Describe(key, *status));
      }
    }
  }

  OpenFiles open_files_;
};

}  // namespace

std::shared_ptr<ObjectStore> LocalStore() {
  // Never destroyed, as a worker may still be running when the process exits.
  static const auto& store = *new std::shared_ptr<ObjectStore>(std::make_shared<Local>());
  return store;
}

}  // namespace carbonlake
