#include "core/base/large_array.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace carbonlake {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kMaxHeapBytes = size_t{1} << 20;

}  // namespace

GrowingBlock::~GrowingBlock() {
  if (capacity_bytes_ > kMaxHeapBytes) {
    munmap(data_, capacity_bytes_);
  } else {
    std::free(data_);
  }
}

void GrowingBlock::Grow(size_t size_bytes) {
  size_bytes = std::max(size_bytes, capacity_bytes_ + capacity_bytes_ / 2);
  if (size_bytes <= kMaxHeapBytes) {
    void* moved = std::realloc(data_, size_bytes);
    if (moved == nullptr) throw std::bad_alloc();
    data_ = moved;
    capacity_bytes_ = size_bytes;
    return;
  }
  size_bytes = (size_bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  const bool mapped = capacity_bytes_ > kMaxHeapBytes;
  void* moved = mapped ? mremap(data_, capacity_bytes_, size_bytes, MREMAP_MAYMOVE)
                       : mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (moved == MAP_FAILED) throw std::bad_alloc();
  madvise(moved, size_bytes, MADV_HUGEPAGE);
  if (!mapped && data_ != nullptr) {
    std::memcpy(moved, data_, capacity_bytes_);
    std::free(data_);
  }
  data_ = moved;
  capacity_bytes_ = size_bytes;
}

}  // namespace carbonlake
