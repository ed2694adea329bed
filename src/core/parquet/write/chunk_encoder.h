// Encodes and compresses one column chunk, choosing how by what its values are like.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/parquet/write/shredder.h"
#include "core/parquet/write/summary.h"

namespace carbonlake::parquet {

struct EncodedPage {
  std::string header;
  std::string body;
};

struct EncodedChunk {
  std::optional<EncodedPage> dictionary_page;
  std::vector<EncodedPage> data_pages;
  ColumnMetadata metadata;  // Without offsets.
  Summary summary;
  std::string column_index;  // Empty if there is none.
};

// `codec` is dropped if it saves little. There is at least one page.
EncodedChunk EncodeChunk(const WrittenLeaf& leaf, std::span<const LeafPage> pages, Codec codec);

}  // namespace carbonlake::parquet
