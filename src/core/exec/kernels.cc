#include "core/exec/kernels.h"

#include <array>
#include <cstring>

#ifdef __OPTIMIZE__  // Otherwise Highway's dispatch is not inlined, and all files must agree.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/exec/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace carbonlake::exec::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// No wider than the padding that buffers have.
template <typename T>
using Tag = hn::CappedTag<T, 64 / sizeof(T)>;

// The positions of each byte's set bits. Highway's Compress would do, but with GCC version 1.0.3
// copies its tables to the stack on every call.
constexpr auto kSetBits = [] {
  std::array<std::array<uint32_t, 8>, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    for (uint32_t bit = 0, found = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][found++] = bit;
    }
  }
  return table;
}();

// Writes `first` plus the position of each set bit, and returns the end.
HWY_INLINE uint32_t* AppendSetBits(uint64_t bits, uint32_t first, uint32_t* positions) {
  const hn::CappedTag<uint32_t, 8> d;
  for (; bits != 0; bits >>= 8, first += 8) {
    const uint32_t* set = kSetBits[bits & 0xFF].data();
    for (size_t i = 0; i < 8; i += hn::Lanes(d)) {
      hn::StoreU(hn::Add(hn::LoadU(d, set + i), hn::Set(d, first)), d, positions + i);
    }
    positions += hwy::PopCount(bits & 0xFF);
  }
  return positions;
}

template <typename D>
HWY_INLINE uint64_t MaskBits(D d, hn::Mask<D> mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(d, mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

template <typename T>
HWY_INLINE uint32_t SelectInRangeOf(const T* values, uint32_t count, T low, T span,
                                    uint32_t* positions) {
  const Tag<T> d;
  uint32_t* next = positions;
  uint32_t row = 0;
  for (; row + 64 <= count; row += 64) {
    uint64_t outside = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < 64; i += hn::Lanes(d)) {
      const auto above = hn::Sub(hn::LoadU(d, values + row + i), hn::Set(d, low));
      outside |= MaskBits(d, hn::Gt(above, hn::Set(d, span))) << i;
    }
    next = AppendSetBits(~outside, row, next);
  }
  for (; row < count; ++row) {
    *next = row;
    next += values[row] - low <= span ? 1 : 0;
  }
  return static_cast<uint32_t>(next - positions);
}

uint32_t SelectInRange32(const uint32_t* values, uint32_t count, uint32_t low, uint32_t span,
                         uint32_t* positions) {
  return SelectInRangeOf(values, count, low, span, positions);
}

uint32_t SelectInRange64(const uint64_t* values, uint32_t count, uint64_t low, uint64_t span,
                         uint32_t* positions) {
  return SelectInRangeOf(values, count, low, span, positions);
}

Extent FindExtentImpl(const int64_t* values, uint32_t count) {
  const Tag<int64_t> d;
  auto least = hn::Set(d, values[0]);
  auto greatest = least;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    least = hn::Min(least, hn::LoadU(d, values + i));
    greatest = hn::Max(greatest, hn::LoadU(d, values + i));
  }
  Extent extent{hn::GetLane(hn::MinOfLanes(d, least)), hn::GetLane(hn::MaxOfLanes(d, greatest))};
  for (; i < count; ++i) extent = extent.With({values[i], values[i]});
  return extent;
}

// `operation` takes a tag and two vectors. The operands must fit `kBits` with their sign.
template <int kBits, typename Operation>
HWY_INLINE bool CombineSmall(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out,
                             Operation operation) {
  const Tag<int64_t> d;
  const auto bias = hn::Set(d, int64_t{1} << (kBits - 1));
  auto seen = hn::Zero(d);
  const auto step = [&](auto x, auto y, size_t at) HWY_ATTR {
    seen = hn::Or(seen, hn::Or(hn::Add(x, bias), hn::Add(y, bias)));
    hn::StoreU(operation(d, x, y), d, out + at);
  };
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    step(hn::LoadU(d, a + i), hn::LoadU(d, b + i), i);
  }
  const auto rest = hn::FirstN(d, count - i);
  step(hn::IfThenElseZero(rest, hn::LoadU(d, a + i)), hn::IfThenElseZero(rest, hn::LoadU(d, b + i)),
       i);
  return hn::AllTrue(d, hn::Eq(hn::ShiftRight<kBits>(seen), hn::Zero(d)));
}

bool AddSmallImpl(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out) {
  return CombineSmall<63>(a, b, count, out,
                          [](auto, auto x, auto y) HWY_ATTR { return hn::Add(x, y); });
}

bool SubtractSmallImpl(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out) {
  return CombineSmall<63>(a, b, count, out,
                          [](auto, auto x, auto y) HWY_ATTR { return hn::Sub(x, y); });
}

bool MultiplySmallImpl(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out) {
  return CombineSmall<32>(a, b, count, out, [](auto d, auto x, auto y) HWY_ATTR {
#if HWY_TARGET == HWY_SCALAR
    const hn::Rebind<int32_t, decltype(d)> halves;
    const auto half = [&](auto v) { return hn::Set(halves, static_cast<int32_t>(hn::GetLane(v))); };
    return hn::MulEven(half(x), half(y));
#else
    const hn::Repartition<int32_t, decltype(d)> halves;
    return hn::MulEven(hn::BitCast(halves, x), hn::BitCast(halves, y));
#endif
  });
}

const char* FindSubstringImpl(const char* begin, const char* end, const char* needle, size_t size) {
  if (static_cast<size_t>(end - begin) < size) return nullptr;
  const Tag<uint8_t> d;
  const char* last = end - size;
  // Three probes leave few false candidates, even in text with a small vocabulary.
  const auto probe = [&](const char* at, size_t offset) HWY_ATTR {
    return hn::Eq(hn::LoadU(d, reinterpret_cast<const uint8_t*>(at + offset)),
                  hn::Set(d, static_cast<uint8_t>(needle[offset])));
  };
  for (const char* at = begin; at <= last; at += hn::Lanes(d)) {
    __builtin_prefetch(at + 2048);  // The processor's own prefetching stops at each memory page.
    const auto candidates =
        hn::And(hn::And(probe(at, 0), probe(at, size - 1)), probe(at, size / 2));
    if (hn::AllFalse(d, candidates)) continue;
    for (uint64_t bits = MaskBits(d, candidates); bits != 0; bits &= bits - 1) {
      const char* candidate = at + __builtin_ctzll(bits);
      if (candidate <= last && std::memcmp(candidate, needle, size) == 0) return candidate;
    }
  }
  return nullptr;
}

}  // namespace carbonlake::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace carbonlake::exec {

HWY_EXPORT(SelectInRange32);
HWY_EXPORT(SelectInRange64);
HWY_EXPORT(FindExtentImpl);
HWY_EXPORT(AddSmallImpl);
HWY_EXPORT(SubtractSmallImpl);
HWY_EXPORT(MultiplySmallImpl);
HWY_EXPORT(FindSubstringImpl);

uint32_t SelectInRange(const uint32_t* values, uint32_t count, uint32_t low, uint32_t span,
                       uint32_t* positions) {
  return HWY_DYNAMIC_DISPATCH(SelectInRange32)(values, count, low, span, positions);
}

uint32_t SelectInRange(const int64_t* values, uint32_t count, uint64_t low, uint64_t span,
                       uint32_t* positions) {
  return HWY_DYNAMIC_DISPATCH(SelectInRange64)(reinterpret_cast<const uint64_t*>(values), count,
                                               low, span, positions);
}

Extent FindExtent(const int64_t* values, uint32_t count) {
  return HWY_DYNAMIC_DISPATCH(FindExtentImpl)(values, count);
}

bool AddSmall(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out) {
  return HWY_DYNAMIC_DISPATCH(AddSmallImpl)(a, b, count, out);
}

bool SubtractSmall(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out) {
  return HWY_DYNAMIC_DISPATCH(SubtractSmallImpl)(a, b, count, out);
}

bool MultiplySmall(const int64_t* a, const int64_t* b, uint32_t count, int64_t* out) {
  return HWY_DYNAMIC_DISPATCH(MultiplySmallImpl)(a, b, count, out);
}

const char* FindSubstring(const char* begin, const char* end, std::string_view needle) {
  return HWY_DYNAMIC_DISPATCH(FindSubstringImpl)(begin, end, needle.data(), needle.size());
}

}  // namespace carbonlake::exec
#endif
