#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/base/buffer.h"

namespace carbonlake {

// Holds strings at stable addresses until it is cleared. Not thread-safe.
class Arena {
 public:
  char* Allocate(size_t size_bytes) {
    if (blocks_.empty() || size_bytes > blocks_.back().capacity_bytes() - used_bytes_) {
      const size_t block_bytes = std::max(size_bytes, std::clamp(total_bytes_, kMin, kMax));
      Buffer block;
      block.Reserve<char>(block_bytes);
      blocks_.push_back(std::move(block));
      total_bytes_ += block_bytes;
      used_bytes_ = 0;
    }
    used_bytes_ += size_bytes;
    return blocks_.back().data<char>() + used_bytes_ - size_bytes;
  }

  std::string_view Copy(std::string_view text) {
    char* copy = Allocate(text.size());
    std::copy(text.begin(), text.end(), copy);
    return {copy, text.size()};
  }

  void Clear() {
    blocks_.clear();
    total_bytes_ = used_bytes_ = 0;
  }

  size_t size_bytes() const { return total_bytes_; }

 private:
  static constexpr size_t kMin = 1024;
  static constexpr size_t kMax = size_t{1} << 20;

  std::vector<Buffer> blocks_;
  size_t used_bytes_ = 0;  // Of the last block.
  size_t total_bytes_ = 0;
};

}  // namespace carbonlake
