#include "core/parquet/encodings.h"

#include <algorithm>
#include <cstring>

#include "core/base/unpack.h"
#include "core/parquet/limits.h"

namespace carbonlake::parquet {
namespace {

constexpr size_t kLengthBytes = sizeof(uint32_t);

uint64_t BytesForBits(uint64_t bits) { return (bits + 7) / 8; }

[[noreturn]] void ThrowUnsupported(Encoding encoding) {
  throw Error(ErrorCode::kUnsupported, Cat("encoding ", static_cast<int>(encoding),
                                           " is not supported for the column's type"));
}

// Consumes a bit-packed run of `size_bytes`, whose padding some writers leave off at the end of a
// page.
const char* TakePacked(ByteReader& in, uint64_t size_bytes, uint64_t needed_bits) {
  const uint64_t present_bytes = std::min<uint64_t>(size_bytes, in.rest().size());
  return in.Take(std::max(present_bytes, BytesForBits(needed_bits))).data();
}

uint32_t ReadRunValue(ByteReader& in, int bit_width) {
  const size_t size_bytes = BytesForBits(bit_width);
  const uint64_t value =
      LoadUnaligned<uint32_t>(in.Take(size_bytes).data()) & ((uint64_t{1} << (8 * size_bytes)) - 1);
  if ((value >> bit_width) != 0) ThrowCorrupt("a repeated value exceeds its bit width");
  return static_cast<uint32_t>(value);
}

// Short values are the common ones, and a copy of fixed size beats a call for them.
void CopyPadded(const char* from, size_t size_bytes, char* to) {
  constexpr size_t kShortBytes = 32;
  if (size_bytes <= kShortBytes) {
    char held[kShortBytes];  // The padding of one range may overlap the other.
    std::memcpy(held, from, kShortBytes);
    std::memcpy(to, held, kShortBytes);
  } else {
    std::memcpy(to, from, size_bytes);
  }
}

void DecodePlainByteArrays(std::string_view bytes, uint32_t count, Buffer* offsets, Buffer* data,
                           MemoryClaim& claim) {
  if (bytes.size() / kLengthBytes < count) ThrowTruncated();
  const size_t room_bytes = bytes.size() - count * kLengthBytes;
  auto* ends = claim.Reserve<uint32_t>(offsets, count + 1);
  char* out = claim.Reserve<char>(data, room_bytes);
  const char* in = bytes.data();
  size_t used_bytes = 0;
  ends[0] = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const size_t length = LoadUnaligned<uint32_t>(in);
    if (length > room_bytes - used_bytes) ThrowTruncated();
    CopyPadded(in + kLengthBytes, length, out + used_bytes);
    in += kLengthBytes + length;
    used_bytes += length;
    ends[i + 1] = used_bytes;
  }
}

// Sets `offsets` to the running sum of length(i), and returns the total.
size_t SumLengths(uint32_t count, Buffer* offsets, MemoryClaim& claim, const auto& length) {
  auto* ends = claim.Reserve<uint32_t>(offsets, count + 1);
  uint64_t total = 0;
  ends[0] = 0;
  for (uint32_t i = 0; i < count; ++i) ends[i + 1] = total += length(i);
  return total;
}

void DecodeDeltaLengths(std::string_view bytes, uint32_t count, Buffer* offsets, Buffer* data,
                        MemoryClaim& claim) {
  ByteReader in(bytes);
  Buffer scratch;
  const auto* lengths = DecodeDeltas<uint32_t>(in, count, &scratch, claim);
  const std::string_view values =
      in.Take(SumLengths(count, offsets, claim, [&](uint32_t i) { return lengths[i]; }));
  std::memcpy(claim.Reserve<char>(data, values.size()), values.data(), values.size());
}

void DecodeDeltaPrefixes(std::string_view bytes, uint32_t count, Buffer* offsets, Buffer* data,
                         MemoryClaim& claim) {
  ByteReader in(bytes);
  Buffer prefix_buffer;
  Buffer suffix_buffer;
  const auto* prefixes = DecodeDeltas<uint32_t>(in, count, &prefix_buffer, claim);
  const auto* suffixes = DecodeDeltas<uint32_t>(in, count, &suffix_buffer, claim);
  uint64_t previous = 0;
  uint64_t suffix_bytes = 0;
  const size_t total_bytes = SumLengths(count, offsets, claim, [&](uint32_t i) {
    if (prefixes[i] > previous) ThrowCorrupt("a prefix is longer than the value before it");
    suffix_bytes += suffixes[i];
    if (suffix_bytes > in.rest().size()) ThrowTruncated();
    return previous = uint64_t{prefixes[i]} + suffixes[i];
  });
  if (total_bytes > kMaxPageBytes) ThrowLimitExceeded("bytes in a page", kMaxPageBytes);

  const char* suffix = in.rest().data();
  char* out = claim.Reserve<char>(data, total_bytes);
  const char* last = out;
  for (uint32_t i = 0; i < count; ++i) {
    CopyPadded(last, prefixes[i], out);
    CopyPadded(suffix, suffixes[i], out + prefixes[i]);
    last = out;
    out += prefixes[i] + suffixes[i];
    suffix += suffixes[i];
  }
}

// A width that is known when compiling lets the loop be vectorized.
template <uint32_t kWidthBytes>
void Interleave(const char* __restrict in, size_t stride, uint32_t width_bytes, size_t count,
                char* __restrict out) {
  if (kWidthBytes != 0) width_bytes = kWidthBytes;
  for (size_t i = 0; i < count; ++i) {
#pragma GCC unroll 8
    for (size_t byte = 0; byte < width_bytes; ++byte) {
      out[i * width_bytes + byte] = in[byte * stride + i];
    }
  }
}

const char* DecodeStreamSplit(std::string_view bytes, uint32_t width_bytes, uint32_t count,
                              Buffer* scratch, MemoryClaim& claim) {
  const size_t stride = bytes.size() / width_bytes;
  if (stride < count || bytes.size() % width_bytes != 0) {
    ThrowCorrupt("byte streams have the wrong length");
  }
  char* out = claim.Reserve<char>(scratch, size_t{count} * width_bytes);
  const auto interleave = width_bytes == 4   ? Interleave<4>
                          : width_bytes == 8 ? Interleave<8>
                                             : Interleave<0>;
  interleave(bytes.data(), stride, width_bytes, count, out);
  return out;
}

const char* DecodeBooleans(Encoding encoding, std::string_view bytes, uint32_t count,
                           Buffer* scratch, MemoryClaim& claim) {
  ByteReader in(bytes);
  auto* out = claim.Reserve<uint8_t>(scratch, count);
  if (encoding == Encoding::kPlain) {
    UnpackBits(in.Take(BytesForBits(count)).data(), 1, count, out);
  } else if (encoding == Encoding::kRle) {
    DecodeRle(in.Take(in.Read<uint32_t>()), 1, count, out);
  } else {
    ThrowUnsupported(encoding);
  }
  return scratch->data<char>();
}

const char* DecodeFixedArrays(Encoding encoding, std::string_view bytes, uint32_t width_bytes,
                              uint32_t count, Buffer* scratch, MemoryClaim& claim) {
  Buffer offsets;
  DecodeByteArrays(encoding, bytes, count, &offsets, scratch, claim);
  for (size_t i = 1; i <= count; ++i) {
    if (offsets.data<uint32_t>()[i] != i * width_bytes) {
      ThrowCorrupt("a fixed-length value has another length");
    }
  }
  return scratch->data<char>();
}

}  // namespace

template <typename T>
void DecodeRle(std::string_view bytes, int bit_width, uint32_t count, T* out) {
  if (bit_width == 0) {
    std::fill_n(out, count, 0);
    return;
  }
  ByteReader in(bytes);
  for (uint64_t left = count; left > 0;) {
    const uint64_t header = in.ReadVarint();
    const uint64_t length = std::min<uint64_t>(header >> 1, UINT32_MAX);
    const bool packed = (header & 1) != 0;
    const uint64_t size = std::min(packed ? length * 8 : length, left);
    if (packed) {
      UnpackBits(TakePacked(in, length * bit_width, size * bit_width), bit_width, size, out);
    } else {
      std::fill_n(out, size, static_cast<T>(ReadRunValue(in, bit_width)));
    }
    out += size;
    left -= size;
  }
}

std::optional<uint32_t> SingleRun(std::string_view bytes, int bit_width, uint32_t count) {
  if (bit_width == 0) return 0;
  ByteReader in(bytes);
  const uint64_t header = in.ReadVarint();
  if ((header & 1) != 0 || (header >> 1) < count) return std::nullopt;
  return ReadRunValue(in, bit_width);
}

void DecodeBitPackedLevels(std::string_view bytes, int bit_width, uint32_t count, uint8_t* out) {
  const char* in = ByteReader(bytes).Take(BytesForBits(uint64_t{count} * bit_width)).data();
  for (size_t i = 0; i < count; ++i) {
    const size_t bit = i * bit_width;
    const uint32_t window = __builtin_bswap16(LoadUnaligned<uint16_t>(in + bit / 8));
    out[i] = (window >> (16 - bit % 8 - bit_width)) & ((1U << bit_width) - 1);
  }
}

template <typename T>
T* DecodeDeltas(ByteReader& in, uint32_t count, Buffer* out, MemoryClaim& claim) {
  const uint64_t block_size = in.ReadVarint();
  const uint64_t miniblocks = in.ReadVarint();
  const uint64_t total = in.ReadVarint();
  if (block_size == 0 || block_size > kMaxPageValues || miniblocks == 0 ||
      block_size % miniblocks != 0 || block_size / miniblocks % 8 != 0) {
    ThrowCorrupt("delta-encoded data has an invalid block size");
  }
  if (total < count || total > kMaxPageValues) {
    ThrowCorrupt("delta-encoded data has the wrong number of values");
  }
  const uint64_t miniblock_size = block_size / miniblocks;
  T* values = claim.Reserve<T>(out, count + 1);
  values[0] = static_cast<T>(in.ReadZigZag());
  for (uint64_t done = 1; done < total;) {
    const auto min_delta = static_cast<T>(in.ReadZigZag());
    const std::string_view widths = in.Take(miniblocks);
    // The widths of miniblocks past the last value are arbitrary.
    for (size_t i = 0; i < miniblocks && done < total; ++i) {
      const int bit_width = static_cast<uint8_t>(widths[i]);
      if (bit_width > 64) ThrowCorrupt("delta-encoded data has an invalid bit width");
      const uint64_t size = std::min(miniblock_size, total - done);
      const char* packed = TakePacked(in, miniblock_size / 8 * bit_width, size * bit_width);
      if (done < count) {
        UnpackDeltas(packed, bit_width, std::min(size, count - done), min_delta, values + done);
      }
      done += size;
    }
  }
  return values;
}

const char* DecodeFixed(Encoding encoding, PhysicalType type, uint32_t width_bytes,
                        std::string_view bytes, uint32_t count, Buffer* scratch,
                        MemoryClaim& claim) {
  if (type == PhysicalType::kBoolean) return DecodeBooleans(encoding, bytes, count, scratch, claim);
  ByteReader in(bytes);
  if (encoding == Encoding::kPlain) return in.Take(uint64_t{count} * width_bytes).data();
  if (encoding == Encoding::kByteStreamSplit) {
    return DecodeStreamSplit(bytes, width_bytes, count, scratch, claim);
  }
  if (type == PhysicalType::kFixedLenByteArray) {
    return DecodeFixedArrays(encoding, bytes, width_bytes, count, scratch, claim);
  }
  if (encoding == Encoding::kDeltaBinaryPacked && type == PhysicalType::kInt32) {
    return reinterpret_cast<const char*>(DecodeDeltas<uint32_t>(in, count, scratch, claim));
  }
  if (encoding == Encoding::kDeltaBinaryPacked && type == PhysicalType::kInt64) {
    return reinterpret_cast<const char*>(DecodeDeltas<uint64_t>(in, count, scratch, claim));
  }
  ThrowUnsupported(encoding);
}

void DecodeByteArrays(Encoding encoding, std::string_view bytes, uint32_t count, Buffer* offsets,
                      Buffer* data, MemoryClaim& claim) {
  switch (encoding) {
    case Encoding::kPlain:
      return DecodePlainByteArrays(bytes, count, offsets, data, claim);
    case Encoding::kDeltaLengthByteArray:
      return DecodeDeltaLengths(bytes, count, offsets, data, claim);
    case Encoding::kDeltaByteArray:
      return DecodeDeltaPrefixes(bytes, count, offsets, data, claim);
    default:
      ThrowUnsupported(encoding);
  }
}

template void DecodeRle(std::string_view, int, uint32_t, uint8_t*);
template void DecodeRle(std::string_view, int, uint32_t, uint16_t*);
template void DecodeRle(std::string_view, int, uint32_t, uint32_t*);
template uint32_t* DecodeDeltas(ByteReader&, uint32_t, Buffer*, MemoryClaim&);
template uint64_t* DecodeDeltas(ByteReader&, uint32_t, Buffer*, MemoryClaim&);

}  // namespace carbonlake::parquet
