// Decoders for Parquet's encodings. Each decodes a whole page at once and keeps no state. Inputs
// and outputs need Buffer's padding. Damage throws kCorrupt; an unknown encoding, kUnsupported.
// Those that take a claim add to it what they allocate.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/base/buffer.h"
#include "core/parquet/byte_reader.h"
#include "core/parquet/memory_claim.h"
#include "core/parquet/metadata.h"

namespace carbonlake::parquet {

// The hybrid of runs and bit-packing, with no length prefix. T is unsigned and holds `bit_width`
// bits, at most 32.
template <typename T>
void DecodeRle(std::string_view bytes, int bit_width, uint32_t count, T* out);

// The value, if the first run of such a stream covers all `count` values.
std::optional<uint32_t> SingleRun(std::string_view bytes, int bit_width, uint32_t count);

// The deprecated BIT_PACKED encoding of levels, highest bit first.
void DecodeBitPackedLevels(std::string_view bytes, int bit_width, uint32_t count, uint8_t* out);

// Consumes a DELTA_BINARY_PACKED stream of at least `count` values, and returns the first so many.
// T is uint32_t or uint64_t.
template <typename T>
T* DecodeDeltas(ByteReader& in, uint32_t count, Buffer* out, MemoryClaim& claim);

// Values of one width, as PLAIN lays them out, except that a boolean takes a byte. The result
// points into `bytes` or `scratch`, and may be unaligned.
const char* DecodeFixed(Encoding encoding, PhysicalType type, uint32_t width_bytes,
                        std::string_view bytes, uint32_t count, Buffer* scratch,
                        MemoryClaim& claim);

// Puts the values end to end in `data`, and their `count` + 1 bounds in `offsets`, as uint32_t.
void DecodeByteArrays(Encoding encoding, std::string_view bytes, uint32_t count, Buffer* offsets,
                      Buffer* data, MemoryClaim& claim);

}  // namespace carbonlake::parquet
