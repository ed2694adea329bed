#include "core/table/past_version.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/deletion_vector.h"
#include "core/delta/features.h"
#include "core/delta/write_rules.h"
#include "core/store/overlap.h"
#include "core/table/delta_tables.h"

namespace carbonlake {
namespace {

// A query may need few of a version's files, and reports any that it misses.
constexpr size_t kSampledFiles = 64;

// The key of a data file or deletion vector that only `past` needs and that is gone, or nothing.
// Looks at about `limit` files, evenly spread.
std::string FindMissingFile(const DeltaSnapshot& past, const DeltaSnapshot& current, size_t limit) {
  std::vector<size_t> departed;
  const std::vector<std::optional<size_t>> matches = past.MatchFiles(current);
  for (size_t i = 0; i < matches.size(); ++i) {
    if (!matches[i] || past.At(i).VectorId() != current.At(*matches[i]).VectorId()) {
      departed.push_back(i);
    }
  }
  std::vector<std::string> keys;
  for (size_t i = 0; i < departed.size(); i += departed.size() / limit + 1) {
    keys.push_back(past.FileKey(departed[i]));
    if (const auto& vector = past.At(departed[i]).deletion_vector) {
      keys.push_back(delta::VectorKey(past.location().key, *vector));
    }
  }
  OverlapFor(keys.size(), [&](size_t i) {
    if (!keys[i].empty() && past.store()->Stat(keys[i])) keys[i].clear();
  });
  std::erase(keys, "");
  return keys.empty() ? "" : keys[0];
}

bool IsReadable(int64_t version, const DeltaSnapshot& current) {
  try {
    const auto snapshot = OpenDeltaTable(current.location(), version);
    return snapshot && FindMissingFile(*snapshot, current, SIZE_MAX).empty();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return false;
  }
}

void CheckFilesExist(const DeltaSnapshot& past, const DeltaSnapshot& current, size_t limit) {
  const std::string missing = FindMissingFile(past, current, limit);
  if (missing.empty()) return;
  // A vacuum takes the files that were removed before some time, so it spares the later versions.
  int64_t gone = past.state().version;
  int64_t left = current.state().version;
  while (left - gone > 1) {
    const int64_t middle = gone + (left - gone) / 2;
    (IsReadable(middle, current) ? left : gone) = middle;
  }
  throw Error(ErrorCode::kInvalidArgument,
              Cat("version ", past.state().version, " of Delta table \"", past.location().key,
                  "\" is no longer available: the oldest version left is ", left),
              Cat("File \"", missing, "\" is missing. It may have been vacuumed."));
}

[[noreturn]] void Refuse(ErrorCode code, std::string_view verb, const DeltaSnapshot& past,
                         std::string_view cause, std::string detail = {}) {
  throw Error(code,
              Cat("cannot ", verb, " version ", past.state().version, " of Delta table \"",
                  past.location().key, "\": ", cause),
              std::move(detail));
}

// A column keeps its physical name for life. Without column mapping, that is its name.
const Field* FindSame(const std::vector<Field>& fields, const Field& field) {
  const auto found = std::find_if(fields.begin(), fields.end(), [&](const Field& other) {
    return other.physical_name == field.physical_name;
  });
  return found != fields.end() ? &*found : nullptr;
}

// The most characters that a column of PostgreSQL's text or varchar takes. Nothing for other types.
std::optional<int> MaxCharacters(const Field& field) {
  constexpr std::string_view kVarchar = "character varying";
  const std::string_view name = field.pg_type;
  if (field.type.id != TypeId::kString) return std::nullopt;
  if (name.empty() || name == kVarchar) return std::numeric_limits<int>::max();
  if (!name.starts_with(kVarchar)) return std::nullopt;
  int length = 0;
  std::from_chars(name.data() + kVarchar.size() + 1, name.data() + name.size(), length);
  return length;
}

// Whether the values of `before` mean the same as `after`. A struct may gain and lose fields.
bool KeepsType(const Field& before, const Field& after, bool may_widen) {
  if (before.pg_type != after.pg_type) {
    const std::optional<int> length = MaxCharacters(before);
    return length && length <= MaxCharacters(after);
  }
  if (!before.type.nested() || !after.type.nested()) {
    return before.type == after.type || (may_widen && !before.type.nested() &&
                                         !after.type.nested() && CanWiden(before.type, after.type));
  }
  return before.type.id == after.type.id &&
         std::all_of(after.type.children.begin(), after.type.children.end(),
                     [&](const Field& child) {
                       const Field* same = FindSame(before.type.children, child);
                       return same == nullptr || KeepsType(*same, child, may_widen);
                     });
}

// The first of `after` that has become NOT NULL, or holds a field that has.
const Field* FindNewlyRequired(const std::vector<Field>& before, const std::vector<Field>& after,
                               bool only_within = false) {
  for (const Field& field : after) {
    const Field* same = FindSame(before, field);
    if (!only_within && !field.nullable && (same == nullptr || same->nullable)) return &field;
    if (same != nullptr && FindNewlyRequired(same->type.children, field.type.children) != nullptr) {
      return &field;
    }
  }
  return nullptr;
}

std::vector<std::string> PartitionNames(const delta::TableDefinition& table) {
  std::vector<std::string> names;
  names.reserve(table.partition_fields.size());
  for (const int field : table.partition_fields) names.push_back(table.schema[field].physical_name);
  return names;
}

std::string TypeText(const Field& field) {
  return field.pg_type.empty() ? field.type.ToString() : field.pg_type;
}

std::shared_ptr<const delta::TableDefinition> AlignDefinition(
    const DeltaSnapshot& past, const delta::TableDefinition& current) {
  const delta::TableDefinition& before = *past.state().definition;
  if (before.mapping != delta::ColumnMapping::kNone &&
      current.mapping == delta::ColumnMapping::kNone) {
    Refuse(ErrorCode::kUnsupported, "read", past, "its column mapping has since been removed");
  }
  const bool may_widen = delta::HasFeature(current.protocol, "typeWidening") ||
                         delta::HasFeature(current.protocol, "typeWidening-preview");
  const auto table = std::make_shared<delta::TableDefinition>(current);
  table->id = delta::TableDefinition::NewId();
  table->mapping = before.mapping;
  table->partition_fields.clear();
  for (int i = 0; i < std::ssize(table->schema); ++i) {
    Field& field = table->schema[i];
    const Field* same = FindSame(before.schema, field);
    if (same != nullptr && !KeepsType(*same, field, may_widen)) {
      Refuse(ErrorCode::kTypeMismatch, "read", past,
             Cat("the type of column \"", field.name, "\" has changed since"),
             Cat("It was ", TypeText(*same), ", and is now ", TypeText(field), '.'));
    }
    field.nullable = same == nullptr || same->nullable;
    table->is_partition[i] = same != nullptr && before.is_partition[same - before.schema.data()];
    if (table->is_partition[i]) table->partition_fields.push_back(i);
  }
  return table;
}

}  // namespace

void CheckNotVacuumed(const DeltaSnapshot& past, const DeltaSnapshot& current) {
  CheckFilesExist(past, current, kSampledFiles);
}

std::shared_ptr<const DeltaSnapshot> AlignColumns(const std::shared_ptr<const DeltaSnapshot>& past,
                                                  const DeltaSnapshot& current) {
  const delta::TableDefinition& before = *past->state().definition;
  const delta::TableDefinition& after = *current.state().definition;
  if (before.schema == after.schema) return past;
  delta::TableState state = past->state();
  state.definition = AlignDefinition(*past, after);
  return std::make_shared<const DeltaSnapshot>(past->location(), std::move(state));
}

void CheckRestorable(const DeltaSnapshot& past, const DeltaSnapshot& current) {
  const std::string& key = current.location().key;
  const delta::TableDefinition& before = *past.state().definition;
  const delta::TableDefinition& after = *current.state().definition;
  const auto refuse = [&](const std::string& cause) {
    Refuse(ErrorCode::kUnsupported, "restore", past, cause,
           "A restore brings back rows, and keeps the table's present definition.");
  };
  const std::vector<delta::Rule> rules = delta::CheckWritable(after, /*removes_rows=*/true, key);
  if (past.size() == 0) return;
  if (PartitionNames(before) != PartitionNames(after)) refuse("its partitioning has changed since");
  const bool host_checks_columns = delta::HasFeature(after.protocol, delta::kManagedFeature);
  if (const Field* field = FindNewlyRequired(before.schema, after.schema, host_checks_columns)) {
    refuse(Cat("column \"", field->name, "\" has since become NOT NULL"));
  }
  const std::vector<delta::Rule> obeyed = delta::CheckWritable(before, /*removes_rows=*/false, key);
  for (const delta::Rule& rule : rules) {
    if (std::find(obeyed.begin(), obeyed.end(), rule) == obeyed.end()) {
      refuse(Cat("constraint \"", rule.name, "\" was added since"));
    }
  }
  CheckFilesExist(past, current, SIZE_MAX);
}

}  // namespace carbonlake
