#include "core/delta/roaring_format.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/error.h"
#include "core/base/packed.h"
#include "core/base/threads.h"

namespace carbonlake::delta {
namespace {

constexpr uint32_t kCookieWithoutRuns = 12346;
constexpr uint32_t kCookieWithRuns = 12347;  // Its high half is the number of containers less one.
constexpr uint32_t kContainerValues = 1 << 16;
constexpr uint32_t kMaxArrayValues = 4096;
// With runs, a bitmap of fewer containers lists no offsets.
constexpr size_t kMinContainersForOffsets = 4;

using RoaringBits = RoaringWriter::Bits;

// The first position from `from` on whose bit is `set`, or kContainerValues.
uint32_t NextBit(const RoaringBits& bits, uint32_t from, bool set) {
  for (; from < kContainerValues; from = (from | 63) + 1) {
    const uint64_t rest = (set ? bits[from / 64] : ~bits[from / 64]) >> (from % 64);
    if (rest != 0) return from + std::countr_zero(rest);
  }
  return kContainerValues;
}

template <typename Visit>
void ForEachRun(const RoaringBits& bits, const Visit& visit) {
  for (uint32_t begin = NextBit(bits, 0, true); begin < kContainerValues;) {
    const uint32_t end = NextBit(bits, begin, false);
    visit(begin, end);
    begin = NextBit(bits, end, true);
  }
}

[[noreturn]] void InvalidBitmap() { throw Error(ErrorCode::kCorrupt, "invalid bitmap"); }

std::string_view TakeBitmapBytes(std::string_view& bytes, size_t size_bytes) {
  if (size_bytes > bytes.size()) InvalidBitmap();
  return std::exchange(bytes, bytes.substr(size_bytes)).substr(0, size_bytes);
}

template <typename T>
uint32_t TakeNumber(std::string_view& bytes) {
  return LoadUnaligned<T>(TakeBitmapBytes(bytes, sizeof(T)).data());
}

template <typename Visit>
void TakeContainer(std::string_view& bytes, uint32_t count, bool as_runs, const Visit& visit) {
  if (as_runs) {
    for (uint32_t runs = TakeNumber<uint16_t>(bytes); runs > 0; --runs) {
      const uint32_t begin = TakeNumber<uint16_t>(bytes);
      const uint32_t end = begin + TakeNumber<uint16_t>(bytes) + 1;
      if (end > kContainerValues) InvalidBitmap();
      visit(begin, end);
    }
  } else if (count > kMaxArrayValues) {
    ForEachRun(LoadUnaligned<RoaringBits>(TakeBitmapBytes(bytes, sizeof(RoaringBits)).data()),
               visit);
  } else {
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t value = TakeNumber<uint16_t>(bytes);
      visit(value, value + 1);
    }
  }
}

}  // namespace

void RoaringWriter::Add(uint16_t key, const Bits& bits) {
  uint32_t count = 0;
  uint32_t runs = 0;
  ForEachRun(bits, [&](uint32_t begin, uint32_t end) {
    count += end - begin;
    ++runs;
  });
  const bool as_runs = 1 + 2 * runs < std::min(count, kMaxArrayValues);
  containers_.push_back({key, count, as_runs, contents_.size()});
  if (as_runs) {
    AppendRaw<uint16_t>(contents_, runs);
    ForEachRun(bits, [&](uint32_t begin, uint32_t end) {
      AppendRaw<uint16_t>(contents_, begin);
      AppendRaw<uint16_t>(contents_, end - begin - 1);
    });
  } else if (count > kMaxArrayValues) {
    AppendRaw(contents_, bits);
  } else {
    ForEachRun(bits, [&](uint32_t begin, uint32_t end) {
      for (uint32_t value = begin; value < end; ++value) AppendRaw<uint16_t>(contents_, value);
    });
  }
}

void RoaringWriter::AppendTo(std::string* out) const {
  const size_t start = out->size();
  const size_t count = containers_.size();
  const bool any_runs = std::ranges::any_of(containers_, &Container::as_runs);
  if (any_runs) {
    AppendRaw<uint32_t>(*out, kCookieWithRuns | (count - 1) << 16);
    std::vector<uint8_t> flags((count + 7) / 8);
    for (size_t i = 0; i < count; ++i) flags[i / 8] |= (containers_[i].as_runs ? 1 : 0) << (i % 8);
    out->append(flags.begin(), flags.end());
  } else {
    AppendRaw<uint32_t>(*out, kCookieWithoutRuns);
    AppendRaw<uint32_t>(*out, count);
  }
  for (const Container& container : containers_) {
    AppendRaw<uint16_t>(*out, container.key);
    AppendRaw<uint16_t>(*out, container.count - 1);
  }
  if (!any_runs || count >= kMinContainersForOffsets) {
    const size_t header_bytes = out->size() - start + count * sizeof(uint32_t);
    for (const Container& container : containers_) {
      AppendRaw<uint32_t>(*out, header_bytes + container.offset_bytes);
    }
  }
  *out += contents_;
}

void TakeRoaring(std::string_view& bytes, const std::function<void(uint64_t, uint64_t)>& visit) {
  const uint32_t cookie = TakeNumber<uint32_t>(bytes);
  const bool any_runs = (cookie & 0xffff) == kCookieWithRuns;
  if (!any_runs && cookie != kCookieWithoutRuns) InvalidBitmap();
  const size_t count = any_runs ? (cookie >> 16) + 1 : TakeNumber<uint32_t>(bytes);
  const std::string_view flags = TakeBitmapBytes(bytes, any_runs ? (count + 7) / 8 : 0);
  std::string_view headers = TakeBitmapBytes(bytes, count * 2 * sizeof(uint16_t));
  if (!any_runs || count >= kMinContainersForOffsets) {
    TakeBitmapBytes(bytes, count * sizeof(uint32_t));
  }
  for (size_t i = 0; i < count; ++i) {
    CheckCancel();
    const uint64_t base = uint64_t{TakeRaw<uint16_t>(headers)} << 16;
    const uint32_t values = TakeRaw<uint16_t>(headers) + 1;
    const bool as_runs = any_runs && (static_cast<uint8_t>(flags[i / 8]) >> (i % 8) & 1) != 0;
    TakeContainer(bytes, values, as_runs,
                  [&](uint32_t begin, uint32_t end) { visit(base + begin, base + end); });
  }
}

}  // namespace carbonlake::delta
