#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace carbonlake {

// Memory that keeps its contents when it grows. Large blocks are mapped, so they grow without being
// copied, use huge pages where the system has them, and go back to it when they are freed.
class GrowingBlock {
 public:
  GrowingBlock() = default;
  GrowingBlock(GrowingBlock&& other) noexcept { *this = std::move(other); }
  GrowingBlock& operator=(GrowingBlock&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_bytes_, other.capacity_bytes_);
    return *this;
  }
  ~GrowingBlock();

  // `size_bytes` exceeds the capacity. Throws std::bad_alloc.
  void Grow(size_t size_bytes);

  void* data() const { return data_; }
  size_t capacity_bytes() const { return capacity_bytes_; }

 private:
  void* data_ = nullptr;
  size_t capacity_bytes_ = 0;
};

// Like a vector, for plain values that may number millions and are reached at random.
template <typename T>
class LargeArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  LargeArray() = default;
  LargeArray(size_t count, const T& value) { Extend(count, value); }
  LargeArray(LargeArray&& other) noexcept { *this = std::move(other); }
  LargeArray& operator=(LargeArray&& other) noexcept {
    block_ = std::move(other.block_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~LargeArray() = default;

  // Appends copies of `value` until there are at least `count` values.
  void Extend(size_t count, const T& value = T{}) {
    if (count <= size_) return;
    Reserve(count);
    std::fill(data() + size_, data() + count, value);
    size_ = count;
  }

  void Append(const T& value) {
    Reserve(size_ + 1);
    data()[size_++] = value;
  }

  void Truncate(size_t count) { size_ = std::min(size_, count); }

  T* data() const { return static_cast<T*>(block_.data()); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](size_t i) const { return data()[i]; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t memory_bytes() const { return block_.capacity_bytes(); }

 private:
  void Reserve(size_t count) {
    if (count * sizeof(T) > block_.capacity_bytes()) [[unlikely]] {
      block_.Grow(count * sizeof(T));
    }
  }

  GrowingBlock block_;
  size_t size_ = 0;
};

}  // namespace carbonlake
