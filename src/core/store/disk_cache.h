// Blocks of remote objects on a local disk, shared by all processes that name the same folder.
//
// Every block has a checksum that covers its name too, so nothing is ever synced or locked: a block
// that a crash tore, or another process is writing, is just a miss. No function throws for I/O.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace carbonlake::disk_cache {

inline constexpr uint64_t kBlockBytes = 64 << 10;

// A limit of 0 turns the cache off. Thread-safe, as all of these are.
void Configure(std::string folder, uint64_t limit_bytes);

// `object` names immutable bytes. `out` has the block's size, which is less for an object's last.
bool Read(std::string_view object, uint64_t block, std::span<char> out);

// Stores consecutive blocks. Evicts the least recently used ones to make room.
void Write(std::string_view object, uint64_t first_block, std::string_view bytes);

}  // namespace carbonlake::disk_cache
