#include "core/parquet/write/file_schema.h"

#include "core/base/error.h"
#include "core/parquet/limits.h"

namespace carbonlake::parquet {
namespace {

// Keeps levels within a byte, and files within what other readers accept.
constexpr size_t kMaxDepth = 96;
constexpr int kMaxInt32Digits = 9;

int BytesForDigits(int digits) {
  int bytes = 1;
  while (bytes < 16 && PowerOfTen(digits) > Int128{1} << (8 * bytes - 1)) ++bytes;
  return bytes;
}

void DescribeDecimal(const Type& type, SchemaElement* element) {
  if (type.precision <= kMaxInt32Digits) {
    element->type = PhysicalType::kInt32;
  } else if (type.precision <= kMaxInt64Digits) {
    element->type = PhysicalType::kInt64;
  } else {
    element->type = PhysicalType::kFixedLenByteArray;
    element->type_length = BytesForDigits(type.precision);
  }
  element->converted_type = ConvertedType::kDecimal;
  element->precision = type.precision;
  element->scale = type.scale;
  element->logical_type = {
      .kind = LogicalKind::kDecimal, .scale = type.scale, .precision = type.precision};
}

// Sets the physical type, and both generations of annotation. False if Delta has no such type.
bool DescribeScalar(const Type& type, SchemaElement* element) {
  const auto set = [&](PhysicalType physical, std::optional<ConvertedType> converted = {},
                       std::optional<LogicalType> logical = {}) {
    element->type = physical;
    element->converted_type = converted;
    element->logical_type = logical;
    return true;
  };
  switch (type.id) {
    case TypeId::kBool:
      return set(PhysicalType::kBoolean);
    case TypeId::kInt8:
      return set(PhysicalType::kInt32, ConvertedType::kInt8,
                 LogicalType{.kind = LogicalKind::kInteger, .bit_width = 8});
    case TypeId::kInt16:
      return set(PhysicalType::kInt32, ConvertedType::kInt16,
                 LogicalType{.kind = LogicalKind::kInteger, .bit_width = 16});
    case TypeId::kInt32:
      return set(PhysicalType::kInt32);
    case TypeId::kInt64:
      return set(PhysicalType::kInt64);
    case TypeId::kFloat:
      return set(PhysicalType::kFloat);
    case TypeId::kDouble:
      return set(PhysicalType::kDouble);
    case TypeId::kDecimal:
      DescribeDecimal(type, element);
      return true;
    case TypeId::kDate:
      return set(PhysicalType::kInt32, ConvertedType::kDate, LogicalType{LogicalKind::kDate});
    case TypeId::kTimestamp:
      return set(PhysicalType::kInt64, ConvertedType::kTimestampMicros,
                 LogicalType{.kind = LogicalKind::kTimestamp, .is_adjusted_to_utc = true});
    case TypeId::kTimestampNtz:
      return set(PhysicalType::kInt64, {}, LogicalType{LogicalKind::kTimestamp});
    case TypeId::kString:
      return set(PhysicalType::kByteArray, ConvertedType::kUtf8, LogicalType{LogicalKind::kString});
    case TypeId::kBinary:
      return set(PhysicalType::kByteArray);
    default:
      return false;
  }
}

[[noreturn]] void Refuse(const WrittenSchema& schema, const WrittenLeaf& at, std::string detail) {
  throw Error(ErrorCode::kUnsupported,
              Cat("cannot write column \"", schema.fields[at.path[0]].name, '"'),
              std::move(detail));
}

void AddField(const Field& field, const std::string& name, bool nullable, WrittenLeaf at,
              WrittenSchema* schema);

// The middle level of the standard three, and what is below it.
void AddRepeated(const Type& type, WrittenLeaf at, WrittenSchema* schema) {
  const bool list = type.id == TypeId::kList;
  at.path_in_schema.emplace_back(list ? "list" : "key_value");
  ++at.max_definition;
  ++at.max_repetition;
  schema->elements.push_back({.repetition_type = Repetition::kRepeated,
                              .name = at.path_in_schema.back(),
                              .num_children = list ? 1 : 2});
  if (!list) AddField(type.children.front(), "key", false, at, schema);
  const Field& item = type.children.back();
  AddField(item, list ? "element" : "value", item.nullable, at, schema);
}

// `at` describes the field's parent.
void AddField(const Field& field, const std::string& name, bool nullable, WrittenLeaf at,
              WrittenSchema* schema) {
  const Type& type = field.type;
  at.path_in_schema.push_back(name);
  if (at.path_in_schema.size() > kMaxDepth) Refuse(*schema, at, "Its type is nested too deeply.");
  if (schema->elements.size() >= kMaxSchemaElements) {
    Refuse(*schema, at, Cat("The table has more than ", kMaxSchemaElements, " nested fields."));
  }
  if (nullable) ++at.max_definition;
  SchemaElement& element = schema->elements.emplace_back();
  element.repetition_type = nullable ? Repetition::kOptional : Repetition::kRequired;
  element.name = name;
  if (field.field_id >= 0) element.field_id = field.field_id;

  if (type.id == TypeId::kStruct) {
    if (type.children.empty()) Refuse(*schema, at, "Parquet has no struct without fields.");
    element.num_children = type.children.size();
    at.path.push_back(0);
    for (const Field& child : type.children) {
      AddField(child, child.physical_name, child.nullable, at, schema);
      ++at.path.back();
    }
  } else if (type.nested()) {
    const bool list = type.id == TypeId::kList;
    element.num_children = 1;
    element.converted_type = list ? ConvertedType::kList : ConvertedType::kMap;
    element.logical_type = {.kind = list ? LogicalKind::kList : LogicalKind::kMap};
    AddRepeated(type, std::move(at), schema);
  } else {
    if (!DescribeScalar(type, &element)) {
      Refuse(*schema, at, Cat("Writing type ", type.ToString(), " is not supported."));
    }
    at.type = type;
    at.physical = element.type.value_or(at.physical);
    at.fixed_bytes = element.type_length.value_or(0);
    schema->leaves.push_back(std::move(at));
  }
}

}  // namespace

WrittenSchema::WrittenSchema(Schema table_fields) : fields(std::move(table_fields)) {
  if (fields.empty()) {
    throw Error(ErrorCode::kUnsupported, "cannot write rows that have no columns");
  }
  elements.push_back({.name = "schema", .num_children = static_cast<int32_t>(fields.size())});
  for (int i = 0; i < static_cast<int>(fields.size()); ++i) {
    first_leaf.push_back(static_cast<int>(leaves.size()));
    AddField(fields[i], fields[i].physical_name, fields[i].nullable, {.path = {i}}, this);
  }
  first_leaf.push_back(static_cast<int>(leaves.size()));
}

}  // namespace carbonlake::parquet
