#include "core/exec/selection.h"

#include <array>
#include <bit>

namespace carbonlake::exec {
namespace {

// For each byte, the positions of its set bits, and how many they are.
struct ByteTable {
  alignas(32) std::array<std::array<uint32_t, 8>, 256> positions;
  std::array<uint8_t, 256> counts;
};

constexpr ByteTable kBytes = [] {
  ByteTable table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    for (uint32_t bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table.positions[byte][table.counts[byte]++] = bit;
    }
  }
  return table;
}();

}  // namespace

uint32_t SelectBits(const uint64_t* words, uint32_t count, uint32_t* positions) {
  uint32_t* __restrict out = positions;
  for (uint32_t base = 0; base < count; base += 64) {
    uint64_t word = words[base / 64];
    if (count - base < 64) word &= (uint64_t{1} << (count - base)) - 1;
    if (word == 0) continue;
    if ((word & (word - 1)) == 0) {
      *out++ = base + std::countr_zero(word);
      continue;
    }
#pragma GCC unroll 8
    for (uint32_t bit = 0; bit < 64; bit += 8) {
      const auto byte = static_cast<uint8_t>(word >> bit);
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i) out[i] = kBytes.positions[byte][i] + base + bit;
      out += kBytes.counts[byte];
    }
  }
  return static_cast<uint32_t>(out - positions);
}

}  // namespace carbonlake::exec
