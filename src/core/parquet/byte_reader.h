// Bounds-checked reading of untrusted bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/buffer.h"
#include "core/base/error.h"

namespace carbonlake::parquet {

// Throws kCorrupt. The file's reader adds the path.
[[noreturn]] void ThrowCorrupt(std::string_view cause);

// The input ended early. A caller that guessed its length may try again with more.
class Truncated : public Error {
 public:
  Truncated() : Error(ErrorCode::kCorrupt, "data ends unexpectedly") {}
};

[[noreturn]] void ThrowTruncated();

// Consumes borrowed bytes from the front.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view Take(uint64_t size_bytes) {
    if (size_bytes > rest_.size()) ThrowTruncated();
    const std::string_view taken(rest_.data(), size_bytes);
    rest_.remove_prefix(size_bytes);
    return taken;
  }

  template <typename T>
  T Read() {
    return LoadUnaligned<T>(Take(sizeof(T)).data());
  }

  uint64_t ReadVarint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = Read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    ThrowCorrupt("a variable-length integer is too long");
  }

  int64_t ReadZigZag() {
    const uint64_t value = ReadVarint();
    return static_cast<int64_t>((value >> 1) ^ -(value & 1));
  }

 private:
  std::string_view rest_;
};

}  // namespace carbonlake::parquet
