#include "core/exec/kernels.h"

#include <cstring>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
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

uint32_t SelectInRange32(const uint32_t* values, uint32_t count, uint32_t low, uint32_t span,
                         uint32_t* positions) {
  const Tag<uint32_t> d;
  const auto lanes = static_cast<uint32_t>(hn::Lanes(d));
  uint32_t found = 0;
  uint32_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto above = hn::Sub(hn::LoadU(d, values + i), hn::Set(d, low));
    const auto inside = hn::Not(hn::Gt(above, hn::Set(d, span)));
    found +=
        hn::CompressStore(hn::Add(hn::Iota(d, 0), hn::Set(d, i)), inside, d, positions + found);
  }
  for (; i < count; ++i) {
    positions[found] = i;
    found += values[i] - low <= span ? 1 : 0;
  }
  return found;
}

uint32_t SelectInRange64(const uint64_t* values, uint32_t count, uint64_t low, uint64_t span,
                         uint32_t* positions) {
  const Tag<uint64_t> d;
  const hn::Rebind<uint32_t, Tag<uint64_t>> narrow;
  const auto lanes = static_cast<uint32_t>(hn::Lanes(d));
  uint32_t found = 0;
  uint32_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto above = hn::Sub(hn::LoadU(d, values + i), hn::Set(d, low));
    const auto inside = hn::Not(hn::Gt(above, hn::Set(d, span)));
    const auto kept = hn::Compress(hn::Add(hn::Iota(d, 0), hn::Set(d, i)), inside);
    hn::StoreU(hn::TruncateTo(narrow, kept), narrow, positions + found);
    found += hn::CountTrue(d, inside);
  }
  for (; i < count; ++i) {
    positions[found] = i;
    found += values[i] - low <= span ? 1 : 0;
  }
  return found;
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
    const auto candidates =
        hn::And(hn::And(probe(at, 0), probe(at, size - 1)), probe(at, size / 2));
    if (hn::AllFalse(d, candidates)) continue;
    uint64_t bits = 0;
    hn::StoreMaskBits(d, candidates, reinterpret_cast<uint8_t*>(&bits));
    for (; bits != 0; bits &= bits - 1) {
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

const char* FindSubstring(const char* begin, const char* end, std::string_view needle) {
  return HWY_DYNAMIC_DISPATCH(FindSubstringImpl)(begin, end, needle.data(), needle.size());
}

}  // namespace carbonlake::exec
#endif
