// The small pieces that the index's sections are made of. Reading them throws kCorrupt.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/types.h"
#include "core/parquet/byte_reader.h"

namespace carbonlake::section {

using parquet::ByteReader;

inline constexpr size_t kMaxVarintBytes = 10;

inline void Require(bool condition) {
  if (!condition) parquet::ThrowCorrupt("the index is malformed");
}

// Returns the end of what it wrote.
inline char* PutVarint(uint64_t value, char* out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

inline void AppendVarint(uint64_t value, std::string* out) {
  for (; value >= 0x80; value >>= 7) out->push_back(static_cast<char>(value | 0x80));
  out->push_back(static_cast<char>(value));
}

// With a u32 length in front.
void AppendBytes(std::string_view bytes, std::string* out);
inline std::string_view TakeBytes(ByteReader& in) { return in.Take(in.Read<uint32_t>()); }

// A column is its physical name, as bytes, and then its scalar type.
void AppendColumn(const Field& field, std::string* out);
Type TakeType(ByteReader& in);

}  // namespace carbonlake::section
