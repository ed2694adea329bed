#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

namespace carbonlake {

// Uninitialized memory that only grows. SIMD code may touch kPaddingBytes past what it asked for.
class Buffer {
 public:
  static constexpr size_t kPaddingBytes = 64;

  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_bytes_, other.capacity_bytes_);
    return *this;
  }

  // Room for `count` values. What the buffer held is lost if it has to grow.
  template <typename T>
  T* Reserve(size_t count) {
    const size_t size_bytes = count * sizeof(T);
    if (size_bytes > capacity_bytes_ || !data_) {
      data_.reset(new char[size_bytes + kPaddingBytes]);
      capacity_bytes_ = size_bytes;
    }
    return data<T>();
  }

  template <typename T>
  T* data() const {
    return reinterpret_cast<T*>(data_.get());
  }
  size_t capacity_bytes() const { return capacity_bytes_; }

 private:
  std::unique_ptr<char[]> data_;
  size_t capacity_bytes_ = 0;
};

// Reads a little-endian value from memory of any alignment.
template <typename T>
T LoadUnaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

}  // namespace carbonlake
