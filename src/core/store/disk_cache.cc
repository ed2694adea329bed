#include "core/store/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <memory>
#include <mutex>
#include <system_error>
#include <tuple>
#include <vector>

#include "core/base/error.h"

namespace carbonlake::disk_cache {
namespace {

// A segment is a sparse file: this header, and then a place for each block.
struct SegmentHeader {
  struct Slot {
    uint64_t checksum;
    uint64_t tag;  // 0 until the block is written.
  };

  std::array<Slot, kSegmentBlocks> slots;
  std::array<char, 2048> url;  // Ends with a zero byte. Longer than any that a store allows.
};

using Slot = SegmentHeader::Slot;

// A segment's name is 32 digits for its object, a dot, and its number.
constexpr size_t kNameDigits = 32;

// What a write may take beyond its blocks and a header, for the file system's own records.
constexpr uint64_t kSlackBytes = 4096;

// A segment's time of last use is not written more often, as that goes through a journal.
constexpr time_t kTouchSeconds = 2;

// In a file whose lock serializes all changes to the folder.
struct Usage {
  uint64_t used_bytes;  // At least what the segments take.
  uint64_t epoch;       // A power failure may have lost some of an earlier one's charges.
};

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

// If it could not be opened, every call on it fails.
class CacheFile {
 public:
  CacheFile(const std::string& path, int flags)
      : fd_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {}
  CacheFile(const CacheFile&) = delete;
  CacheFile& operator=(const CacheFile&) = delete;
  ~CacheFile() {
    if (fd_ >= 0) close(fd_);
  }

  bool Get(size_t offset_bytes, void* out, size_t size_bytes) const {
    return fd_ >= 0 && pread(fd_, out, size_bytes, static_cast<off_t>(offset_bytes)) ==
                           static_cast<ssize_t>(size_bytes);
  }

  bool Put(size_t offset_bytes, const void* bytes, size_t size_bytes) const {
    return pwrite(fd_, bytes, size_bytes, static_cast<off_t>(offset_bytes)) ==
           static_cast<ssize_t>(size_bytes);
  }

  // Until the file is closed.
  bool Lock() const {
    while (flock(fd_, LOCK_EX) != 0) {
      if (errno != EINTR) return false;
    }
    return true;
  }

  void Touch() const {
    struct stat status {};
    if (fstat(fd_, &status) == 0 && std::time(nullptr) - status.st_mtime >= kTouchSeconds) {
      futimens(fd_, nullptr);
    }
  }

 private:
  const int fd_;
};

std::string SegmentPath(const Settings& settings, ObjectName name, uint64_t segment) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "/%016" PRIx64 "%016" PRIx64 ".%" PRIu64, name.high,
                name.low, segment);
  return settings.folder + text.data();
}

size_t SlotOffset(uint64_t block) { return block % kSegmentBlocks * sizeof(Slot); }

size_t BlockOffset(uint64_t block) {
  return sizeof(SegmentHeader) + block % kSegmentBlocks * kBlockBytes;
}

size_t CountBlocks(size_t size_bytes) { return (size_bytes + kBlockBytes - 1) / kBlockBytes; }

uint64_t BlockChecksum(ObjectName name, uint64_t block, uint64_t tag, std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), (name.low + block) ^ tag);
}

std::vector<std::string> SegmentPaths(const std::string& folder) {
  const auto close_folder = [](DIR* handle) { closedir(handle); };
  const std::unique_ptr<DIR, decltype(close_folder)> handle(opendir(folder.c_str()));
  std::vector<std::string> paths;
  while (const dirent* entry = handle ? readdir(handle.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.find('.') == kNameDigits) paths.push_back(Cat(folder, '/', name));
  }
  return paths;
}

// Removes the oldest segments until the rest take at most `target_bytes`, and returns what they do.
uint64_t Evict(const std::string& folder, uint64_t target_bytes) {
  std::vector<std::tuple<int64_t, int64_t, uint64_t, std::string>> segments;
  uint64_t used_bytes = 0;
  for (std::string& path : SegmentPaths(folder)) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) continue;
    const uint64_t size_bytes = status.st_blocks * 512;
    segments.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, size_bytes,
                          std::move(path));
    used_bytes += size_bytes;
  }
  std::sort(segments.begin(), segments.end());
  for (const auto& [seconds, nanos, size_bytes, path] : segments) {
    if (used_bytes <= target_bytes) break;
    if (unlink(path.c_str()) == 0) used_bytes -= size_bytes;
  }
  return used_bytes;
}

// Alike for all backends of a server, until it or the machine starts again.
uint64_t Epoch() {
  static const uint64_t epoch = [] {
    std::array<char, 36> boot{};
    CacheFile("/proc/sys/kernel/random/boot_id", O_RDONLY).Get(0, boot.data(), boot.size());
    return XXH3_64bits_withSeed(boot.data(), boot.size(), getppid());
  }();
  return epoch;
}

// Charges the bytes before they are written, so a crash can only overstate the total.
bool MakeRoom(const Settings& settings, const CacheFile& usage_file, uint64_t size_bytes) {
  const uint64_t room_bytes = settings.limit_bytes - size_bytes;
  Usage usage{};
  if (!usage_file.Get(0, &usage, sizeof(usage)) || usage.epoch != Epoch() ||
      usage.used_bytes > room_bytes) {
    usage = {Evict(settings.folder, room_bytes / 10 * 9), Epoch()};
  }
  usage.used_bytes += size_bytes;
  return usage.used_bytes <= settings.limit_bytes && usage_file.Put(0, &usage, sizeof(usage));
}

// The blocks are in one segment.
bool WriteSegment(const Settings& settings, ObjectName name, std::string_view url,
                  uint64_t first_block, std::string_view bytes, uint64_t tag) {
  std::vector<Slot> slots(CountBlocks(bytes.size()));
  const uint64_t charge_bytes = slots.size() * kBlockBytes + sizeof(SegmentHeader) + kSlackBytes;
  if (charge_bytes > settings.limit_bytes) return false;
  for (size_t i = 0; i < slots.size(); ++i) {
    const std::string_view block = bytes.substr(i * kBlockBytes, kBlockBytes);
    slots[i] = {BlockChecksum(name, first_block + i, tag, block), tag};
  }

  mkdir(settings.folder.c_str(), 0700);
  // Held while writing, as a count taken meanwhile would miss these blocks.
  const CacheFile usage_file(settings.folder + kUsageName, O_RDWR | O_CREAT);
  if (!usage_file.Lock() || !MakeRoom(settings, usage_file, charge_bytes)) return false;
  const CacheFile file(SegmentPath(settings, name, first_block / kSegmentBlocks),
                       O_WRONLY | O_CREAT);
  return file.Put(offsetof(SegmentHeader, url), url.data(),
                  std::min(url.size(), sizeof(SegmentHeader::url) - 1)) &&
         file.Put(BlockOffset(first_block), bytes.data(), bytes.size()) &&
         file.Put(SlotOffset(first_block), slots.data(), slots.size() * sizeof(Slot));
}

// A segment whose header a crash has lost may be anyone's.
bool MayBelongTo(const std::string& path, std::string_view url) {
  SegmentHeader header{};
  CacheFile(path, O_RDONLY).Get(0, &header, sizeof(header) - 1);
  const std::string_view own = header.url.data();
  return own.empty() || own == url || (own.starts_with(url) && own[url.size()] == '/');
}

}  // namespace

ObjectName ObjectName::Of(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return {hash.high64, hash.low64};
}

void Configure(std::string folder, uint64_t limit_bytes) {
  const std::lock_guard lock(settings_mutex);
  configured = {std::move(folder), limit_bytes};
}

std::bitset<kSegmentBlocks> Written(ObjectName name, uint64_t segment) {
  const Settings settings = CurrentSettings();
  std::bitset<kSegmentBlocks> written;
  std::array<Slot, kSegmentBlocks> slots{};
  if (settings.limit_bytes > 0 && CacheFile(SegmentPath(settings, name, segment), O_RDONLY)
                                      .Get(0, slots.data(), sizeof(slots))) {
    for (size_t i = 0; i < slots.size(); ++i) written[i] = slots[i].tag != 0;
  }
  return written;
}

size_t Read(ObjectName name, uint64_t first_block, std::span<char> out, uint64_t* tag) {
  const Settings settings = CurrentSettings();
  if (settings.limit_bytes == 0) return 0;
  const CacheFile file(SegmentPath(settings, name, first_block / kSegmentBlocks), O_RDONLY);
  std::vector<Slot> slots(CountBlocks(out.size()));
  if (!file.Get(SlotOffset(first_block), slots.data(), slots.size() * sizeof(Slot))) return 0;
  const uint64_t wanted = *tag != 0 ? *tag : slots[0].tag;
  const auto end = std::ranges::find_if(
      slots, [&](const Slot& slot) { return slot.tag == 0 || slot.tag != wanted; });
  const std::string_view bytes(out.data(),
                               std::min<size_t>(out.size(), (end - slots.begin()) * kBlockBytes));
  if (bytes.empty() || !file.Get(BlockOffset(first_block), out.data(), bytes.size())) return 0;

  size_t sound_bytes = 0;
  for (size_t i = 0; sound_bytes < bytes.size(); ++i) {
    const std::string_view block = bytes.substr(sound_bytes, kBlockBytes);
    if (slots[i].checksum != BlockChecksum(name, first_block + i, wanted, block)) break;
    sound_bytes += block.size();
    *tag = wanted;
  }
  file.Touch();
  return sound_bytes;
}

bool Write(ObjectName name, std::string_view url, uint64_t first_block, std::string_view bytes,
           uint64_t tag) {
  const Settings settings = CurrentSettings();
  for (uint64_t block = first_block; !bytes.empty();) {
    const uint64_t num_blocks = kSegmentBlocks - block % kSegmentBlocks;
    const std::string_view part = bytes.substr(0, num_blocks * kBlockBytes);
    if (!WriteSegment(settings, name, url, block, part, tag)) return false;
    bytes.remove_prefix(part.size());
    block += num_blocks;
  }
  return true;
}

void Forget(std::string_view url) {
  const Settings settings = CurrentSettings();
  if (settings.folder.empty()) return;
  // Waits for a write that has begun. The usage is left to overstate, until the next count.
  const CacheFile usage_file(settings.folder + kUsageName, O_RDWR);
  usage_file.Lock();
  for (const std::string& path : SegmentPaths(settings.folder)) {
    if (!MayBelongTo(path, url) || unlink(path.c_str()) == 0 || errno == ENOENT) continue;
    const std::string cause = std::generic_category().message(errno);
    throw Error(ErrorCode::kIo, Cat("could not remove cache file \"", path, "\": ", cause));
  }
}

}  // namespace carbonlake::disk_cache
