// A stored file as a stream of UTF-8: decompressed, and converted from its encoding.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/store/object_store.h"

namespace carbonlake {

class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Fills the start of `out`, which has room for any character, and returns how much. 0 at the end.
  virtual size_t Read(std::span<char> out) = 0;
};

// Knows gzip and zstd by their first bytes, and UTF-16 and UTF-32 by a byte order mark, which it
// drops. Otherwise the encoding is `encoding`, or UTF-8 if that is empty. Input that the encoding
// lacks comes out as invalid UTF-8, so that its row can be named. Adds the stored bytes that it
// reads to `read_bytes`, which like the store must outlive the stream.
std::unique_ptr<ByteStream> OpenText(ObjectStore& store, const ObjectInfo& object,
                                     const std::string& encoding, uint64_t* read_bytes);

// Throws kInvalidArgument unless OpenText() knows the encoding.
void CheckEncoding(const std::string& encoding);

}  // namespace carbonlake
