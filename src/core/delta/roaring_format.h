// The portable format of 32-bit Roaring bitmaps, in which deletion vectors are stored. CRoaring is
// not used: it crashes when an allocation fails, and does not check what it reads.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace carbonlake::delta {

// Builds one bitmap from its containers, each of which has the values that share their high half.
class RoaringWriter {
 public:
  // A bit for each low half.
  using Bits = std::array<uint64_t, (1 << 16) / 64>;

  // Keys ascend, and at least one bit is set.
  void Add(uint16_t key, const Bits& bits);
  void AppendTo(std::string* out) const;

 private:
  struct Container {
    uint16_t key;
    uint32_t count;
    bool as_runs;
    size_t offset_bytes;  // In `contents_`.
  };

  std::vector<Container> containers_;
  std::string contents_;
};

// Consumes one bitmap from the front of `bytes`, and calls `visit` for each range [begin, end) of
// its values. They come as stored, so the caller checks their order. Throws kCorrupt.
void TakeRoaring(std::string_view& bytes, const std::function<void(uint64_t, uint64_t)>& visit);

}  // namespace carbonlake::delta
