#include "core/store/spill_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/base/error.h"
#include "core/base/threads.h"

namespace carbonlake {
namespace {

// The host counts on having most descriptors to itself, and a transaction may spill many tables.
constexpr int kMaxHeldDescriptors = 4;

// Keeps each system call short enough for a cancel to get through.
constexpr size_t kMaxWriteBytes = size_t{16} << 20;

std::atomic<int> held_descriptors{0};
std::atomic<uint64_t> next_number{0};
std::atomic<uint64_t> total_bytes{0};
int64_t (*total_limit_bytes)() = nullptr;

std::string& Prefix() {
  static std::string prefix;
  return prefix;
}

std::string NextPath() {
  const std::string prefix =
      Prefix().empty() ? (std::filesystem::temp_directory_path() / "spill").string() : Prefix();
  return Cat(prefix, getpid(), ".carbonlake", next_number++);
}

void Charge(uint64_t size_bytes) {
  const uint64_t total = total_bytes += size_bytes;
  const int64_t limit = total_limit_bytes != nullptr ? total_limit_bytes() : -1;
  if (limit < 0 || total <= static_cast<uint64_t>(limit)) return;
  total_bytes -= size_bytes;
  throw Error(ErrorCode::kConfigurationLimit,
              Cat("temporary file size exceeds temp_file_limit (", limit / 1024, "kB)"));
}

[[noreturn]] void FailSpill(std::string_view action, const std::string& path, int error) {
  throw Error(error == ENOSPC || error == EDQUOT ? ErrorCode::kDiskFull : ErrorCode::kIo,
              Cat("could not ", action, " temporary file \"", path,
                  "\": ", std::generic_category().message(error)));
}

int CreateFile(const std::string& path) {
  return open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

}  // namespace

void SetSpillSpace(std::string prefix, int64_t (*limit_bytes)()) {
  Prefix() = std::move(prefix);
  total_limit_bytes = limit_bytes;
}

// A descriptor for the length of one call.
class SpillFile::Handle {
 public:
  explicit Handle(const SpillFile& file)
      : owned_(file.fd_ < 0),
        fd_(owned_ ? open(file.path_.c_str(), O_RDWR | O_CLOEXEC) : file.fd_) {
    if (fd_ < 0) FailSpill("open", file.path_, errno);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (owned_) close(fd_);
  }

  int fd() const { return fd_; }

 private:
  const bool owned_;
  const int fd_;
};

SpillFile::SpillFile() {
  do {
    path_ = NextPath();
    fd_ = CreateFile(path_);
    if (fd_ < 0 && errno == ENOENT) {
      mkdir(path_.substr(0, path_.rfind('/')).c_str(), S_IRWXU);
      fd_ = CreateFile(path_);
    }
  } while (fd_ < 0 && errno == EEXIST);
  if (fd_ < 0) FailSpill("create", path_, errno);
  if (++held_descriptors > kMaxHeldDescriptors) {
    --held_descriptors;
    close(std::exchange(fd_, -1));
  }
}

SpillFile::~SpillFile() {
  if (fd_ >= 0) {
    close(fd_);
    --held_descriptors;
  }
  unlink(path_.c_str());
  total_bytes -= size_bytes_;
}

uint64_t SpillFile::Append(std::string_view bytes) {
  const Handle handle(*this);
  Charge(bytes.size());
  const uint64_t start_bytes = size_bytes_.fetch_add(bytes.size());
  for (uint64_t offset_bytes = start_bytes; !bytes.empty();) {
    CheckCancel();
    const ssize_t written =
        pwrite(handle.fd(), bytes.data(), std::min(bytes.size(), kMaxWriteBytes),
               static_cast<off_t>(offset_bytes));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) FailSpill("write", path_, written == 0 ? ENOSPC : errno);
    bytes.remove_prefix(written);
    offset_bytes += written;
  }
  return start_bytes;
}

void SpillFile::Truncate(uint64_t size_bytes) noexcept {
  if (size_bytes >= size_bytes_) return;
  if (truncate(path_.c_str(), static_cast<off_t>(size_bytes)) != 0) return;
  total_bytes -= size_bytes_.exchange(size_bytes) - size_bytes;
}

void SpillFile::ReadAt(uint64_t offset_bytes, std::span<char> out) const {
  const Handle handle(*this);
  while (!out.empty()) {
    const ssize_t got =
        pread(handle.fd(), out.data(), out.size(), static_cast<off_t>(offset_bytes));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) FailSpill("read", path_, got == 0 ? EIO : errno);
    out = out.subspan(got);
    offset_bytes += got;
  }
}

}  // namespace carbonlake
