// Local scratch space for work that outgrows the memory limit.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace carbonlake {

// `prefix` is an absolute path that starts each file's name; the process ID follows it. The host
// removes what a crash leaves there. `limit_bytes` is called from any thread, and gives the most
// that all of the process's files may hold, or a negative number for no limit. Without this call,
// files go to the system's temporary folder, with no limit. Call it before any file is made.
void SetSpillSpace(std::string prefix, int64_t (*limit_bytes)());

// A file that is removed with this object. Any threads may append and read at once.
class SpillFile {
 public:
  SpillFile();
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  // Returns the offset of `bytes`, which stay in one piece. Fails if the process's files would
  // exceed their limit, and then takes no space.
  uint64_t Append(std::string_view bytes);

  // Gives back the space from `size_bytes` on, which nobody may read again. Nobody may append
  // meanwhile.
  void Truncate(uint64_t size_bytes) noexcept;

  // Fills all of `out` or fails.
  void ReadAt(uint64_t offset_bytes, std::span<char> out) const;

  uint64_t size_bytes() const { return size_bytes_; }

 private:
  class Handle;

  std::string path_;
  int fd_ = -1;  // Negative if the file is opened for each call.
  std::atomic<uint64_t> size_bytes_ = 0;
};

}  // namespace carbonlake
