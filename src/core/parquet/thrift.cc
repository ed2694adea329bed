#include "core/parquet/thrift.h"

#include "core/parquet/limits.h"

namespace carbonlake::parquet::thrift {
namespace {

constexpr size_t kLongListSize = 15;

}  // namespace

ListHeader Reader::ReadListHeader() {
  const auto byte = Read<uint8_t>();
  ListHeader list{static_cast<size_t>(byte >> 4), static_cast<WireType>(byte & 15)};
  if (list.size == kLongListSize) list.size = ReadVarint();
  if (list.size > rest().size()) ThrowTruncated();
  return list;
}

void Reader::Skip(WireType type, bool in_field, int depth) {
  if (depth >= kMaxThriftDepth)
    ThrowLimitExceeded("levels of nesting in metadata", kMaxThriftDepth);
  switch (type) {
    case WireType::kTrue:
    case WireType::kFalse:
      Take(in_field ? 0 : 1);  // A field's header holds its boolean.
      return;
    case WireType::kByte:
      Take(1);
      return;
    case WireType::kI16:
    case WireType::kI32:
    case WireType::kI64:
      ReadVarint();
      return;
    case WireType::kDouble:
      Take(8);
      return;
    case WireType::kUuid:
      Take(16);
      return;
    case WireType::kBinary:
      ReadBinary();
      return;
    case WireType::kList:
    case WireType::kSet: {
      const ListHeader list = ReadListHeader();
      for (size_t i = 0; i < list.size; ++i) Skip(list.element_type, false, depth + 1);
      return;
    }
    case WireType::kMap: {
      const uint64_t size = ReadVarint();
      const uint8_t types = size == 0 ? 0 : Read<uint8_t>();
      for (uint64_t i = 0; i < size; ++i) {
        Skip(static_cast<WireType>(types >> 4), false, depth + 1);
        Skip(static_cast<WireType>(types & 15), false, depth + 1);
      }
      return;
    }
    case WireType::kStruct:
      for (FieldHeader field; NextField(&field);) Skip(field.type, true, depth + 1);
      return;
    default:
      ThrowCorrupt("metadata has an unknown Thrift type");
  }
}

void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void AppendZigZag(std::string& out, int64_t value) {
  AppendVarint(out, (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
}

void AppendFieldHeader(std::string& out, FieldHeader field, int previous_id) {
  const int step = field.id - previous_id;
  const bool is_short = step > 0 && step < 16;
  out += static_cast<char>((is_short ? step << 4 : 0) | static_cast<int>(field.type));
  if (!is_short) AppendZigZag(out, field.id);
}

void AppendListHeader(std::string& out, ListHeader list) {
  const bool is_long = list.size >= kLongListSize;
  out += static_cast<char>((is_long ? kLongListSize : list.size) << 4 |
                           static_cast<size_t>(list.element_type));
  if (is_long) AppendVarint(out, list.size);
}

}  // namespace carbonlake::parquet::thrift
