// The scan's SIMD kernels, dispatched at run time. Each Select function writes ascending positions
// and returns their number; it may scribble on the Buffer::kPaddingBytes after them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace carbonlake::exec {

// Selects the values from `low` to `low + span`, in wrapping arithmetic. So the values outside a
// range are a range too.
uint32_t SelectInRange(const uint32_t* values, uint32_t count, uint32_t low, uint32_t span,
                       uint32_t* positions);
uint32_t SelectInRange(const int64_t* values, uint32_t count, uint64_t low, uint64_t span,
                       uint32_t* positions);

// The integers from `min` to `max`.
struct Extent {
  int64_t min = 0;
  int64_t max = 0;

  uint64_t span() const { return static_cast<uint64_t>(max) - static_cast<uint64_t>(min); }
  bool Contains(Extent other) const { return min <= other.min && other.max <= max; }
  Extent With(Extent other) const { return {std::min(min, other.min), std::max(max, other.max)}; }
};

// The least and greatest of at least one value.
Extent FindExtent(const int64_t* values, uint32_t count);

// Each of these is false, and leaves `out` meaningless, unless all the operands are so small that
// no result can overflow: under 2^62 for sums, and under 2^31 for products.
bool AddSmall(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out);
bool SubtractSmall(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out);
bool MultiplySmall(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out);

// The first place in [begin, end) that holds `needle`, which is not empty, or null. Reads up to
// Buffer::kPaddingBytes past the end.
const char* FindSubstring(const char* begin, const char* end, std::string_view needle);

}  // namespace carbonlake::exec
