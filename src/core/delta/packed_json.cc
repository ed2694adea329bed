#include "core/delta/packed_json.h"

#include "core/base/json_writer.h"
#include "core/base/packed.h"
#include "core/delta/utf8.h"
#include "core/delta/value_text.h"

namespace carbonlake::delta {
namespace {

std::string_view TakeBytes(std::string_view& in) {
  const auto size = TakeRaw<uint32_t>(in);
  const std::string_view bytes = in.substr(0, size);
  in.remove_prefix(size);
  return bytes;
}

void WriteText(JsonWriter& json, const std::optional<std::string>& text) {
  if (text) {
    json.String(*text);
  } else {
    json.Null();
  }
}

void WriteInteger(JsonWriter& json, Int128 value, const Type& type) {
  if (type.id == TypeId::kBool) {
    json.Bool(value != 0);
  } else if (type.id == TypeId::kDate) {
    WriteText(json, FormatDate(static_cast<int64_t>(value)));
  } else if (type.id == TypeId::kTimestamp || type.id == TypeId::kTimestampNtz) {
    std::optional<std::string> text = FormatTimestamp(static_cast<int64_t>(value), 6);
    if (text && type.id == TypeId::kTimestamp) *text += 'Z';
    WriteText(json, text);
  } else {
    json.Raw(FormatDecimal(value, type.scale));
  }
}

void WriteScalar(JsonWriter& json, std::string_view& in, const Type& type) {
  if (type.kind() == Kind::kInt64) {
    WriteInteger(json, TakeRaw<int64_t>(in), type);
  } else if (type.kind() == Kind::kInt128) {
    WriteInteger(json, TakeRaw<Int128>(in), type);
  } else if (type.kind() == Kind::kDouble) {
    const auto real = TakeRaw<double>(in);
    json.Raw(std::isfinite(real) ? FormatDouble(real) : "null");
  } else if (const std::string_view bytes = TakeBytes(in); IsValidUtf8(bytes)) {
    json.String(bytes);
  } else {
    json.Null();
  }
}

void WriteNested(JsonWriter& json, std::string_view& in, const Type& type);

void WriteItem(JsonWriter& json, std::string_view& in, const Type& type) {
  if (TakeRaw<uint8_t>(in) == 0) {
    json.Null();
  } else if (type.nested()) {
    WriteNested(json, in, type);
  } else {
    WriteScalar(json, in, type);
  }
}

void WriteNested(JsonWriter& json, std::string_view& in, const Type& type) {
  if (type.id == TypeId::kStruct) {
    json.BeginObject();
    for (const Field& field : type.children) WriteItem(json.Key(field.name), in, field.type);
    json.EndObject();
    return;
  }
  const auto count = TakeRaw<uint32_t>(in);
  const Type& first = type.children.at(0).type;
  if (type.id == TypeId::kMap && !first.nested() && first.kind() == Kind::kBytes) {
    json.BeginObject();
    for (uint32_t i = 0; i < count; ++i) {
      json.Key(TakeRaw<uint8_t>(in) != 0 ? TakeBytes(in) : "");
      WriteItem(json, in, type.children.at(1).type);
    }
    json.EndObject();
    return;
  }
  json.BeginArray();
  for (uint32_t i = 0; i < count; ++i) {
    for (const Field& child : type.children) WriteItem(json, in, child.type);
  }
  json.EndArray();
}

}  // namespace

std::string PackedToJson(std::string_view packed, const Type& type) {
  std::string text;
  JsonWriter json(&text);
  WriteNested(json, packed, type);
  return text;
}

}  // namespace carbonlake::delta
