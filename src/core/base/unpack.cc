#include "core/base/unpack.h"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

#include "core/base/buffer.h"

// Highway compiles the kernels below once for each instruction set. They are bound by memory before
// they could gain from vectors wider than AVX2's.
#ifdef __OPTIMIZE__  // Otherwise Highway's dispatch is not inlined, and all files must agree.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | (HWY_AVX2 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/base/unpack.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace carbonlake::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE uint64_t ExtractBits(const char* in, int bit_width, size_t index) {
  const size_t bit = index * bit_width;
  if (bit_width <= 56) {
    return (LoadUnaligned<uint64_t>(in + bit / 8) >> (bit % 8)) & ((uint64_t{1} << bit_width) - 1);
  }
  const auto bits = static_cast<uint64_t>(LoadUnaligned<__uint128_t>(in + bit / 8) >> (bit % 8));
  return bits & (~uint64_t{0} >> (64 - bit_width));
}

#if HWY_TARGET != HWY_SCALAR

// A value this wide lies within four bytes, wherever it starts.
constexpr int kMaxShuffleWidth = 25;

// How to cut eight values out of their bytes. Each half of them comes from its own 16-byte load.
struct UnpackPlan {
  uint8_t bytes[32];
  uint32_t shifts[8];
};

constexpr auto kPlans = [] {
  std::array<UnpackPlan, kMaxShuffleWidth + 1> plans{};
  for (int width = 0; width <= kMaxShuffleWidth; ++width) {
    for (int lane = 0; lane < 8; ++lane) {
      const int bit = lane * width - (lane < 4 ? 0 : width / 2 * 8);
      plans[width].shifts[lane] = bit % 8;
      for (int byte = 0; byte < 4; ++byte) plans[width].bytes[lane * 4 + byte] = bit / 8 + byte;
    }
  }
  return plans;
}();

template <typename T, typename D>
HWY_INLINE void StoreAs(hn::Vec<D> values, D d, T* out) {
  if constexpr (sizeof(T) == sizeof(uint32_t)) {
    hn::StoreU(values, d, out);
  } else {
    const hn::Rebind<T, D> narrow;
    hn::StoreU(hn::DemoteTo(narrow, hn::BitCast(hn::RebindToSigned<D>(), values)), narrow, out);
  }
}

template <typename T>
HWY_INLINE void UnpackByShuffle(const char* packed, int bit_width, size_t count, T* out) {
  const auto* in = reinterpret_cast<const uint8_t*>(packed);
  const UnpackPlan& plan = kPlans[bit_width];
  const hn::CappedTag<uint32_t, 8> d;
  const hn::Repartition<uint8_t, decltype(d)> d8;
  const hn::Full128<uint8_t> half;
  const auto mask = hn::Set(d, (1U << bit_width) - 1);
  const auto bytes = hn::LoadU(d8, plan.bytes);
  const auto shifts = hn::LoadU(d, plan.shifts);
  for (size_t i = 0; i < count; i += 8, in += bit_width) {
    const auto low = hn::LoadU(half, in);
    const auto high = hn::LoadU(half, in + bit_width / 2);
#if HWY_MAX_BYTES >= 32
    const auto words = hn::BitCast(d, hn::TableLookupBytes(hn::Combine(d8, high, low), bytes));
    StoreAs(hn::And(hn::Shr(words, shifts), mask), d, out + i);
#else
    const auto first = hn::BitCast(d, hn::TableLookupBytes(low, bytes));
    const auto second = hn::BitCast(d, hn::TableLookupBytes(high, hn::LoadU(d8, plan.bytes + 16)));
    StoreAs(hn::And(hn::Shr(first, shifts), mask), d, out + i);
    StoreAs(hn::And(hn::Shr(second, hn::LoadU(d, plan.shifts + 4)), mask), d, out + i + 4);
#endif
  }
}

#endif  // HWY_TARGET != HWY_SCALAR

template <typename T>
void Unpack(const char* in, int bit_width, size_t count, T* out) {
#if HWY_TARGET != HWY_SCALAR
  if (bit_width <= kMaxShuffleWidth) return UnpackByShuffle(in, bit_width, count, out);
#endif
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<T>(ExtractBits(in, bit_width, i));
}

template <typename T>
void SumDeltas(const char* in, int bit_width, size_t count, T min_delta, T* out) {
  T sum = out[-1];
  if (bit_width > 32) {
    for (size_t i = 0; i < count; ++i) out[i] = sum += min_delta + ExtractBits(in, bit_width, i);
    return;
  }
  constexpr size_t kStep = 256;
  uint32_t deltas[kStep];
  for (size_t done = 0; done < count; done += kStep) {
    const size_t size = std::min(kStep, count - done);
    Unpack(in + done / 8 * bit_width, bit_width, size, deltas);
#pragma GCC unroll 4
    for (size_t i = 0; i < size; ++i) out[done + i] = sum += min_delta + deltas[i];
  }
}

// The compiler vectorizes plain loops like this one, for each instruction set.
template <typename T>
IntegerRange Range(const void* in, size_t count) {
  // Two independent chains hide the latency of comparing 64-bit lanes.
  const auto* front = static_cast<const char*>(in);
  const char* back = front + count / 2 * sizeof(T);
  T front_min = LoadUnaligned<T>(front);
  T front_max = front_min;
  T back_min = front_min;
  T back_max = front_min;
  for (size_t i = 0; i < (count + 1) / 2; ++i) {
    const T a = LoadUnaligned<T>(front + i * sizeof(T));
    const T b = LoadUnaligned<T>(back + i * sizeof(T));
    front_min = a < front_min ? a : front_min;
    front_max = a > front_max ? a : front_max;
    back_min = b < back_min ? b : back_min;
    back_max = b > back_max ? b : back_max;
  }
  return {std::min(front_min, back_min), std::max(front_max, back_max)};
}

template <typename From, typename To>
HWY_INLINE void Subtract(const void* HWY_RESTRICT in, size_t count, To base,
                         void* HWY_RESTRICT out) {
  for (size_t i = 0; i < count; ++i) {
    const auto value = LoadUnaligned<From>(static_cast<const char*>(in) + i * sizeof(From));
    static_cast<To*>(out)[i] = static_cast<To>(value) - base;
  }
}

template <typename T>
void Narrow(const void* in, size_t count, T base, int width_bytes, void* out) {
  if (width_bytes == 1) return Subtract<T, uint8_t>(in, count, base, out);
  if (width_bytes == 2) return Subtract<T, uint16_t>(in, count, base, out);
  Subtract<T, uint32_t>(in, count, base, out);
}

template <typename D, typename From>
HWY_INLINE hn::Vec<D> LoadPromoted(D d, const From* in) {
  if constexpr (sizeof(From) == sizeof(hn::TFromD<D>)) {
    return hn::LoadU(d, in);
  } else if constexpr (sizeof(hn::TFromD<D>) == sizeof(uint64_t)) {
    return hn::PromoteTo(d, LoadPromoted(hn::Rebind<uint32_t, D>(), in));
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<From, D>(), in));
  }
}

template <typename From, typename To>
HWY_INLINE void Add(const void* in, size_t count, To base, To* out) {
  const hn::CappedTag<To, 32 / sizeof(To)> d;
  const auto bases = hn::Set(d, base);
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i += hn::MaxLanes(d)) {
    hn::StoreU(hn::Add(LoadPromoted(d, static_cast<const From*>(in) + i), bases), d, out + i);
  }
}

template <typename T>
void Widen(const void* in, int width_bytes, size_t count, T base, T* out) {
  if (width_bytes == 1) return Add<uint8_t>(in, count, base, out);
  if (width_bytes == 2) return Add<uint16_t>(in, count, base, out);
  Add<uint32_t>(in, count, base, out);
}

template <typename From, typename To>
HWY_INLINE void AddAt(const From* in, uint32_t first, const uint32_t* HWY_RESTRICT offsets,
                      size_t count, To base, To* HWY_RESTRICT out) {
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_MAX_BYTES >= 32
  // Four values that lie within 16 bytes take one load, and two such fours one shuffle.
  constexpr uint32_t kReach = 16 / sizeof(From);
  const hn::CappedTag<uint32_t, 8> d;
  const hn::Repartition<uint8_t, decltype(d)> d8;
  const hn::Full128<uint8_t> half;
  const hn::CappedTag<To, 32 / sizeof(To)> wide;
  const auto bases = hn::Set(wide, base);
  const auto load = [&](uint32_t offset) HWY_ATTR {
    return hn::LoadU(half, reinterpret_cast<const uint8_t*>(in + (first + offset)));
  };
  const bool few_gaps = count > 0 && offsets[count - 1] - offsets[0] < count + count / 32;
  for (; i + 8 <= count; i += 8) {
    for (; few_gaps && i + 24 <= count && offsets[i + 15] - offsets[i] == 15; i += 16) {
      Add<From>(in + (first + offsets[i]), 16, base, out + i);
    }
    const uint32_t* at = offsets + i;
    if (((at[3] - at[0]) | (at[7] - at[4])) >= kReach) {
      for (size_t j = 0; j < 8; ++j) out[i + j] = base + in[first + at[j]];
      continue;
    }
    auto bytes = hn::LoadU(d, at);
    bytes = hn::Sub(bytes, hn::Broadcast<0>(bytes));
    if constexpr (sizeof(From) == 2)
      bytes = hn::Or(hn::ShiftLeft<1>(bytes), hn::ShiftLeft<9>(bytes));
    bytes = hn::Or(bytes, hn::Set(d, sizeof(From) == 2 ? 0x80800100 : 0x80808000));
    const auto values = hn::BitCast(
        d,
        hn::TableLookupBytesOr0(hn::Combine(d8, load(at[4]), load(at[0])), hn::BitCast(d8, bytes)));
    if constexpr (sizeof(To) == sizeof(uint32_t)) {
      hn::StoreU(hn::Add(values, bases), wide, out + i);
    } else {
      const hn::Half<decltype(d)> four;
      hn::StoreU(hn::Add(hn::PromoteTo(wide, hn::LowerHalf(four, values)), bases), wide, out + i);
      hn::StoreU(hn::Add(hn::PromoteTo(wide, hn::UpperHalf(four, values)), bases), wide,
                 out + i + 4);
    }
  }
#endif
  for (; i < count; ++i) out[i] = base + in[first + offsets[i]];
}

template <typename T>
void GatherAt(const void* in, int width_bytes, uint32_t first, const uint32_t* offsets,
              size_t count, T base, T* out) {
  if (width_bytes == 1)
    return AddAt(static_cast<const uint8_t*>(in), first, offsets, count, base, out);
  AddAt(static_cast<const uint16_t*>(in), first, offsets, count, base, out);
}

// For each byte, the positions of its set bits.
alignas(32) constexpr auto kBitPositions = [] {
  std::array<std::array<uint32_t, 8>, 256> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    for (uint32_t bit = 0, count = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][count++] = bit;
    }
  }
  return table;
}();

uint32_t List(const uint64_t* words, size_t count, uint32_t* positions) {
  const hn::CappedTag<uint32_t, 8> d;
  const auto eight = hn::Set(d, 8);
  uint32_t* out = positions;
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t word = words[i];
    if ((word & (word - 1)) == 0) {
      if (word != 0) *out++ = i * 64 + std::countr_zero(word);
      continue;
    }
    auto base = hn::Set(d, i * 64);
#pragma GCC unroll 8
    for (int shift = 0; shift < 64; shift += 8) {
      const uint64_t byte = word >> shift & 255;
      for (size_t lane = 0; lane < 8; lane += hn::MaxLanes(d)) {
        hn::StoreU(hn::Add(hn::LoadU(d, &kBitPositions[byte][lane]), base), d, out + lane);
      }
      out += __builtin_popcountll(byte);
      base = hn::Add(base, eight);
    }
  }
  return static_cast<uint32_t>(out - positions);
}

void Mask(const uint8_t* HWY_RESTRICT valid, size_t count, int64_t* HWY_RESTRICT values) {
  for (size_t i = 0; i < count; ++i) values[i] &= -int64_t{valid[i]};
}

// Highway's dispatch tables take plain functions, so each instance gets a name.
constexpr auto& Unpack8 = Unpack<uint8_t>;
constexpr auto& Unpack16 = Unpack<uint16_t>;
constexpr auto& Unpack32 = Unpack<uint32_t>;
constexpr auto& SumDeltas32 = SumDeltas<uint32_t>;
constexpr auto& SumDeltas64 = SumDeltas<uint64_t>;
constexpr auto& RangeU8 = Range<uint8_t>;
constexpr auto& RangeU16 = Range<uint16_t>;
constexpr auto& RangeU32 = Range<uint32_t>;
constexpr auto& Range32 = Range<int32_t>;
constexpr auto& Range64 = Range<int64_t>;
constexpr auto& Narrow32 = Narrow<int32_t>;
constexpr auto& Narrow64 = Narrow<int64_t>;
constexpr auto& Widen32 = Widen<uint32_t>;
constexpr auto& Widen64 = Widen<uint64_t>;
constexpr auto& Gather32 = GatherAt<uint32_t>;
constexpr auto& Gather64 = GatherAt<uint64_t>;

}  // namespace
}  // namespace carbonlake::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace carbonlake {

HWY_EXPORT(Unpack8);
HWY_EXPORT(Unpack16);
HWY_EXPORT(Unpack32);
HWY_EXPORT(SumDeltas32);
HWY_EXPORT(SumDeltas64);
HWY_EXPORT(RangeU8);
HWY_EXPORT(RangeU16);
HWY_EXPORT(RangeU32);
HWY_EXPORT(Range32);
HWY_EXPORT(Range64);
HWY_EXPORT(Narrow32);
HWY_EXPORT(Narrow64);
HWY_EXPORT(Widen32);
HWY_EXPORT(Widen64);
HWY_EXPORT(Gather32);
HWY_EXPORT(Gather64);
HWY_EXPORT(List);
HWY_EXPORT(Mask);

template <typename T>
void UnpackBits(const char* in, int bit_width, size_t count, T* out) {
  if constexpr (sizeof(T) == 1) {
    HWY_DYNAMIC_DISPATCH(Unpack8)(in, bit_width, count, out);
  } else if constexpr (sizeof(T) == 2) {
    HWY_DYNAMIC_DISPATCH(Unpack16)(in, bit_width, count, out);
  } else {
    HWY_DYNAMIC_DISPATCH(Unpack32)(in, bit_width, count, out);
  }
}

template <typename T>
void UnpackDeltas(const char* in, int bit_width, size_t count, T min_delta, T* out) {
  if constexpr (sizeof(T) == 4) {
    HWY_DYNAMIC_DISPATCH(SumDeltas32)(in, bit_width, count, min_delta, out);
  } else {
    HWY_DYNAMIC_DISPATCH(SumDeltas64)(in, bit_width, count, min_delta, out);
  }
}

template <typename T>
IntegerRange FindRange(const void* in, size_t count) {
  if (sizeof(T) == 1) return HWY_DYNAMIC_DISPATCH(RangeU8)(in, count);
  if (sizeof(T) == 2) return HWY_DYNAMIC_DISPATCH(RangeU16)(in, count);
  if (sizeof(T) == 8) return HWY_DYNAMIC_DISPATCH(Range64)(in, count);
  if (std::is_signed_v<T>) return HWY_DYNAMIC_DISPATCH(Range32)(in, count);
  return HWY_DYNAMIC_DISPATCH(RangeU32)(in, count);
}

template <typename T>
void NarrowIntegers(const void* in, size_t count, T base, int width_bytes, void* out) {
  if constexpr (sizeof(T) == 4) {
    HWY_DYNAMIC_DISPATCH(Narrow32)(in, count, base, width_bytes, out);
  } else {
    HWY_DYNAMIC_DISPATCH(Narrow64)(in, count, base, width_bytes, out);
  }
}

template <typename T>
void WidenIntegers(const void* in, int width_bytes, size_t count, T base, T* out) {
  if constexpr (sizeof(T) == 4) {
    HWY_DYNAMIC_DISPATCH(Widen32)(in, width_bytes, count, base, out);
  } else {
    HWY_DYNAMIC_DISPATCH(Widen64)(in, width_bytes, count, base, reinterpret_cast<uint64_t*>(out));
  }
}

template <typename T>
void GatherIntegers(const void* in, int width_bytes, uint32_t first, const uint32_t* offsets,
                    size_t count, T base, T* out) {
  if constexpr (sizeof(T) == 4) {
    HWY_DYNAMIC_DISPATCH(Gather32)(in, width_bytes, first, offsets, count, base, out);
  } else {
    auto* words = reinterpret_cast<uint64_t*>(out);
    HWY_DYNAMIC_DISPATCH(Gather64)(in, width_bytes, first, offsets, count, base, words);
  }
}

uint32_t ListBits(const uint64_t* words, size_t count, uint32_t* positions) {
  return HWY_DYNAMIC_DISPATCH(List)(words, count, positions);
}

void ZeroInvalid(const uint8_t* valid, size_t count, int64_t* values) {
  HWY_DYNAMIC_DISPATCH(Mask)(valid, count, values);
}

template void UnpackBits(const char*, int, size_t, uint8_t*);
template void UnpackBits(const char*, int, size_t, uint16_t*);
template void UnpackBits(const char*, int, size_t, uint32_t*);
template void UnpackDeltas(const char*, int, size_t, uint32_t, uint32_t*);
template void UnpackDeltas(const char*, int, size_t, uint64_t, uint64_t*);
template IntegerRange FindRange<uint8_t>(const void*, size_t);
template IntegerRange FindRange<uint16_t>(const void*, size_t);
template IntegerRange FindRange<uint32_t>(const void*, size_t);
template IntegerRange FindRange<int32_t>(const void*, size_t);
template IntegerRange FindRange<int64_t>(const void*, size_t);
template void NarrowIntegers(const void*, size_t, int32_t, int, void*);
template void NarrowIntegers(const void*, size_t, int64_t, int, void*);
template void WidenIntegers(const void*, int, size_t, uint32_t, uint32_t*);
template void WidenIntegers(const void*, int, size_t, int64_t, int64_t*);
template void GatherIntegers(const void*, int, uint32_t, const uint32_t*, size_t, uint32_t,
                             uint32_t*);
template void GatherIntegers(const void*, int, uint32_t, const uint32_t*, size_t, int64_t,
                             int64_t*);

}  // namespace carbonlake
#endif  // HWY_ONCE
