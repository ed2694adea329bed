// Parquet's encodings of levels and values. Each function appends to `out`.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/parquet/write/file_schema.h"

namespace carbonlake::parquet {

// A v1 page's levels, with their length in front. Null `levels` are all `max_level`.
void EncodeLevels(const uint8_t* levels, uint32_t count, uint8_t max_level, std::string* out);

// RLE_DICTIONARY, in as few bits as this page's codes need.
void EncodeCodes(std::span<const uint32_t> codes, std::string* out);

// `encoding` is kPlain, or a delta encoding that suits the leaf.
void EncodeValues(const WrittenLeaf& leaf, Encoding encoding, std::span<const int64_t> values,
                  std::string* out);
void EncodeValues(const WrittenLeaf& leaf, Encoding encoding, std::span<const Int128> values,
                  std::string* out);
void EncodeValues(const WrittenLeaf& leaf, Encoding encoding, std::span<const double> values,
                  std::string* out);
void EncodeValues(const WrittenLeaf& leaf, Encoding encoding,
                  std::span<const std::string_view> values, std::string* out);

}  // namespace carbonlake::parquet
