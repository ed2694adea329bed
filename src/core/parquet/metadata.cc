#include "core/parquet/metadata.h"

#include <type_traits>
#include <utility>

#include "core/parquet/limits.h"
#include "core/parquet/memory_claim.h"
#include "core/parquet/thrift.h"

namespace carbonlake::parquet {
namespace {

using thrift::FieldHeader;
using thrift::WireType;

// Each Describe() lists a struct's fields by ID, for both the parser and the serializer. An
// optional field is a std::optional, or a list that is left out when empty.

// The members of LogicalType's union.
void Describe(LogicalType& s, auto& v) {
  if (s.kind == LogicalKind::kDecimal) {
    v.Required(1, s.scale);
    v.Required(2, s.precision);
  } else if (s.kind == LogicalKind::kTime || s.kind == LogicalKind::kTimestamp) {
    v.Required(1, s.is_adjusted_to_utc);
    v.Required(2, s.unit);
  } else if (s.kind == LogicalKind::kInteger) {
    v.Required(1, s.bit_width);
    v.Required(2, s.is_signed);
  }
}

void Describe(Present&, auto&) {}

void Describe(SchemaElement& s, auto& v) {
  v.Optional(1, s.type);
  v.Optional(2, s.type_length);
  v.Optional(3, s.repetition_type);
  v.Required(4, s.name);
  v.Optional(5, s.num_children);
  v.Optional(6, s.converted_type);
  v.Optional(7, s.scale);
  v.Optional(8, s.precision);
  v.Optional(9, s.field_id);
  v.Optional(10, s.logical_type);
}

void Describe(Statistics& s, auto& v) {
  v.Optional(1, s.max);
  v.Optional(2, s.min);
  v.Optional(3, s.null_count);
  v.Optional(4, s.distinct_count);
  v.Optional(5, s.max_value);
  v.Optional(6, s.min_value);
  v.Optional(7, s.is_max_value_exact);
  v.Optional(8, s.is_min_value_exact);
  v.Optional(9, s.nan_count);
}

void Describe(KeyValue& s, auto& v) {
  v.Required(1, s.key);
  v.Optional(2, s.value);
}

void Describe(PageEncodingStats& s, auto& v) {
  v.Required(1, s.page_type);
  v.Required(2, s.encoding);
  v.Required(3, s.count);
}

void Describe(ColumnMetadata& s, auto& v) {
  v.Required(1, s.type);
  v.Required(2, s.encodings);
  v.Required(3, s.path_in_schema);
  v.Required(4, s.codec);
  v.Required(5, s.num_values);
  v.Required(6, s.total_uncompressed_size);
  v.Required(7, s.total_compressed_size);
  v.Required(9, s.data_page_offset);
  v.Optional(11, s.dictionary_page_offset);
  v.Optional(12, s.statistics);
  v.Optional(13, s.encoding_stats);
  v.Optional(14, s.bloom_filter_offset);
  v.Optional(15, s.bloom_filter_length);
}

void Describe(ColumnChunk& s, auto& v) {
  v.Optional(1, s.file_path);
  v.Required(2, s.file_offset);
  v.Optional(3, s.meta_data);
  v.Optional(4, s.offset_index_offset);
  v.Optional(5, s.offset_index_length);
  v.Optional(6, s.column_index_offset);
  v.Optional(7, s.column_index_length);
  v.Optional(8, s.crypto_metadata);
}

void Describe(SortingColumn& s, auto& v) {
  v.Required(1, s.column_idx);
  v.Required(2, s.descending);
  v.Required(3, s.nulls_first);
}

void Describe(RowGroup& s, auto& v) {
  v.Required(1, s.columns);
  v.Required(2, s.total_byte_size);
  v.Required(3, s.num_rows);
  v.Optional(4, s.sorting_columns);
  v.Optional(5, s.file_offset);
  v.Optional(6, s.total_compressed_size);
  v.Optional(7, s.ordinal);
}

void Describe(FileMetadata& s, auto& v) {
  v.Required(1, s.version);
  v.Required(2, s.schema);
  v.Required(3, s.num_rows);
  v.Required(4, s.row_groups);
  v.Optional(5, s.key_value_metadata);
  v.Optional(6, s.created_by);
  v.Optional(7, s.column_orders);
}

void Describe(DataPageHeader& s, auto& v) {
  v.Required(1, s.num_values);
  v.Required(2, s.encoding);
  v.Required(3, s.definition_level_encoding);
  v.Required(4, s.repetition_level_encoding);
}

void Describe(DictionaryPageHeader& s, auto& v) {
  v.Required(1, s.num_values);
  v.Required(2, s.encoding);
  v.Optional(3, s.is_sorted);
}

void Describe(DataPageHeaderV2& s, auto& v) {
  v.Required(1, s.num_values);
  v.Required(2, s.num_nulls);
  v.Required(3, s.num_rows);
  v.Required(4, s.encoding);
  v.Required(5, s.definition_levels_byte_length);
  v.Required(6, s.repetition_levels_byte_length);
  v.Optional(7, s.is_compressed);
}

void Describe(PageHeader& s, auto& v) {
  v.Required(1, s.type);
  v.Required(2, s.uncompressed_page_size);
  v.Required(3, s.compressed_page_size);
  v.Optional(4, s.crc);
  v.Optional(5, s.data_page_header);
  v.Optional(7, s.dictionary_page_header);
  v.Optional(8, s.data_page_header_v2);
}

void Describe(PageLocation& s, auto& v) {
  v.Required(1, s.offset);
  v.Required(2, s.compressed_page_size);
  v.Required(3, s.first_row_index);
}

void Describe(OffsetIndex& s, auto& v) { v.Required(1, s.page_locations); }

void Describe(ColumnIndex& s, auto& v) {
  v.Required(1, s.null_pages);
  v.Required(2, s.min_values);
  v.Required(3, s.max_values);
  v.Required(4, s.boundary_order);
  v.Optional(5, s.null_counts);
  v.Optional(8, s.nan_counts);
}

void Describe(BloomFilterHeader& s, auto& v) {
  v.Required(1, s.num_bytes);
  v.Required(2, s.algorithm);
  v.Required(3, s.hash);
  v.Required(4, s.compression);
}

template <typename T>
constexpr bool kIsList = false;
template <typename T>
constexpr bool kIsList<std::vector<T>> = true;

template <typename T>
constexpr bool kIsUnionTag = std::is_enum_v<T> && sizeof(T) == sizeof(int16_t);

template <typename T>
constexpr WireType WireTypeOf() {
  if (std::is_same_v<T, bool>) return WireType::kTrue;
  if (std::is_same_v<T, int8_t>) return WireType::kByte;
  if (std::is_same_v<T, int16_t>) return WireType::kI16;
  if (std::is_same_v<T, int64_t>) return WireType::kI64;
  if (std::is_same_v<T, std::string>) return WireType::kBinary;
  if (kIsList<T>) return WireType::kList;
  return std::is_class_v<T> || kIsUnionTag<T> ? WireType::kStruct : WireType::kI32;
}

// Integers of every width are written alike, and some writers mix them up.
bool Compatible(WireType found, WireType wanted) {
  const auto is_varint = [](WireType t) { return t >= WireType::kI16 && t <= WireType::kI64; };
  return found == wanted || (found == WireType::kFalse && wanted == WireType::kTrue) ||
         (is_varint(found) && is_varint(wanted));
}

class Parser {
 public:
  explicit Parser(std::string_view bytes) : in_(bytes), size_bytes_(bytes.size()) {}

  Parsed result() const { return {size_bytes_ - in_.rest().size(), allocated_bytes_}; }

  template <typename T>
  void Read(T& out) {
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, int8_t>) {
      const auto byte = in_.Read<int8_t>();
      out = std::is_same_v<T, bool> ? T{byte == 1} : static_cast<T>(byte);
    } else if constexpr (std::is_same_v<T, std::string>) {
      out = in_.ReadBinary();
      Charge(out.size());
    } else if constexpr (kIsList<T>) {
      ReadList(out);
    } else if constexpr (std::is_same_v<T, LogicalType>) {
      ReadUnion(out.kind, out);
    } else if constexpr (kIsUnionTag<T>) {
      Present member;
      ReadUnion(out, member);
    } else if constexpr (std::is_class_v<T>) {
      ReadStruct(out);
    } else {
      out = static_cast<T>(in_.ReadZigZag());
    }
  }

 private:
  // Reads the field that `header` announces, if the struct has one of that ID and type.
  struct FieldReader {
    Parser& parser;
    FieldHeader header;
    bool found = false;

    template <typename T>
    bool Matches(int id) const {
      return id == header.id && Compatible(header.type, WireTypeOf<T>());
    }
    template <typename T>
    void Required(int id, T& field) {
      if (!Matches<T>(id)) return;
      found = true;
      if constexpr (std::is_same_v<T, bool>) {
        field = header.type == WireType::kTrue;
      } else {
        parser.Read(field);
      }
    }
    template <typename T>
    void Optional(int id, std::optional<T>& field) {
      if (Matches<T>(id)) Required(id, field.emplace());
    }
    template <typename T>
    void Optional(int id, std::vector<T>& field) {
      Required(id, field);
    }
  };

  struct RequiredIds {
    uint32_t bits = 0;
    void Required(int id, const auto&) { bits |= 1U << id; }
    void Optional(int, const auto&) {}
  };

  template <typename T>
  void ReadStruct(T& out) {
    RequiredIds missing;
    Describe(out, missing);
    for (FieldHeader header; in_.NextField(&header);) {
      FieldReader reader{*this, header};
      Describe(out, reader);
      if (reader.found) {
        missing.bits &= ~(1U << header.id);
      } else {
        in_.SkipField(header.type);
      }
    }
    if (missing.bits != 0) ThrowCorrupt("metadata lacks a required field");
  }

  template <typename Tag, typename Member>
  void ReadUnion(Tag& tag, Member& member) {
    tag = Tag{};
    for (FieldHeader header; in_.NextField(&header);) {
      if (header.type == WireType::kStruct) {
        tag = static_cast<Tag>(header.id);
        ReadStruct(member);
      } else {
        in_.SkipField(header.type);
      }
    }
  }

  template <typename T>
  void ReadList(std::vector<T>& out) {
    const thrift::ListHeader list = in_.ReadListHeader();
    if (list.size > 0 && !Compatible(list.element_type, WireTypeOf<T>())) {
      ThrowCorrupt("a metadata list has elements of the wrong type");
    }
    if (std::is_same_v<T, SchemaElement> && list.size > kMaxSchemaElements) {
      ThrowLimitExceeded("columns and groups in the schema", kMaxSchemaElements);
    }
    Charge(list.size * sizeof(T));
    CheckExpansion(size_bytes_, allocated_bytes_);
    out.clear();
    out.reserve(list.size);  // Untouched until the elements prove to be there.
    for (size_t i = 0; i < list.size; ++i) {
      if constexpr (std::is_class_v<T>) {
        Read(out.emplace_back());
      } else {
        T element;
        Read(element);
        out.push_back(element);
      }
    }
  }

  void Charge(size_t size_bytes) {
    allocated_bytes_ += size_bytes;
    if (allocated_bytes_ > kMaxMetadataMemoryBytes) {
      ThrowLimitExceeded("bytes of parsed metadata", kMaxMetadataMemoryBytes);
    }
  }

  thrift::Reader in_;
  const size_t size_bytes_;
  size_t allocated_bytes_ = 0;
};

// Writes one struct.
class Serializer {
 public:
  explicit Serializer(std::string& out) : out_(out) {}

  template <typename T>
  void WriteStruct(const T& value) {
    Describe(const_cast<T&>(value), *this);  // Only read.
    out_ += static_cast<char>(WireType::kStop);
  }

  template <typename T>
  void Required(int id, const T& field) {
    if constexpr (std::is_same_v<T, bool>) {
      WriteHeader(id, field ? WireType::kTrue : WireType::kFalse);
    } else {
      WriteHeader(id, WireTypeOf<T>());
      Write(field);
    }
  }
  template <typename T>
  void Optional(int id, const std::optional<T>& field) {
    if (field) Required(id, *field);
  }
  template <typename T>
  void Optional(int id, const std::vector<T>& field) {
    if (!field.empty()) Required(id, field);
  }

 private:
  void WriteHeader(int id, WireType type) {
    thrift::AppendFieldHeader(out_, {id, type}, std::exchange(previous_id_, id));
  }

  template <typename T>
  void Write(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      out_ += static_cast<char>(value ? WireType::kTrue : WireType::kFalse);
    } else if constexpr (std::is_same_v<T, int8_t>) {
      out_ += static_cast<char>(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      thrift::AppendVarint(out_, value.size());
      out_ += value;
    } else if constexpr (kIsList<T>) {
      using Element = typename T::value_type;
      thrift::AppendListHeader(out_, {value.size(), WireTypeOf<Element>()});
      for (const Element& element : value) Write(element);
    } else if constexpr (std::is_same_v<T, LogicalType>) {
      WriteUnion(static_cast<int>(value.kind), value);
    } else if constexpr (kIsUnionTag<T>) {
      WriteUnion(static_cast<int>(value), Present{});
    } else if constexpr (std::is_class_v<T>) {
      Serializer(out_).WriteStruct(value);
    } else {
      thrift::AppendZigZag(out_, static_cast<int64_t>(value));
    }
  }

  template <typename Member>
  void WriteUnion(int id, const Member& member) {
    thrift::AppendFieldHeader(out_, {id, WireType::kStruct}, 0);
    Serializer(out_).WriteStruct(member);
    out_ += static_cast<char>(WireType::kStop);
  }

  std::string& out_;
  int previous_id_ = 0;
};

}  // namespace

template <typename Struct>
Parsed Parse(std::string_view bytes, Struct* out) {
  Parser parser(bytes);
  parser.Read(*out);
  return parser.result();
}

template <typename Struct>
void Serialize(const Struct& value, std::string* out) {
  Serializer(*out).WriteStruct(value);
}

template Parsed Parse(std::string_view, FileMetadata*);
template void Serialize(const FileMetadata&, std::string*);
template Parsed Parse(std::string_view, PageHeader*);
template void Serialize(const PageHeader&, std::string*);
template Parsed Parse(std::string_view, ColumnIndex*);
template void Serialize(const ColumnIndex&, std::string*);
template Parsed Parse(std::string_view, OffsetIndex*);
template void Serialize(const OffsetIndex&, std::string*);
template Parsed Parse(std::string_view, BloomFilterHeader*);
template void Serialize(const BloomFilterHeader&, std::string*);

}  // namespace carbonlake::parquet
