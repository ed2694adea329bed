#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace carbonlake {

// A local file that is removed with this object. One thread at a time appends; any thread may read
// what is already there.
class TempFile {
 public:
  // `prefix` is a path that starts the file's name. Creates its folder if that is missing.
  explicit TempFile(const std::string& prefix);
  TempFile(const TempFile&) = delete;
  TempFile& operator=(const TempFile&) = delete;
  ~TempFile();

  void Append(std::string_view bytes);

  // Gives back the space from `size_bytes` on, which nobody may read again.
  void Truncate(uint64_t size_bytes) noexcept;

  // Fills all of `out` or fails.
  void ReadAt(uint64_t offset_bytes, std::span<char> out) const;

  uint64_t size_bytes() const { return size_bytes_; }

 private:
  class Handle;

  std::string path_;
  int fd_ = -1;  // Negative if the file is opened for each call.
  uint64_t size_bytes_ = 0;
};

}  // namespace carbonlake
