#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "core/base/buffer.h"

namespace carbonlake::parquet {

// Collects bytes in the form of base/packed.h. Unlike a string's, its appends are inline.
class PackedWriter {
 public:
  size_t size() const { return size_; }
  std::string_view bytes() const { return {buffer_.data<char>(), size_}; }
  void Truncate(size_t size_bytes) { size_ = size_bytes; }

  template <typename T>
  void Append(T number) {
    std::memcpy(Extend(sizeof(T)), &number, sizeof(T));
  }
  void Append(std::string_view text) {
    Append(static_cast<uint32_t>(text.size()));
    AppendBare(text);
  }
  void AppendBare(std::string_view text) { text.copy(Extend(text.size()), text.size()); }

  void Overwrite(size_t position, uint32_t number) {
    std::memcpy(buffer_.data<char>() + position, &number, sizeof(number));
  }

 private:
  char* Extend(size_t size_bytes) {
    if (size_bytes > buffer_.capacity_bytes() - size_) Grow(size_bytes);
    size_ += size_bytes;
    return buffer_.data<char>() + size_ - size_bytes;
  }

  [[gnu::noinline]] void Grow(size_t more_bytes) {
    Buffer larger;
    bytes().copy(larger.Reserve<char>(size_ + std::max({more_bytes, size_, size_t{1024}})), size_);
    buffer_ = std::move(larger);
  }

  Buffer buffer_;
  size_t size_ = 0;
};

}  // namespace carbonlake::parquet
