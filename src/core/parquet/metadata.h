// Parquet's metadata as plain structs, with the names and numbers of parquet.thrift. An enum read
// from a file may hold a value that is not listed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace carbonlake::parquet {

inline constexpr std::string_view kMagic = "PAR1";

enum class PhysicalType : int32_t {
  kBoolean,
  kInt32,
  kInt64,
  kInt96,
  kFloat,
  kDouble,
  kByteArray,
  kFixedLenByteArray,
};

enum class ConvertedType : int32_t {
  kUtf8,
  kMap,
  kMapKeyValue,
  kList,
  kEnum,
  kDecimal,
  kDate,
  kTimeMillis,
  kTimeMicros,
  kTimestampMillis,
  kTimestampMicros,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kJson,
  kBson,
  kInterval,
};

enum class Repetition : int32_t { kRequired, kOptional, kRepeated };

enum class Encoding : int32_t {
  kPlain = 0,
  kPlainDictionary = 2,
  kRle,
  kBitPacked,
  kDeltaBinaryPacked,
  kDeltaLengthByteArray,
  kDeltaByteArray,
  kRleDictionary,
  kByteStreamSplit,
};

enum class Codec : int32_t { kUncompressed, kSnappy, kGzip, kLzo, kBrotli, kLz4, kZstd, kLz4Raw };
enum class PageType : int32_t { kDataPage, kIndexPage, kDictionaryPage, kDataPageV2 };
enum class BoundaryOrder : int32_t { kUnordered, kAscending, kDescending };

// These four stand for Thrift unions: the value is the ID of the member that is set.
enum class TimeUnit : int16_t { kMillis = 1, kMicros, kNanos };
enum class ColumnOrder : int16_t { kTypeDefined = 1, kIeee754Total };
enum class BloomChoice : int16_t { kStandard = 1 };  // Split blocks, XXH64, no compression.
enum class LogicalKind : int16_t {
  kNone,
  kString,
  kMap,
  kList,
  kEnum,
  kDecimal,
  kDate,
  kTime,
  kTimestamp,
  kInteger = 10,
  kUnknown,  // Every value is NULL.
  kJson,
  kBson,
  kUuid,
  kFloat16,
  kVariant,
};

struct LogicalType {
  LogicalKind kind = LogicalKind::kNone;
  int32_t scale = 0;  // kDecimal.
  int32_t precision = 0;
  bool is_adjusted_to_utc = false;  // kTime and kTimestamp.
  TimeUnit unit = TimeUnit::kMicros;
  int8_t bit_width = 0;  // kInteger.
  bool is_signed = true;
};

struct SchemaElement {
  std::optional<PhysicalType> type;  // Leaves only.
  std::optional<int32_t> type_length;
  std::optional<Repetition> repetition_type;
  std::string name;
  std::optional<int32_t> num_children;  // Groups only.
  std::optional<ConvertedType> converted_type;
  std::optional<int32_t> scale;
  std::optional<int32_t> precision;
  std::optional<int32_t> field_id;
  std::optional<LogicalType> logical_type;
};

struct Statistics {
  std::optional<std::string> max;  // Deprecated: by signed comparison.
  std::optional<std::string> min;
  std::optional<int64_t> null_count;
  std::optional<int64_t> distinct_count;
  std::optional<std::string> max_value;
  std::optional<std::string> min_value;
  std::optional<bool> is_max_value_exact;
  std::optional<bool> is_min_value_exact;
  std::optional<int64_t> nan_count;
};

struct KeyValue {
  std::string key;
  std::optional<std::string> value;
};

struct PageEncodingStats {
  PageType page_type = PageType::kDataPage;
  Encoding encoding = Encoding::kPlain;
  int32_t count = 0;
};

struct ColumnMetadata {
  PhysicalType type = PhysicalType::kBoolean;
  std::vector<Encoding> encodings;
  std::vector<std::string> path_in_schema;
  Codec codec = Codec::kUncompressed;
  int64_t num_values = 0;
  int64_t total_uncompressed_size = 0;
  int64_t total_compressed_size = 0;
  int64_t data_page_offset = 0;
  std::optional<int64_t> dictionary_page_offset;
  std::optional<Statistics> statistics;
  std::vector<PageEncodingStats> encoding_stats;  // Empty if absent.
  std::optional<int64_t> bloom_filter_offset;
  std::optional<int32_t> bloom_filter_length;
};

// A struct whose presence is all that we need to know.
struct Present {};

struct ColumnChunk {
  std::optional<std::string> file_path;
  int64_t file_offset = 0;
  std::optional<ColumnMetadata> meta_data;
  std::optional<int64_t> offset_index_offset;
  std::optional<int32_t> offset_index_length;
  std::optional<int64_t> column_index_offset;
  std::optional<int32_t> column_index_length;
  std::optional<Present> crypto_metadata;
};

struct SortingColumn {
  int32_t column_idx = 0;
  bool descending = false;
  bool nulls_first = false;
};

struct RowGroup {
  std::vector<ColumnChunk> columns;
  int64_t total_byte_size = 0;
  int64_t num_rows = 0;
  std::vector<SortingColumn> sorting_columns;  // Empty if absent.
  std::optional<int64_t> file_offset;
  std::optional<int64_t> total_compressed_size;
  std::optional<int16_t> ordinal;
};

struct FileMetadata {
  int32_t version = 1;
  std::vector<SchemaElement> schema;  // Depth first, starting with the root.
  int64_t num_rows = 0;
  std::vector<RowGroup> row_groups;
  std::vector<KeyValue> key_value_metadata;
  std::optional<std::string> created_by;
  std::vector<ColumnOrder> column_orders;  // One for each leaf, or empty.
};

struct DataPageHeader {
  int32_t num_values = 0;
  Encoding encoding = Encoding::kPlain;
  Encoding definition_level_encoding = Encoding::kRle;
  Encoding repetition_level_encoding = Encoding::kRle;
};

struct DictionaryPageHeader {
  int32_t num_values = 0;
  Encoding encoding = Encoding::kPlain;
  std::optional<bool> is_sorted;
};

struct DataPageHeaderV2 {
  int32_t num_values = 0;
  int32_t num_nulls = 0;
  int32_t num_rows = 0;
  Encoding encoding = Encoding::kPlain;
  int32_t definition_levels_byte_length = 0;
  int32_t repetition_levels_byte_length = 0;
  std::optional<bool> is_compressed;  // Absent means true.
};

struct PageHeader {
  PageType type = PageType::kDataPage;
  int32_t uncompressed_page_size = 0;
  int32_t compressed_page_size = 0;
  std::optional<int32_t> crc;
  std::optional<DataPageHeader> data_page_header;
  std::optional<DictionaryPageHeader> dictionary_page_header;
  std::optional<DataPageHeaderV2> data_page_header_v2;
};

struct PageLocation {
  int64_t offset = 0;
  int32_t compressed_page_size = 0;  // With the header.
  int64_t first_row_index = 0;
};

struct OffsetIndex {
  std::vector<PageLocation> page_locations;
};

struct ColumnIndex {
  std::vector<bool> null_pages;
  std::vector<std::string> min_values;
  std::vector<std::string> max_values;
  BoundaryOrder boundary_order = BoundaryOrder::kUnordered;
  std::vector<int64_t> null_counts;  // Empty if absent.
  std::vector<int64_t> nan_counts;   // Empty if absent.
};

struct BloomFilterHeader {
  int32_t num_bytes = 0;
  BloomChoice algorithm = BloomChoice::kStandard;
  BloomChoice hash = BloomChoice::kStandard;
  BloomChoice compression = BloomChoice::kStandard;
};

struct Parsed {
  size_t consumed_bytes = 0;
  size_t allocated_bytes = 0;
};

// Both take a FileMetadata, PageHeader, ColumnIndex, OffsetIndex or BloomFilterHeader.

// Fills a default `out` from the front of `bytes`, skipping unknown fields. Checks the syntax and
// that required fields are there, not what they say. Throws kCorrupt or kLimitExceeded.
template <typename Struct>
Parsed Parse(std::string_view bytes, Struct* out);

// Appends to `out`.
template <typename Struct>
void Serialize(const Struct& value, std::string* out);

}  // namespace carbonlake::parquet
