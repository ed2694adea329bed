#include "core/delta/column_change.h"

#include <strings.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/delta/features.h"
#include "core/delta/uuid.h"
#include "core/delta/value_text.h"
#include "core/delta/write_rules.h"

namespace carbonlake::delta {
namespace {

// For each field of the old schema, its index in the new one, or -1.
std::vector<int> Successors(const Schema& before, std::span<const int> origins) {
  std::vector<int> successors(before.size(), -1);
  for (int i = 0; i < std::ssize(origins); ++i) {
    if (origins[i] >= 0) successors.at(origins[i]) = i;
  }
  return successors;
}

// Errs towards yes, as it looks inside string literals too.
bool MentionsName(const std::string& expression, const std::string& name) {
  const auto in_word = [&](size_t at) {
    return at < expression.size() &&
           (std::isalnum(static_cast<unsigned char>(expression[at])) != 0 || expression[at] == '_');
  };
  for (size_t at = 0; at + name.size() <= expression.size(); ++at) {
    if (strncasecmp(&expression[at], name.c_str(), name.size()) == 0 &&
        (at == 0 || !in_word(at - 1)) && !in_word(at + name.size())) {
      return true;
    }
  }
  return false;
}

// An adopted table's constraints are Spark's SQL, which we do not edit.
void CheckNotInRules(const Field& field, int index, bool dropped, const std::vector<Rule>& rules) {
  for (const Rule& rule : rules) {
    const bool is_own = rule.field == index;
    if (is_own ? dropped : !MentionsName(rule.expression, field.name)) continue;
    throw Error(ErrorCode::kUnsupported,
                Cat("cannot change column \"", field.name, "\", on which Delta ",
                    rule.kind == Rule::Kind::kCheck ? "constraint" : "column", " \"", rule.name,
                    "\" depends"),
                Cat("Its expression is: ", rule.expression),
                "Release the table, and drop that with the engine that made it.");
  }
}

int32_t LargestId(const std::vector<Field>& fields) {
  int32_t largest = 0;
  for (const Field& field : fields) {
    largest = std::max({largest, field.field_id, LargestId(field.type.children)});
  }
  return largest;
}

// The elements of arrays and maps have none.
void NumberFields(std::vector<Field>& fields, bool in_struct, int32_t* last_id) {
  for (Field& field : fields) {
    if (in_struct && field.field_id < 0) {
      if (*last_id == INT32_MAX) throw Error(ErrorCode::kLimitExceeded, "no column ID is left");
      field.field_id = ++*last_id;
    }
    NumberFields(field.type.children, field.type.id == TypeId::kStruct, last_id);
  }
}

// A column that the table had keeps its physical name, so no file changes. A new one gets a name
// that no dropped column can have had.
void MapColumns(const TableDefinition& before, std::span<const int> origins,
                TableDefinition* after) {
  for (size_t i = 0; i < origins.size(); ++i) {
    Field& field = after->schema[i];
    if (origins[i] >= 0) {
      const Field& origin = before.schema[origins[i]];
      field.physical_name = origin.physical_name;
      if (origin.field_id >= 0) field.field_id = origin.field_id;
    } else if (field.field_id < 0) {
      field.physical_name = Cat("col-", FormatUuid(RandomUuidBytes()));
    }
  }
  auto& properties = after->metadata.configuration;
  const std::string& recorded = properties[kMaxColumnId];
  int32_t last_id = 0;
  std::from_chars(recorded.data(), recorded.data() + recorded.size(), last_id);
  last_id = std::max({last_id, LargestId(before.schema), LargestId(after->schema)});
  NumberFields(after->schema, /*in_struct=*/true, &last_id);
  properties[kMaxColumnId] = Cat(last_id);
  if (before.mapping == ColumnMapping::kNone) properties[kMappingMode] = "name";
}

void KeepPartitions(const TableDefinition& before, const std::vector<int>& successors,
                    TableDefinition* after) {
  after->is_partition.assign(after->schema.size(), false);
  for (size_t i = 0; i < before.partition_fields.size(); ++i) {
    const int field = successors[before.partition_fields[i]];
    if (field < 0) {
      throw Error(ErrorCode::kUnsupported, Cat("cannot drop partition column \"",
                                               before.metadata.partition_columns[i], '"'));
    }
    after->partition_fields[i] = field;
    after->is_partition[field] = true;
    after->metadata.partition_columns[i] = after->schema[field].name;
  }
}

}  // namespace

std::shared_ptr<const TableDefinition> ChangeColumns(const TableDefinition& before, Schema schema,
                                                     std::span<const int> origins,
                                                     std::string_view table_key) {
  const std::vector<Rule> rules = CheckWritable(before, /*removes_rows=*/false, table_key);
  const std::vector<int> successors = Successors(before.schema, origins);
  const auto after = std::make_shared<TableDefinition>(before);
  for (int i = 0; i < std::ssize(successors); ++i) {
    const Field& old = before.schema[i];
    const Field* field = successors[i] >= 0 ? &schema[successors[i]] : nullptr;
    const bool loses_name = field == nullptr || field->name != old.name;
    if (loses_name || field->type.ToString() != old.type.ToString()) {
      CheckNotInRules(old, i, field == nullptr, rules);
    }
    if (loses_name && after->mapping == ColumnMapping::kNone) after->mapping = ColumnMapping::kName;
  }

  after->id = TableDefinition::NewId();
  after->schema = std::move(schema);
  if (after->mapping != ColumnMapping::kNone) {
    MapColumns(before, origins, after.get());
  } else {
    for (Field& field : after->schema) field.physical_name = field.name;
  }
  KeepPartitions(before, successors, after.get());
  std::string& json = after->metadata.schema_json;
  json = FormatSchema(after->schema, after->mapping, before.metadata.schema_json);
  after->schema = ParseSchema(json, after->mapping);  // Exactly what a reader of the log will get.
  return after;
}

std::string_view ColumnOperation(const Schema& before, const Schema& after) {
  std::set<std::string_view> operations;
  size_t num_kept = 0;
  for (const Field& field : after) {
    const auto old = std::ranges::find(before, field.physical_name, &Field::physical_name);
    if (old == before.end()) {
      operations.insert("ADD COLUMNS");
      continue;
    }
    ++num_kept;
    if (old->name != field.name) operations.insert("RENAME COLUMN");
    if (old->nullable != field.nullable || old->pg_type != field.pg_type ||
        old->type.ToString() != field.type.ToString()) {
      operations.insert("CHANGE COLUMN");
    }
  }
  if (num_kept < before.size()) operations.insert("DROP COLUMNS");
  return operations.size() == 1 ? *operations.begin() : "UPDATE SCHEMA";
}

}  // namespace carbonlake::delta
