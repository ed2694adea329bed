// Turns a page as stored into a Page or a dictionary. Thread-safe. Throws kCorrupt, kUnsupported or
// kLimitExceeded.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/parquet/converter.h"
#include "core/parquet/memory_claim.h"
#include "core/parquet/metadata.h"
#include "core/parquet/page.h"
#include "core/parquet/picked_values.h"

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
  MemoryAccount* account;  // For the work. The caller claims the result.
};

bool IsDictionaryEncoding(Encoding encoding);

// The slots of a data page, and its encoding. Both check the header.
uint32_t SlotCount(const PageHeader& header);
Encoding ValueEncoding(const PageHeader& header);

ChunkDictionary DecodeDictionary(const PageFormat& format, const StoredPage& stored, bool add_null);

Page DecodePage(const PageFormat& format, const StoredPage& stored,
                const ChunkDictionary& dictionary);

// These three read a few slots of a page outside any list. They unpack it, into the thread's
// scratch, only as far as the last of those, and convert no other value.

// `slots` ascend. The page must have `num_slots`.
PickedValues PickSlots(const PageFormat& format, const StoredPage& stored, uint32_t num_slots,
                       std::span<const uint32_t> slots);

// Replaces codes by their entries in the dictionary page `stored`. False, with nothing changed, if
// the copies would be large.
bool ResolveCodes(const PageFormat& format, const StoredPage& stored,
                  std::span<PickedValues> picks);

// A page of just the picked slots. Codes need the `dictionary`.
Page DecodePicked(const PageFormat& format, const PickedValues& picked,
                  const ChunkDictionary& dictionary);

}  // namespace carbonlake::parquet
