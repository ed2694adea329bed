#include "core/delta/schema_json.h"

#include <clocale>
#include <cstdio>
#include <cwctype>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "core/base/error.h"
#include "core/base/json_writer.h"
#include "core/delta/json.h"
#include "core/delta/utf8.h"

namespace carbonlake::delta {
namespace {

constexpr std::string_view kPgTypeKey = "carbonlake.pgType";
constexpr std::string_view kPhysicalNameKey = "delta.columnMapping.physicalName";
constexpr std::string_view kIdKey = "delta.columnMapping.id";
constexpr std::string_view kTypeChangesKey = "delta.typeChanges";

// Deep enough for any real table, and well within what the JSON parser takes back.
constexpr int kMaxWrittenDepth = 100;

// Type::ToString() spells each of these as Delta does.
constexpr TypeId kPrimitives[] = {
    TypeId::kBool,    TypeId::kInt8,      TypeId::kInt16,       TypeId::kInt32,  TypeId::kInt64,
    TypeId::kFloat,   TypeId::kDouble,    TypeId::kDate,        TypeId::kString, TypeId::kBinary,
    TypeId::kVariant, TypeId::kTimestamp, TypeId::kTimestampNtz};

std::optional<Type> PrimitiveNamed(const std::string& name) {
  for (const TypeId id : kPrimitives) {
    if (Type::Of(id).ToString() == name) return Type::Of(id);
  }
  // Spark's type for a column of NULLs, which it leaves out of data files.
  if (name == "void") return Type::Of(TypeId::kString);
  if (name == "timestamp_nanos") return Type::Of(TypeId::kTimestamp);
  if (name == "timestamp_nanos_ntz") return Type::Of(TypeId::kTimestampNtz);
  // Well-known binary. The parameters name a coordinate system.
  const std::string family = name.substr(0, name.find('('));
  if (family == "geometry" || family == "geography") return Type::Of(TypeId::kBinary);
  if (name == "decimal") return Type::Decimal(10, 0);
  int precision = 0;
  int scale = 0;
  int end = 0;
  std::sscanf(name.c_str(), "decimal(%3d ,%3d )%n", &precision, &scale, &end);
  if (end == 0 || static_cast<size_t>(end) != name.size() || precision < 1 ||
      precision > kMaxDecimalDigits || scale < 0 || scale > precision) {
    return std::nullopt;
  }
  return Type::Decimal(precision, scale);
}

class SchemaParser {
 public:
  explicit SchemaParser(ColumnMapping mapping) : mapping_(mapping) {}

  std::vector<Field> ParseFields(const Json& json) const {
    if (json["fields"].kind != Json::Kind::kArray) {
      throw Error(ErrorCode::kCorrupt, "a struct has no list of fields");
    }
    std::vector<Field> fields;
    std::unordered_set<std::string_view> names;
    for (const Json& field : json["fields"].children) {
      fields.push_back(ParseField(field));
      if (!names.insert(field.String("name")).second) {
        throw Error(ErrorCode::kCorrupt, Cat("column \"", fields.back().name, "\" appears twice"));
      }
    }
    return fields;
  }

  Field ParseField(const Json& json) const {
    const std::string_view name = json.String("name");
    Field field = MakeField(name, json["type"], json["nullable"], name);
    const Json& metadata = json["metadata"];
    field.pg_type = metadata[kPgTypeKey].text;
    if (mapping_ == ColumnMapping::kNone) return field;
    field.physical_name = metadata.String(kPhysicalNameKey);
    const int64_t id =
        mapping_ == ColumnMapping::kId ? metadata.Int(kIdKey) : metadata.IntOr(kIdKey, -1);
    if (id < (mapping_ == ColumnMapping::kId ? 0 : -1) || id > INT32_MAX) {
      throw Error(ErrorCode::kCorrupt, Cat("column \"", name, "\" has invalid ID ", id));
    }
    field.field_id = static_cast<int32_t>(id);
    return field;
  }

 private:
  Field MakeField(std::string_view name, const Json& type, const Json& nullable,
                  std::string_view column) const {
    return {.name = std::string(name),
            .type = ParseType(type, column),
            .nullable = nullable.text != "false",
            .physical_name = std::string(name)};
  }

  Type ParseType(const Json& json, std::string_view column) const {
    const std::string name(json.kind == Json::Kind::kString ? json.text : json.String("type"));
    if (name == "struct") return {.id = TypeId::kStruct, .children = ParseFields(json)};
    if (name == "udt") return ParseType(json["sqlType"], column);
    Type type;
    if (name == "array") {
      type.id = TypeId::kList;
      type.children.push_back(
          MakeField("element", json["elementType"], json["containsNull"], column));
    } else if (name == "map") {
      type.id = TypeId::kMap;
      type.children.push_back(MakeField("key", json["keyType"], {.text = "false"}, column));
      type.children.push_back(
          MakeField("value", json["valueType"], json["valueContainsNull"], column));
    } else if (const std::optional<Type> primitive = PrimitiveNamed(name)) {
      type = *primitive;
    } else {
      throw Error(ErrorCode::kUnsupported,
                  Cat("type \"", name, "\" of column \"", column, "\" is not supported"));
    }
    return type;
  }

  const ColumnMapping mapping_;
};

// Lowers letters beyond ASCII too, where the system knows them.
std::string FoldCase(std::string_view name) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::string folded;
  uint32_t code = 0;
  while (const size_t length = DecodeUtf8(name, &code)) {
    if (code >= 'A' && code <= 'Z') code += 'a' - 'A';
    AppendUtf8(folded, kUnicode != nullptr ? towlower_l(code, kUnicode) : code);
    name.remove_prefix(length);
  }
  return folded;
}

void CheckNames(const std::vector<Field>& fields) {
  std::unordered_map<std::string, std::string_view> seen;
  for (const Field& field : fields) {
    if (!IsValidUtf8(field.name)) {
      throw Error(ErrorCode::kInvalidArgument,
                  Cat("column name \"", field.name, "\" is not valid UTF-8"));
    }
    const auto [other, added] = seen.emplace(FoldCase(field.name), field.name);
    if (!added) {
      throw Error(
          ErrorCode::kInvalidArgument,
          Cat("column names \"", other->second, "\" and \"", field.name, "\" differ only in case"),
          "Delta requires names that are unique when case is ignored.");
    }
  }
}

// Each function takes the JSON that its subject had before, which may be null.
class SchemaWriter {
 public:
  SchemaWriter(std::string* out, ColumnMapping mapping) : json_(out), mapping_(mapping) {}

  void WriteStruct(const std::vector<Field>& fields, const Json& previous,
                   const std::string& prefix, int depth) {
    CheckNames(fields);
    std::unordered_map<std::string_view, const Json*> by_physical_name;
    for (const Json& field : previous["fields"].children) {
      const Json& physical_name = field["metadata"][kPhysicalNameKey];
      const bool mapped = mapping_ != ColumnMapping::kNone && !physical_name.null();
      by_physical_name[(mapped ? physical_name : field["name"]).text] = &field;
    }
    json_.BeginObject().Key("type").String("struct").Key("fields").BeginArray();
    for (const Field& field : fields) {
      const auto found = by_physical_name.find(field.physical_name);
      WriteField(field, found != by_physical_name.end() ? *found->second : none_, prefix, depth);
    }
    json_.EndArray().EndObject();
  }

 private:
  static bool HasType(const Json& field, const Type& type) {
    return !field.null() &&
           SchemaParser(ColumnMapping::kNone).ParseField(field).type.ToString() == type.ToString();
  }

  void WriteField(const Field& field, const Json& previous, const std::string& prefix, int depth) {
    if (mapping_ == ColumnMapping::kNone && field.physical_name != field.name) {
      throw Error(ErrorCode::kUnsupported,
                  Cat("renaming column \"", field.physical_name, "\" needs column mapping"));
    }
    const bool same_type = HasType(previous, field.type);
    json_.BeginObject().Key("name").String(field.name).Key("type");
    if (same_type && previous["type"]["type"].text == "udt") {
      json_.Raw(previous["type"].ToText());
    } else {
      WriteType(field.type, same_type ? previous["type"] : none_, prefix + field.name, depth + 1);
    }
    json_.Key("nullable").Bool(field.nullable).Key("metadata").BeginObject();
    if (!field.pg_type.empty()) json_.Key(kPgTypeKey).String(field.pg_type);
    if (mapping_ != ColumnMapping::kNone) {
      json_.Key(kIdKey).Int(field.field_id).Key(kPhysicalNameKey).String(field.physical_name);
    }
    for (const Json& entry : previous["metadata"].children) {
      const bool outdated = entry.key == kPgTypeKey || entry.key == kIdKey ||
                            entry.key == kPhysicalNameKey ||
                            (entry.key == kTypeChangesKey && !same_type);
      if (!outdated) json_.Key(entry.key).Raw(entry.ToText());
    }
    json_.EndObject().EndObject();
  }

  void WriteType(const Type& type, const Json& previous, const std::string& column, int depth) {
    if (depth > kMaxWrittenDepth) {
      throw Error(ErrorCode::kLimitExceeded, Cat("column \"", column, "\" is nested too deeply"));
    }
    const auto write_child = [&](std::string_view key, size_t index) {
      json_.Key(key);
      WriteType(type.children.at(index).type, previous[key], column, depth + 1);
    };
    if (type.id == TypeId::kStruct) {
      WriteStruct(type.children, previous, column + '.', depth);
    } else if (type.id == TypeId::kList) {
      json_.BeginObject().Key("type").String("array");
      write_child("elementType", 0);
      json_.Key("containsNull").Bool(type.children[0].nullable).EndObject();
    } else if (type.id == TypeId::kMap) {
      json_.BeginObject().Key("type").String("map");
      write_child("keyType", 0);
      write_child("valueType", 1);
      json_.Key("valueContainsNull").Bool(type.children[1].nullable).EndObject();
    } else if (PrimitiveNamed(type.ToString())) {
      json_.String(type.ToString());
    } else {
      throw Error(ErrorCode::kUnsupported, Cat("column \"", column, "\" has type ", type.ToString(),
                                               ", which Delta does not support"));
    }
  }

  JsonWriter json_;
  const ColumnMapping mapping_;
  const Json none_;
};

}  // namespace

Schema ParseSchema(std::string_view json, ColumnMapping mapping) {
  JsonParser parser;
  return SchemaParser(mapping).ParseFields(parser.Parse(json));
}

std::string FormatSchema(const Schema& schema, ColumnMapping mapping,
                         std::string_view previous_json) {
  JsonParser parser;
  const Json none;
  std::string text;
  SchemaWriter(&text, mapping)
      .WriteStruct(schema, previous_json.empty() ? none : parser.Parse(previous_json), "", 0);
  return text;
}

}  // namespace carbonlake::delta
