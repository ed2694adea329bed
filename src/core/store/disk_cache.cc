#include "core/store/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

namespace carbonlake::disk_cache {
namespace {

// A segment is a sparse file with a slot for each of some blocks of one object, and is the unit of
// eviction. A slot is a checksum and a block.
constexpr uint64_t kSegmentBlocks = 64;
constexpr uint64_t kSlotBytes = kBlockBytes + sizeof(uint64_t);

// What a slot may take on disk beyond its bytes, as it starts and ends within pages.
constexpr uint64_t kSlackBytes = 8192;

// Holds an upper bound on the bytes in use. Its lock serializes additions.
constexpr const char* kUsageName = "/usage";

struct Settings {
  std::string folder;
  uint64_t limit_bytes = 0;
};

std::mutex settings_mutex;
Settings& configured = *new Settings;

Settings CurrentSettings() {
  const std::lock_guard lock(settings_mutex);
  return configured;
}

class CacheFile {
 public:
  CacheFile(const std::string& path, int flags)
      : fd_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {}
  CacheFile(const CacheFile&) = delete;
  CacheFile& operator=(const CacheFile&) = delete;
  ~CacheFile() {
    if (fd_ >= 0) close(fd_);
  }

  // Negative if it could not be opened, and then every call on it fails.
  int fd() const { return fd_; }

 private:
  const int fd_;
};

class Slots {
 public:
  explicit Slots(std::string_view object) : hash_(XXH3_128bits(object.data(), object.size())) {}

  std::string Path(const Settings& settings, uint64_t block) const {
    std::array<char, 64> name{};
    std::snprintf(name.data(), name.size(), "/%016" PRIx64 "%016" PRIx64 ".%" PRIu64,
                  uint64_t{hash_.high64}, uint64_t{hash_.low64}, block / kSegmentBlocks);
    return settings.folder + name.data();
  }

  static off_t Offset(uint64_t block) {
    return static_cast<off_t>(block % kSegmentBlocks * kSlotBytes);
  }

  uint64_t Checksum(uint64_t block, std::string_view bytes) const {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash_.low64 + block);
  }

 private:
  const XXH128_hash_t hash_;
};

// Removes the oldest segments until the rest take at most `target_bytes`, and returns what they do.
uint64_t Evict(const std::string& folder, uint64_t target_bytes) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(folder.c_str()), closedir);
  std::vector<std::tuple<int64_t, int64_t, uint64_t, std::string>> segments;
  uint64_t used_bytes = 0;
  while (const dirent* entry = directory ? readdir(directory.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    struct stat status {};
    if (name.find('.') != 32 || fstatat(dirfd(directory.get()), entry->d_name, &status, 0) != 0)
      continue;
    const uint64_t size_bytes = status.st_blocks * 512;
    segments.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, size_bytes, name);
    used_bytes += size_bytes;
  }
  std::sort(segments.begin(), segments.end());
  for (const auto& [seconds, nanos, size_bytes, name] : segments) {
    if (used_bytes <= target_bytes) break;
    if (unlinkat(dirfd(directory.get()), name.c_str(), 0) == 0) used_bytes -= size_bytes;
  }
  return used_bytes;
}

// Charges the bytes before they are written, so a crash can only overstate the total.
bool MakeRoom(const Settings& settings, int usage_fd, uint64_t size_bytes) {
  // The first look of a process counts afresh, since a power failure may have lost a charge.
  static std::once_flag counted;
  uint64_t used_bytes = 0;
  bool known = pread(usage_fd, &used_bytes, sizeof(used_bytes), 0) == sizeof(used_bytes);
  std::call_once(counted, [&] { known = false; });
  if (!known || used_bytes + size_bytes > settings.limit_bytes) {
    const uint64_t room_bytes = settings.limit_bytes - size_bytes;
    used_bytes = Evict(settings.folder, known ? room_bytes / 10 * 9 : room_bytes);
  }
  used_bytes += size_bytes;
  return used_bytes <= settings.limit_bytes &&
         pwrite(usage_fd, &used_bytes, sizeof(used_bytes), 0) == sizeof(used_bytes);
}

}  // namespace

void Configure(std::string folder, uint64_t limit_bytes) {
  const std::lock_guard lock(settings_mutex);
  configured = {std::move(folder), limit_bytes};
}

bool Read(std::string_view object, uint64_t block, std::span<char> out) {
  const Settings settings = CurrentSettings();
  if (settings.limit_bytes == 0) return false;
  const Slots slots(object);
  const CacheFile file(slots.Path(settings, block), O_RDONLY);
  uint64_t checksum = 0;
  const std::array<iovec, 2> parts = {{{&checksum, sizeof(checksum)}, {out.data(), out.size()}}};
  const ssize_t read_bytes = preadv(file.fd(), parts.data(), parts.size(), Slots::Offset(block));
  if (read_bytes != static_cast<ssize_t>(sizeof(checksum) + out.size()) ||
      checksum != slots.Checksum(block, {out.data(), out.size()})) {
    return false;
  }
  futimens(file.fd(), nullptr);
  return true;
}

void Write(std::string_view object, uint64_t first_block, std::string_view bytes) {
  const Settings settings = CurrentSettings();
  const uint64_t charge_bytes = bytes.size() + (bytes.size() / kBlockBytes + 1) * sizeof(uint64_t) +
                                (bytes.size() / kBlockBytes / kSegmentBlocks + 2) * kSlackBytes;
  if (charge_bytes > settings.limit_bytes) return;
  mkdir(settings.folder.c_str(), 0700);
  // Held while writing, as a count taken meanwhile would miss these blocks.
  const CacheFile usage(settings.folder + kUsageName, O_RDWR | O_CREAT);
  if (flock(usage.fd(), LOCK_EX) != 0 || !MakeRoom(settings, usage.fd(), charge_bytes)) return;

  const Slots slots(object);
  std::unique_ptr<CacheFile> file;
  for (uint64_t block = first_block; !bytes.empty(); ++block) {
    if (file == nullptr || block % kSegmentBlocks == 0) {
      file = std::make_unique<CacheFile>(slots.Path(settings, block), O_WRONLY | O_CREAT);
    }
    const std::string_view data = bytes.substr(0, kBlockBytes);
    uint64_t checksum = slots.Checksum(block, data);
    const std::array<iovec, 2> parts = {
        {{&checksum, sizeof(checksum)}, {const_cast<char*>(data.data()), data.size()}}};
    if (pwritev(file->fd(), parts.data(), parts.size(), Slots::Offset(block)) < 0) return;
    bytes.remove_prefix(data.size());
  }
}

}  // namespace carbonlake::disk_cache
