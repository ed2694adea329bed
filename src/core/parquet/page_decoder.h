// Turns a page as stored into a Page or a dictionary. Thread-safe. Throws kCorrupt, kUnsupported or
// kLimitExceeded.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/parquet/converter.h"
#include "core/parquet/metadata.h"
#include "core/parquet/page.h"

namespace carbonlake::parquet {

struct StoredPage {
  PageHeader header;
  std::string_view body;  // With Buffer's padding.
};

struct ChunkDictionary {
  std::shared_ptr<const Dictionary> values;  // Null if the chunk has none.
  uint32_t size = 0;                         // NULL aside, whose code this is.
  std::vector<uint32_t> unfit;               // Entries that the wanted type cannot hold.
  size_t memory_bytes = 0;
};

// How to decode one chunk's pages.
struct PageFormat {
  const Leaf& leaf;
  Codec codec;
  const Converter* converter;  // Null if only levels are wanted.
  bool keep_levels;
};

bool IsDictionaryEncoding(Encoding encoding);

// The slots of a data page, and its encoding. Both check the header.
uint32_t SlotCount(const PageHeader& header);
Encoding ValueEncoding(const PageHeader& header);

ChunkDictionary DecodeDictionary(const PageFormat& format, const StoredPage& stored, bool add_null);

Page DecodePage(const PageFormat& format, const StoredPage& stored,
                const ChunkDictionary& dictionary);

}  // namespace carbonlake::parquet
