#include "core/table/schema_union.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/base/error.h"

namespace carbonlake {
namespace {

std::optional<Type> CommonType(const Type& a, const Type& b) {
  const auto holds_both = [&](const Type& type) { return CanWiden(a, type) && CanWiden(b, type); };
  for (const Type& type : {a, b, Type::Of(TypeId::kDouble)}) {
    if (holds_both(type)) return type;
  }
  const int scale = std::max(a.scale, b.scale);
  for (int precision = std::max(scale, 1); precision <= kMaxDecimalDigits; ++precision) {
    if (holds_both(Type::Decimal(precision, scale))) return Type::Decimal(precision, scale);
  }
  return std::nullopt;
}

// The field without what only one file can vouch for.
Field Loosen(Field field) {
  field.nullable = true;
  field.field_id = -1;
  field.physical_name = field.name;
  for (Field& child : field.type.children) child = Loosen(std::move(child));
  return field;
}

void MergeFields(const std::vector<Field>& fields, const std::string& prefix,
                 const std::string& key, std::vector<Field>* merged);

void MergeType(const Type& type, const std::string& column, const std::string& key, Type* merged) {
  if (type.id == TypeId::kStruct && merged->id == TypeId::kStruct) {
    MergeFields(type.children, column + '.', key, &merged->children);
  } else if (type.nested() && type.id == merged->id) {
    for (size_t i = 0; i < type.children.size(); ++i) {
      MergeType(type.children[i].type, column, key, &merged->children.at(i).type);
    }
  } else if (std::optional<Type> common = CommonType(*merged, type)) {
    *merged = std::move(*common);
  } else {
    throw Error(ErrorCode::kTypeMismatch,
                Cat("column \"", column, "\" has type ", type.ToString(), " in \"", key, "\" and ",
                    merged->ToString(), " in other files"),
                "No type holds the values of both exactly.",
                "Use a glob to attach the files that agree.");
  }
}

void MergeFields(const std::vector<Field>& fields, const std::string& prefix,
                 const std::string& key, std::vector<Field>* merged) {
  std::unordered_map<std::string, size_t> positions;
  for (size_t i = 0; i < merged->size(); ++i) positions.emplace((*merged)[i].name, i);
  std::vector<bool> seen(merged->size() + fields.size());
  for (const Field& field : fields) {
    const auto [position, added] = positions.emplace(field.name, merged->size());
    if (seen[position->second]) {
      throw Error(ErrorCode::kUnsupported,
                  Cat("file \"", key, "\" has two columns named \"", prefix, field.name, '"'));
    }
    seen[position->second] = true;
    if (added) {
      merged->push_back(Loosen(field));
    } else {
      MergeType(field.type, prefix + field.name, key, &(*merged)[position->second].type);
    }
  }
}

}  // namespace

void MergeSchema(const Schema& file_schema, const std::string& key, Schema* schema) {
  MergeFields(file_schema, "", key, schema);
}

}  // namespace carbonlake
