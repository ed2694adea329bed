// Blocks of remote objects on a local disk, shared by all processes that name the same folder.
//
// Every block has a checksum that covers its name too, so nothing is ever synced, and readers take
// no lock: a block that a crash tore, or another process is writing, is just a miss. All functions
// are thread-safe, and none but Forget() throws for I/O.
#pragma once

#include <bitset>
#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace carbonlake::disk_cache {

inline constexpr uint64_t kBlockBytes = 16 << 10;

// An object's blocks are stored and evicted in segments of this many, counted from its start.
inline constexpr uint64_t kSegmentBlocks = 128;

// Stands for immutable bytes.
struct ObjectName {
  static ObjectName Of(std::string_view text);
  auto operator<=>(const ObjectName& other) const = default;  // NOLINT(*-nullptr)

  uint64_t high = 0;
  uint64_t low = 0;
};

// A limit of 0 turns the cache off.
void Configure(std::string folder, uint64_t limit_bytes);

// The blocks of a segment that were written. Some may yet turn out to be damaged.
std::bitset<kSegmentBlocks> Written(ObjectName name, uint64_t segment);

// `out` takes whole blocks of one segment, of which an object's last is shorter. Returns the size
// of the leading ones that are sound and have `*tag`. If that is 0, it becomes the first block's.
size_t Read(ObjectName name, uint64_t first_block, std::span<char> out, uint64_t* tag);

// Stores consecutive blocks of the object at `url`, each with `tag`, which is not 0. Evicts the
// least recently used segments to make room. False if they were not all stored.
bool Write(ObjectName name, std::string_view url, uint64_t first_block, std::string_view bytes,
           uint64_t tag);

// Removes all blocks of the object at `url`, or of those in that folder, even if the cache is off.
void Forget(std::string_view url);

}  // namespace carbonlake::disk_cache
