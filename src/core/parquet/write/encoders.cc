#include "core/parquet/write/encoders.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/base/packed.h"
#include "core/parquet/thrift.h"

namespace carbonlake::parquet {
namespace {

char* Extend(std::string* out, size_t size_bytes) {
  out->resize(out->size() + size_bytes);
  return out->data() + out->size() - size_bytes;
}

// Packs the values from the low bit up, and pads with zeros to a multiple of eight values.
template <typename T>
void PackBits(std::span<const T> values, int width, std::string* out) {
  const size_t size_bytes = (values.size() + 7) / 8 * width;
  char* to = Extend(out, size_bytes + sizeof(uint64_t));
  uint64_t pending = 0;
  int pending_bits = 0;
  const auto put = [&](uint64_t bits, int count) {
    pending |= bits << pending_bits;
    pending_bits += count;
    std::memcpy(to, &pending, sizeof(pending));
    to += pending_bits >> 3;
    pending >>= pending_bits & ~7;
    pending_bits &= 7;
  };
  if (width <= 56) {
    for (const T value : values) put(value, width);
  } else {
    for (const uint64_t value : values) {
      put(value & 0xffffffff, 32);
      put(value >> 32, width - 32);
    }
  }
  out->resize(out->size() - sizeof(uint64_t));
}

void AppendRun(uint32_t value, size_t count, int width, std::string* out) {
  thrift::AppendVarint(*out, count << 1);
  out->append(reinterpret_cast<const char*>(&value), (width + 7) / 8);
}

template <typename T>
void AppendLiterals(std::span<const T> values, int width, std::string* out) {
  if (values.empty()) return;
  thrift::AppendVarint(*out, ((values.size() + 7) / 8 << 1) | 1);
  PackBits(values, width, out);
}

// The hybrid of runs and bit-packing. A run can start only after whole groups of eight literals.
template <typename T>
void EncodeHybrid(std::span<const T> values, int width, std::string* out) {
  // A shorter run saves next to nothing, and interrupts the reader's unpacking.
  const size_t min_run = std::max(8, 64 / width);
  size_t literals = 0;
  for (size_t i = 0; i < values.size();) {
    size_t end = i + 1;
    if (values[i] == values[std::min(i + min_run, values.size()) - 1]) {
      while (end < values.size() && values[end] == values[i]) ++end;
    }
    if (end - i >= min_run || (i == literals && end == values.size())) {
      AppendLiterals(values.subspan(literals, i - literals), width, out);
      AppendRun(values[i], end - i, width, out);
      literals = i = end;
    } else {
      i += 8;
    }
  }
  AppendLiterals(values.subspan(literals), width, out);
}

constexpr size_t kBlockValues = 128;
constexpr size_t kMiniblocks = 4;
constexpr size_t kMiniblockValues = kBlockValues / kMiniblocks;

// `values` starts with the last value of the block before. Differences wrap around in `Stored`.
template <typename Stored>
void AppendDeltaBlock(std::span<const int64_t> values, std::string* out) {
  using Unsigned = std::make_unsigned_t<Stored>;
  const size_t count = values.size() - 1;
  std::array<Unsigned, kBlockValues> deltas{};
  Stored min_delta = std::numeric_limits<Stored>::max();
  for (size_t i = 0; i < count; ++i) {
    deltas[i] = static_cast<Unsigned>(values[i + 1]) - static_cast<Unsigned>(values[i]);
    min_delta = std::min(min_delta, static_cast<Stored>(deltas[i]));
  }
  for (size_t i = 0; i < count; ++i) deltas[i] -= static_cast<Unsigned>(min_delta);

  thrift::AppendZigZag(*out, min_delta);
  const size_t widths_at = out->size();
  Extend(out, kMiniblocks);
  for (size_t i = 0; i * kMiniblockValues < count; ++i) {
    const std::span<const Unsigned> miniblock(&deltas[i * kMiniblockValues], kMiniblockValues);
    Unsigned bits = 0;
    for (const Unsigned delta : miniblock) bits |= delta;
    const auto width = static_cast<int>(std::bit_width(bits));
    (*out)[widths_at + i] = static_cast<char>(width);
    if (width > 0) PackBits(miniblock, width, out);
  }
}

template <typename Stored>
void EncodeDeltas(std::span<const int64_t> values, std::string* out) {
  thrift::AppendVarint(*out, kBlockValues);
  thrift::AppendVarint(*out, kMiniblocks);
  thrift::AppendVarint(*out, values.size());
  thrift::AppendZigZag(*out, values.empty() ? 0 : values[0]);
  for (size_t i = 0; i + 1 < values.size(); i += kBlockValues) {
    AppendDeltaBlock<Stored>(values.subspan(i, std::min(kBlockValues + 1, values.size() - i)), out);
  }
}

template <typename Stored, typename T>
void EncodeFixed(std::span<const T> values, std::string* out) {
  char* to = Extend(out, values.size() * sizeof(Stored));
  for (const T value : values) {
    const auto stored = static_cast<Stored>(value);
    std::memcpy(to, &stored, sizeof(stored));
    to += sizeof(stored);
  }
}

size_t TotalBytes(std::span<const std::string_view> values) {
  size_t total = 0;
  for (const std::string_view value : values) total += value.size();
  return total;
}

void EncodePlainStrings(std::span<const std::string_view> values, std::string* out) {
  char* to = Extend(out, TotalBytes(values) + values.size() * sizeof(uint32_t));
  for (const std::string_view value : values) {
    const auto size = static_cast<uint32_t>(value.size());
    std::memcpy(to, &size, sizeof(size));
    to = std::copy(value.begin(), value.end(), to + sizeof(size));
  }
}

void EncodeLengthsThenBytes(std::span<const std::string_view> values, std::string* out) {
  std::vector<int64_t> lengths(values.size());
  for (size_t i = 0; i < values.size(); ++i) lengths[i] = static_cast<int64_t>(values[i].size());
  EncodeDeltas<int32_t>(lengths, out);
  char* to = Extend(out, TotalBytes(values));
  for (const std::string_view value : values) to = std::copy(value.begin(), value.end(), to);
}

void EncodePrefixesThenSuffixes(std::span<const std::string_view> values, std::string* out) {
  std::vector<int64_t> prefix_lengths(values.size());
  std::vector<std::string_view> suffixes(values.begin(), values.end());
  for (size_t i = 1; i < values.size(); ++i) {
    const std::string_view value = values[i];
    const std::string_view before = values[i - 1];
    const auto ends = std::mismatch(value.begin(), value.end(), before.begin(), before.end());
    prefix_lengths[i] = ends.first - value.begin();
    suffixes[i].remove_prefix(prefix_lengths[i]);
  }
  EncodeDeltas<int32_t>(prefix_lengths, out);
  EncodeLengthsThenBytes(suffixes, out);
}

}  // namespace

void EncodeLevels(const uint8_t* levels, uint32_t count, uint8_t max_level, std::string* out) {
  const auto width = static_cast<int>(std::bit_width(max_level));
  std::string runs;
  if (levels == nullptr) {
    AppendRun(max_level, count, width, &runs);
  } else {
    EncodeHybrid(std::span(levels, count), width, &runs);
  }
  AppendRaw(*out, static_cast<uint32_t>(runs.size()));
  *out += runs;
}

void EncodeCodes(std::span<const uint32_t> codes, std::string* out) {
  uint32_t bits = 1;  // Not every reader accepts a width of zero.
  for (const uint32_t code : codes) bits |= code;
  const auto width = static_cast<int>(std::bit_width(bits));
  *out += static_cast<char>(width);
  EncodeHybrid(codes, width, out);
}

void EncodeValues(const WrittenLeaf& leaf, Encoding encoding, std::span<const int64_t> values,
                  std::string* out) {
  const bool plain = encoding == Encoding::kPlain;
  if (leaf.physical == PhysicalType::kBoolean) {
    PackBits(values, 1, out);
  } else if (leaf.physical == PhysicalType::kInt32) {
    plain ? EncodeFixed<int32_t>(values, out) : EncodeDeltas<int32_t>(values, out);
  } else {
    plain ? EncodeFixed<int64_t>(values, out) : EncodeDeltas<int64_t>(values, out);
  }
}

void EncodeValues(const WrittenLeaf& leaf, Encoding /*encoding*/, std::span<const Int128> values,
                  std::string* out) {
  char* to = Extend(out, values.size() * leaf.fixed_bytes);
  for (const Int128 value : values) {
    for (int byte = leaf.fixed_bytes - 1; byte >= 0; --byte) {
      *to++ = static_cast<char>(value >> (8 * byte));
    }
  }
}

void EncodeValues(const WrittenLeaf& leaf, Encoding /*encoding*/, std::span<const double> values,
                  std::string* out) {
  if (leaf.physical == PhysicalType::kFloat) {
    EncodeFixed<float>(values, out);
  } else {
    EncodeFixed<double>(values, out);
  }
}

void EncodeValues(const WrittenLeaf& /*leaf*/, Encoding encoding,
                  std::span<const std::string_view> values, std::string* out) {
  if (encoding == Encoding::kDeltaByteArray) {
    EncodePrefixesThenSuffixes(values, out);
  } else if (encoding == Encoding::kDeltaLengthByteArray) {
    EncodeLengthsThenBytes(values, out);
  } else {
    EncodePlainStrings(values, out);
  }
}

}  // namespace carbonlake::parquet
