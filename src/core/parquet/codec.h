// Page compression and checksums. Thread-safe: each thread keeps its own contexts.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/base/buffer.h"
#include "core/parquet/metadata.h"

namespace carbonlake::parquet {

// Compresses with kSnappy or kZstd into `scratch`, to which the result points. kUncompressed
// returns `input`. Only zstd has a `level`.
std::string_view Compress(Codec codec, std::string_view input, Buffer* scratch, int level = 1);

// The same, in a form of which DecompressStart() need not decode much more than it is asked for.
std::string_view CompressInBlocks(Codec codec, std::string_view input, Buffer* scratch, int level);

// The most that `codec` can make of so many bytes. A size that is stated to be larger is false.
uint64_t MaxDecompressedBytes(Codec codec, uint64_t input_bytes);

// Fills all of `out`. Throws kCorrupt if `input` is damaged or expands to another size, and
// kUnsupported for LZO and unknown codecs.
void Decompress(Codec codec, std::string_view input, std::span<char> out);

// Fills `out` with the start of what `input` expands to. False if the codec cannot stop early, or
// meets trouble, which Decompress() then reports.
bool DecompressStart(Codec codec, std::string_view input, std::span<char> out);

// The checksum of Parquet's pages, and of gzip. `crc` is that of the bytes before these.
uint32_t Crc32(std::string_view bytes, uint32_t crc = 0);

// Returns the result of one of zstd's compressing functions, or throws what it stands for.
size_t CheckCompressed(size_t result);

}  // namespace carbonlake::parquet
