#include "core/parquet/variant.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "core/base/json_writer.h"
#include "core/base/packed.h"
#include "core/base/threads.h"
#include "core/parquet/byte_reader.h"
#include "core/parquet/json_text.h"
#include "core/parquet/limits.h"

namespace carbonlake::parquet {
namespace {

enum class BasicType : uint8_t { kPrimitive, kShortString, kObject, kArray };

enum class Primitive : uint8_t {
  kNull,
  kTrue,
  kFalse,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kDecimal4,
  kDecimal8,
  kDecimal16,
  kDate,
  kTimestamp,
  kTimestampNtz,
  kFloat,
  kBinary,
  kString,
  kTime,
  kTimestampNanos,
  kTimestampNtzNanos,
  kUuid,
};

// Little-endian numbers of 1 to 4 bytes each.
class NumberList {
 public:
  NumberList() = default;
  NumberList(ByteReader& in, uint64_t count, size_t width_bytes)
      : bytes_(in.Take(count * width_bytes)), width_bytes_(width_bytes) {}

  uint32_t operator[](size_t index) const {
    uint32_t number = 0;
    std::memcpy(&number, bytes_.data() + index * width_bytes_, width_bytes_);
    return number;
  }

 private:
  std::string_view bytes_;
  size_t width_bytes_ = 1;
};

std::string_view Slice(std::string_view bytes, size_t begin, size_t end) {
  if (begin > end || end > bytes.size()) ThrowCorrupt("a variant has an invalid offset");
  return bytes.substr(begin, end - begin);
}

// Consumes an item of packed bytes. Returns its value, less any length prefix, unless it is NULL.
std::optional<std::string_view> TakeItem(std::string_view& in, const Type& type) {
  if (TakeRaw<uint8_t>(in) == 0) return std::nullopt;
  if (type.nested()) {
    const std::string_view start = in;
    const uint32_t count = type.id == TypeId::kStruct ? 1 : TakeRaw<uint32_t>(in);
    for (uint32_t i = 0; i < count; ++i) {
      for (const Field& child : type.children) TakeItem(in, child.type);
    }
    return start.substr(0, start.size() - in.size());
  }
  const Kind kind = type.kind();
  size_t size_bytes = kind == Kind::kInt128 ? sizeof(Int128) : sizeof(int64_t);
  if (kind == Kind::kBytes) size_bytes = TakeRaw<uint32_t>(in);
  const std::string_view value = in.substr(0, size_bytes);
  in.remove_prefix(size_bytes);
  return value;
}

// The fields of a group that holds a variant, or one element or field of a shredded one.
struct Parts {
  std::optional<std::string_view> metadata;
  std::optional<std::string_view> value;
  std::optional<std::string_view> typed_value;
  const Type* typed_as = nullptr;
};

Parts Split(std::optional<std::string_view> packed, const Type& group) {
  if (group.id != TypeId::kStruct) ThrowCorrupt("a variant is shredded in an invalid way");
  Parts parts;
  if (!packed) return parts;
  for (const Field& field : group.children) {
    const std::optional<std::string_view> item = TakeItem(*packed, field.type);
    if (field.name == "metadata") parts.metadata = item;
    if (field.name == "value") parts.value = item;
    if (field.name == "typed_value") {
      parts.typed_value = item;
      parts.typed_as = &field.type;
    }
  }
  return parts;
}

// Writes the values that share one metadata dictionary, and are stored in `size_bytes` with it.
class JsonWriter {
 public:
  JsonWriter(std::string_view metadata, size_t size_bytes, MemoryAccount* account, std::string& out)
      : out_(out), size_bytes_(size_bytes), claim_(account) {
    ByteReader in(metadata);
    const auto header = in.Read<uint8_t>();
    if ((header & 15) != 1) {
      throw Error(ErrorCode::kUnsupported,
                  Cat("variant encoding version ", header & 15, " is not supported"));
    }
    const size_t width_bytes = (header >> 6) + 1;
    num_keys_ = NumberList(in, 1, width_bytes)[0];
    if (num_keys_ > 0) key_offsets_ = NumberList(in, uint64_t{num_keys_} + 1, width_bytes);
    keys_ = in.rest();
  }

  void WriteParts(const Parts& parts) {
    if (!parts.typed_value) {
      if (parts.value) return WriteEncoded(*parts.value, 0);
      out_ += "null";
    } else if (parts.typed_as->id == TypeId::kStruct) {
      WriteShreddedObject(*parts.typed_value, *parts.typed_as, parts.value);
    } else if (parts.value) {
      ThrowCorrupt("a variant has both a typed and an encoded value");
    } else {
      WriteTyped(*parts.typed_value, *parts.typed_as);
    }
  }

 private:
  static constexpr uint32_t kValuesPerCancelCheck = 1 << 16;

  // Starts an element or field.
  void Separate() {
    if (out_.back() != '{' && out_.back() != '[') out_ += ',';
    // With offsets that share bytes, a small variant could stand for any number of values.
    if (++written_ > size_bytes_) ThrowCorrupt("the values of a variant overlap");
    if (written_ % kValuesPerCancelCheck == 0) CheckCancel();
    if (out_.size() > kMaxNestedValueBytes) {
      ThrowLimitExceeded("bytes in a variant's text", kMaxNestedValueBytes);
    }
    claim_.Cover(2 * out_.size());  // It is copied as it grows.
  }

  void WriteBytes(TypeId type, std::string_view bytes) {
    constexpr size_t kEscapeBytes = 5;  // What a control character grows by.
    const size_t num_controls =
        std::ranges::count_if(bytes, [](uint8_t byte) { return byte < ' '; });
    claim_.Cover(2 * (out_.size() + bytes.size() + num_controls * kEscapeBytes));
    AppendJsonBytes(out_, type, bytes);
  }

  void WriteKey(std::string_view key) {
    Separate();
    WriteBytes(TypeId::kString, key);
    out_ += ':';
  }

  void WriteTyped(std::string_view value, const Type& type) {
    if (type.id == TypeId::kList) {
      const Type& element = type.children[0].type;
      out_ += '[';
      for (auto count = TakeRaw<uint32_t>(value); count > 0; --count) {
        Separate();
        WriteParts(Split(TakeItem(value, element), element));
      }
      out_ += ']';
    } else if (type.nested()) {
      ThrowCorrupt("a variant is shredded in an invalid way");
    } else if (type.kind() == Kind::kBytes) {
      WriteBytes(type.id, value);
    } else if (type.floating()) {
      AppendJsonReal(out_, type.id, TakeRaw<double>(value));
    } else {
      const bool wide = type.kind() == Kind::kInt128;
      AppendJsonInteger(out_, type, wide ? TakeRaw<Int128>(value) : TakeRaw<int64_t>(value));
    }
  }

  void WriteShreddedObject(std::string_view fields, const Type& type,
                           std::optional<std::string_view> others) {
    out_ += '{';
    for (const Field& field : type.children) {
      const Parts parts = Split(TakeItem(fields, field.type), field.type);
      if (!parts.value && !parts.typed_value) continue;  // The object lacks the field.
      WriteKey(field.name);
      WriteParts(parts);
    }
    if (others) {
      ByteReader in(*others);
      const auto header = in.Read<uint8_t>();
      if (static_cast<BasicType>(header & 3) != BasicType::kObject) {
        ThrowCorrupt("a variant is both an object and something else");
      }
      WriteFields(in, header >> 2, 0, type.children);
    }
    out_ += '}';
  }

  void WriteEncoded(std::string_view bytes, int depth) {
    if (depth > kMaxVariantDepth) ThrowLimitExceeded("levels in a variant", kMaxVariantDepth);
    ByteReader in(bytes);
    const auto header = in.Read<uint8_t>();
    const int details = header >> 2;
    switch (static_cast<BasicType>(header & 3)) {
      case BasicType::kPrimitive:
        return WritePrimitive(in, static_cast<Primitive>(details));
      case BasicType::kShortString:
        return AppendJsonString(out_, in.Take(details));
      case BasicType::kObject:
        out_ += '{';
        WriteFields(in, details, depth, {});
        out_ += '}';
        return;
      case BasicType::kArray:
        return WriteArray(in, details, depth);
    }
  }

  // Leaves out the `shredded` fields, which take precedence.
  void WriteFields(ByteReader& in, int details, int depth, const std::vector<Field>& shredded) {
    const uint64_t count = NumberList(in, 1, (details & 16) != 0 ? 4 : 1)[0];
    const NumberList ids(in, count, ((details >> 2) & 3) + 1);
    const NumberList offsets(in, count + 1, (details & 3) + 1);
    for (size_t i = 0; i < count; ++i) {
      const size_t id = ids[i];
      if (id >= num_keys_) ThrowCorrupt("a variant has an unknown key");
      const std::string_view key = Slice(keys_, key_offsets_[id], key_offsets_[id + 1]);
      const auto has_key = [key](const Field& field) { return field.name == key; };
      if (std::any_of(shredded.begin(), shredded.end(), has_key)) continue;
      WriteKey(key);
      // Values need not be stored in the order of their keys.
      WriteEncoded(Slice(in.rest(), offsets[i], offsets[count]), depth + 1);
    }
  }

  void WriteArray(ByteReader& in, int details, int depth) {
    const uint64_t count = NumberList(in, 1, (details & 4) != 0 ? 4 : 1)[0];
    const NumberList offsets(in, count + 1, (details & 3) + 1);
    out_ += '[';
    for (size_t i = 0; i < count; ++i) {
      Separate();
      WriteEncoded(Slice(in.rest(), offsets[i], offsets[count]), depth + 1);
    }
    out_ += ']';
  }

  void WriteInteger(TypeId type, Int128 value) { AppendJsonInteger(out_, Type::Of(type), value); }

  template <typename T>
  void WriteDecimal(ByteReader& in) {
    const int scale = in.Read<uint8_t>();
    if (scale > kMaxDecimalDigits) ThrowCorrupt("a variant has an invalid decimal");
    AppendJsonInteger(out_, Type::Decimal(kMaxDecimalDigits, scale), in.Read<T>());
  }

  void WritePrimitive(ByteReader& in, Primitive type) {
    switch (type) {
      case Primitive::kNull:
        out_ += "null";
        return;
      case Primitive::kTrue:
      case Primitive::kFalse:
        return WriteInteger(TypeId::kBool, type == Primitive::kTrue);
      case Primitive::kInt8:
        return WriteInteger(TypeId::kInt8, in.Read<int8_t>());
      case Primitive::kInt16:
        return WriteInteger(TypeId::kInt16, in.Read<int16_t>());
      case Primitive::kInt32:
        return WriteInteger(TypeId::kInt32, in.Read<int32_t>());
      case Primitive::kInt64:
        return WriteInteger(TypeId::kInt64, in.Read<int64_t>());
      case Primitive::kDouble:
        return AppendJsonReal(out_, TypeId::kDouble, in.Read<double>());
      case Primitive::kDecimal4:
        return WriteDecimal<int32_t>(in);
      case Primitive::kDecimal8:
        return WriteDecimal<int64_t>(in);
      case Primitive::kDecimal16:
        return WriteDecimal<Int128>(in);
      case Primitive::kDate:
        return WriteInteger(TypeId::kDate, in.Read<int32_t>());
      case Primitive::kTimestamp:
        return WriteInteger(TypeId::kTimestamp, in.Read<int64_t>());
      case Primitive::kTimestampNtz:
        return WriteInteger(TypeId::kTimestampNtz, in.Read<int64_t>());
      case Primitive::kFloat:
        return AppendJsonReal(out_, TypeId::kFloat, in.Read<float>());
      case Primitive::kBinary:
        return WriteBytes(TypeId::kBinary, in.Take(in.Read<uint32_t>()));
      case Primitive::kString:
        return WriteBytes(TypeId::kString, in.Take(in.Read<uint32_t>()));
      case Primitive::kTime:
        return WriteInteger(TypeId::kTime, in.Read<int64_t>());
      case Primitive::kTimestampNanos:
        return WriteInteger(TypeId::kTimestamp, FloorDiv(in.Read<int64_t>(), 1000));
      case Primitive::kTimestampNtzNanos:
        return WriteInteger(TypeId::kTimestampNtz, FloorDiv(in.Read<int64_t>(), 1000));
      case Primitive::kUuid:
        return AppendJsonBytes(out_, TypeId::kUuid, in.Take(16));
    }
    throw Error(ErrorCode::kUnsupported,
                Cat("variant type ", static_cast<int>(type), " is not supported"));
  }

  std::string& out_;
  const size_t size_bytes_;
  MemoryClaim claim_;
  uint32_t num_keys_ = 0;
  NumberList key_offsets_;
  std::string_view keys_;
  size_t written_ = 0;
};

}  // namespace

bool IsVariantStorage(const Type& stored) {
  const auto has = [&](std::string_view name) {
    return std::any_of(stored.children.begin(), stored.children.end(),
                       [&](const Field& field) { return field.name == name; });
  };
  return has("metadata") && (has("value") || has("typed_value"));
}

std::string VariantToJson(std::string_view packed, const Type& stored, MemoryAccount* account) {
  const Parts parts = Split(packed, stored);
  if (!parts.metadata) ThrowCorrupt("a variant lacks its metadata");
  std::string json;
  JsonWriter(*parts.metadata, packed.size(), account, json).WriteParts(parts);
  return json;
}

}  // namespace carbonlake::parquet
