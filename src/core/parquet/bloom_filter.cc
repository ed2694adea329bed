#include "core/parquet/bloom_filter.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "core/parquet/byte_reader.h"

namespace carbonlake::parquet {
namespace {

// The specification's multipliers, one for each word of a block.
constexpr std::array<uint32_t, 8> kSalts = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                                            0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
constexpr int32_t kBlockBytes = sizeof(kSalts);
constexpr uint64_t kMaxHeaderBytes = 256;

// A probe needs one block, so it does not pay to fetch a larger filter whole.
constexpr int32_t kMaxResidentBytes = 64 << 10;

}  // namespace

BloomFilter::BloomFilter(const File& file, const ColumnMetadata& metadata, ReadCounters* counters) {
  const int64_t start_bytes = metadata.bloom_filter_offset.value_or(0);
  if (!file.Holds(start_bytes, kBlockBytes)) return;
  Buffer buffer;
  BloomFilterHeader header;
  const size_t probe_bytes = std::min(kMaxHeaderBytes, file.footer_offset_bytes - start_bytes);
  const int64_t bits_offset_bytes =
      start_bytes +
      int64_t(
          Parse(file.Read(start_bytes, probe_bytes, &buffer, counters), &header).consumed_bytes);
  for (const BloomChoice choice : {header.algorithm, header.hash, header.compression}) {
    if (choice != BloomChoice::kStandard) return;
  }
  // With the wrong size, probes would land in the wrong blocks. The rows can do without a filter.
  const int64_t length_bytes = bits_offset_bytes - start_bytes + header.num_bytes;
  if (header.num_bytes % kBlockBytes != 0 || !file.Holds(bits_offset_bytes, header.num_bytes) ||
      metadata.bloom_filter_length.value_or(length_bytes) != length_bytes) {
    return;
  }
  offset_bytes_ = bits_offset_bytes;
  num_blocks_ = header.num_bytes / kBlockBytes;
  if (header.num_bytes <= kMaxResidentBytes) {
    file.Read(offset_bytes_, header.num_bytes, &bits_, counters);
  }
}

bool BloomFilter::MayContain(const File& file, std::string_view stored,
                             ReadCounters* counters) const {
  if (num_blocks_ == 0) return true;
  const uint64_t hash = XXH64(stored.data(), stored.size(), /*seed=*/0);
  const uint64_t position = (((hash >> 32) * num_blocks_) >> 32) * kBlockBytes;
  Buffer buffer;
  const char* block =
      bits_.data<char>() != nullptr
          ? bits_.data<char>() + position
          : file.Read(offset_bytes_ + position, kBlockBytes, &buffer, counters).data();
  for (const uint32_t salt : kSalts) {
    const uint32_t bit = (static_cast<uint32_t>(hash) * salt) >> 27;
    if (((LoadUnaligned<uint32_t>(block) >> bit) & 1) == 0) return false;
    block += sizeof(uint32_t);
  }
  return true;
}

}  // namespace carbonlake::parquet
