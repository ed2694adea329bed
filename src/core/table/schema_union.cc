#include "core/table/schema_union.h"

#include <strings.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/parquet/schema.h"

namespace carbonlake {
namespace {

// pandas gives a column that is all NULL in one file no type at all, which must not clash with its
// type in the next. A struct without fields, which no file yields, stands for that.
bool IsUntyped(const Type& type) { return type.id == TypeId::kStruct && type.children.empty(); }

void MarkUntyped(const parquet::FileSchema& file, const parquet::SchemaNode& parent,
                 std::vector<Field>* fields) {
  for (size_t i = 0; i < std::min(fields->size(), parent.children.size()); ++i) {
    Type& type = (*fields)[i].type;
    if (file.IsAlwaysNull(parent.children[i])) type = Type::Of(TypeId::kStruct);
    MarkUntyped(file, parent.children[i], &type.children);
  }
}

// Drops what only one file can vouch for.
void Generalize(std::vector<Field>* fields) {
  for (Field& field : *fields) {
    field.nullable = true;
    field.field_id = -1;
    if (IsUntyped(field.type)) field.type = Type::Of(TypeId::kString);
    Generalize(&field.type.children);
    if (field.type.id == TypeId::kMap) field.type.children.at(0).nullable = false;
  }
}

// The position of the only field that has `name` when case is ignored.
std::optional<size_t> FindSimilar(const std::vector<Field>& fields, const std::string& name) {
  std::optional<size_t> found;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (strcasecmp(fields[i].name.c_str(), name.c_str()) != 0) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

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

void MergeFields(const std::vector<Field>& fields, const std::string& prefix,
                 const std::string& key, std::vector<Field>* merged);

// Intervals and very long decimals are read as text, and only `pg_type` tells them from strings.
std::string TypeName(const Field& field) {
  return field.pg_type.empty() ? field.type.ToString() : field.pg_type;
}

void MergeField(const Field& field, const std::string& column, const std::string& key,
                Field* merged) {
  const Type& type = field.type;
  if (IsUntyped(type)) return;
  if (IsUntyped(merged->type)) {
    merged->type = type;
    merged->pg_type = field.pg_type;
  } else if (type.id == TypeId::kStruct && merged->type.id == TypeId::kStruct) {
    MergeFields(type.children, column + '.', key, &merged->type.children);
  } else if (type.nested() && type.id == merged->type.id) {
    for (size_t i = 0; i < type.children.size(); ++i) {
      MergeField(type.children[i], column, key, &merged->type.children.at(i));
    }
  } else if (field.pg_type.starts_with("numeric") && merged->pg_type.starts_with("numeric")) {
    if (field.pg_type != merged->pg_type) merged->pg_type = "numeric";
  } else if (auto common = CommonType(merged->type, type);
             common && field.pg_type == merged->pg_type) {
    merged->type = std::move(*common);
  } else {
    throw Error(ErrorCode::kTypeMismatch,
                Cat("column \"", column, "\" has type ", TypeName(field), " in \"", key, "\" and ",
                    TypeName(*merged), " in other files"),
                "No type holds the values of both exactly.",
                "Use a glob to attach the files that agree.");
  }
}

void MergeFields(const std::vector<Field>& fields, const std::string& prefix,
                 const std::string& key, std::vector<Field>* merged) {
  std::unordered_map<std::string, size_t> positions;
  for (size_t i = 0; i < merged->size(); ++i) positions.emplace((*merged)[i].name, i);
  const bool first = merged->empty();
  for (const Field& field : fields) {
    std::optional<size_t> position;
    if (const auto exact = positions.find(field.name); exact != positions.end()) {
      position = exact->second;
    } else if (!first && FindSimilar(fields, field.name)) {
      CheckCancel();
      position = FindSimilar(*merged, field.name);
    }
    if (position) {
      MergeField(field, prefix + field.name, key, &(*merged)[*position]);
    } else {
      merged->push_back(field);
    }
  }
}

}  // namespace

Schema SchemaUnion::ColumnsOf(const parquet::FileReader& reader) {
  Schema columns = reader.InferSchema();
  const parquet::FileSchema file(reader.metadata().schema);
  MarkUntyped(file, file.root(), &columns);
  return columns;
}

void SchemaUnion::Add(const Schema& columns, const std::string& key) {
  MergeFields(columns, "", key, &schema_);
}

Schema SchemaUnion::Finish() && {
  Generalize(&schema_);
  return std::move(schema_);
}

}  // namespace carbonlake
