#include "core/store/s3/blocks.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/per_thread.h"
#include "core/store/s3/extents.h"

namespace carbonlake::s3 {
namespace {

using disk_cache::kBlockBytes;
using disk_cache::kSegmentBlocks;

// The disk is read in pieces that stay in the processor's cache while they are checked.
constexpr uint64_t kMaxDiskReadBlocks = 16;

// One call asks for at most this share of the memory limit, or else for the minimum.
constexpr uint64_t kLimitPerAskedByte = 8;
constexpr uint64_t kMinAskedBytes = 1 << 20;

uint64_t MaxAskedBlocks() {
  return std::max<uint64_t>(MemoryLimit() / kLimitPerAskedByte, kMinAskedBytes) / kBlockBytes;
}

uint64_t BlocksUpTo(uint64_t end_bytes) { return (end_bytes + kBlockBytes - 1) / kBlockBytes; }

// The blocks of the ranges that are not on the disk, ascending.
std::vector<BlockRun> MissingBlocks(const NamedObject& object, std::span<const ByteRange> ranges) {
  std::vector<BlockRun> wanted;
  for (const auto& [offset_bytes, size_bytes] : ranges) {
    if (size_bytes == 0 || offset_bytes >= object.info.size_bytes) continue;
    const uint64_t within_bytes = std::min(size_bytes, object.info.size_bytes - offset_bytes);
    wanted.push_back({offset_bytes / kBlockBytes, BlocksUpTo(offset_bytes + within_bytes)});
  }
  std::ranges::sort(wanted, {}, &BlockRun::begin);

  std::vector<BlockRun> missing;
  std::bitset<kSegmentBlocks> written;
  uint64_t segment = UINT64_MAX;
  uint64_t block = 0;
  uint64_t left = MaxAskedBlocks();
  for (const BlockRun& run : wanted) {
    for (block = std::max(block, run.begin); block < run.end && left > 0; ++block) {
      if (block / kSegmentBlocks != segment) {
        written = disk_cache::Written(object.name, segment = block / kSegmentBlocks);
      }
      if (written[block % kSegmentBlocks]) continue;
      if (missing.empty() || missing.back().end != block) missing.push_back({block, block});
      ++missing.back().end;
      --left;
    }
  }
  return missing;
}

// The blocks to ask for after a miss. One who reads straight on gets twice as many each time.
BlockRun Lengthen(const NamedObject& object, BlockRun missed) {
  struct Miss {
    disk_cache::ObjectName name;
    BlockRun run{};
  };
  auto& recent = PerThread<std::array<Miss, 8>>();  // Latest first.
  const auto before = std::find_if(recent.begin(), recent.end() - 1, [&](const Miss& miss) {
    return miss.name == object.name && miss.run.end == missed.begin;
  });
  uint64_t count = missed.end - missed.begin;
  if (before->name == object.name && before->run.end == missed.begin) {
    count = std::max(count, std::min(2 * (before->run.end - before->run.begin), kSegmentBlocks));
  }
  missed.end = std::min(missed.begin + std::min(count, MaxAskedBlocks()),
                        BlocksUpTo(object.info.size_bytes));
  *before = {object.name, missed};
  std::rotate(recent.begin(), before, before + 1);
  return missed;
}

// Fills the start of `out`, and returns how much: nothing if the first block is not there.
size_t CopyFromDisk(const NamedObject& object, uint64_t offset_bytes, std::span<char> out,
                    StoreCounters* counters) {
  auto& buffer = PerThread<Buffer, struct DiskBlocks>();
  const uint64_t first = offset_bytes / kBlockBytes;
  const uint64_t end = std::min({BlocksUpTo(offset_bytes + out.size()), first + kMaxDiskReadBlocks,
                                 (first / kSegmentBlocks + 1) * kSegmentBlocks});
  const size_t size_bytes =
      std::min(end * kBlockBytes, object.info.size_bytes) - first * kBlockBytes;
  char* blocks = buffer.Reserve<char>(size_bytes);
  const uint64_t known = KnownTag(object.name);
  uint64_t tag = known;
  const size_t sound_bytes = disk_cache::Read(object.name, first, {blocks, size_bytes}, &tag);
  if (sound_bytes == 0 || (known == 0 && AdoptTag(object.name, tag) != tag)) return 0;
  if (counters != nullptr) counters->cache_hits += BlocksUpTo(sound_bytes);
  return std::string_view(blocks, sound_bytes)
      .copy(out.data(), out.size(), offset_bytes % kBlockBytes);
}

}  // namespace

void ReadBlocks(const ObjectInfo& object, uint64_t offset_bytes, std::span<char> out,
                StoreCounters* counters) {
  if (offset_bytes > object.size_bytes || out.size() > object.size_bytes - offset_bytes) {
    throw Error(ErrorCode::kCorrupt, Cat("file \"", PublicUrl(object.key), "\" is truncated"),
                Cat("It has ", object.size_bytes, " bytes, and ", out.size(),
                    " are wanted at offset ", offset_bytes, '.'));
  }
  const NamedObject named(object);
  const std::shared_ptr<void> hold = HoldExtents();
  while (!out.empty()) {
    const uint64_t block = offset_bytes / kBlockBytes;
    std::shared_ptr<Extent> extent = FindExtent(named, block);
    size_t copied_bytes = extent == nullptr ? CopyFromDisk(named, offset_bytes, out, counters) : 0;
    if (copied_bytes == 0) {
      if (extent == nullptr) {
        const BlockRun run = Lengthen(named, {block, BlocksUpTo(offset_bytes + out.size())});
        extent = RequestBlocks(named, {&run, 1}, counters);
      }
      copied_bytes = extent->Bytes().copy(out.data(), out.size(),
                                          offset_bytes - extent->blocks().begin * kBlockBytes);
    }
    out = out.subspan(copied_bytes);
    offset_bytes += copied_bytes;
  }
}

std::shared_ptr<void> HoldBlocks() { return HoldExtents(); }

void PrefetchBlocks(const ObjectInfo& object, std::span<const ByteRange> ranges,
                    StoreCounters* counters) {
  if (ranges.empty() || !ExtentsAreHeld()) return;
  const NamedObject named(object);
  const std::vector<BlockRun> missing = MissingBlocks(named, ranges);
  if (!missing.empty()) RequestBlocks(named, missing, counters);
}

}  // namespace carbonlake::s3
