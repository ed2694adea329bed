// Thrift's compact protocol, in which Parquet stores its metadata.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/parquet/byte_reader.h"

namespace carbonlake::parquet::thrift {

enum class WireType : uint8_t {
  kStop,
  kTrue,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct,
  kUuid,
};

struct FieldHeader {
  int id = 0;
  WireType type = WireType::kStop;
};

struct ListHeader {
  size_t size = 0;
  WireType element_type = WireType::kStop;
};

// Borrows its input. Throws kCorrupt, kLimitExceeded, or Truncated if the input ends early.
class Reader : public ByteReader {
 public:
  using ByteReader::ByteReader;

  // Replaces `field`, which starts out as the default, by the struct's next. False at its end.
  bool NextField(FieldHeader* field) {
    const auto byte = Read<uint8_t>();
    field->type = static_cast<WireType>(byte & 15);
    if (field->type == WireType::kStop) return false;
    field->id = static_cast<int16_t>(byte >= 16 ? field->id + (byte >> 4) : ReadZigZag());
    return true;
  }

  // The size never exceeds the bytes that remain.
  ListHeader ReadListHeader();
  std::string_view ReadBinary() { return Take(ReadVarint()); }
  void SkipField(WireType type) { Skip(type, /*in_field=*/true, /*depth=*/0); }

 private:
  void Skip(WireType type, bool in_field, int depth);
};

void AppendVarint(std::string& out, uint64_t value);
void AppendZigZag(std::string& out, int64_t value);
void AppendFieldHeader(std::string& out, FieldHeader field, int previous_id);
void AppendListHeader(std::string& out, ListHeader list);

}  // namespace carbonlake::parquet::thrift
