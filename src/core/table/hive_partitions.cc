#include "core/table/hive_partitions.h"

#include <strings.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/value_text.h"

namespace carbonlake {
namespace {

constexpr std::string_view kNullValue = "__HIVE_DEFAULT_PARTITION__";

struct ColumnText {
  std::string name;
  std::vector<std::optional<std::string>> texts;  // For each file. Empty text is NULL.
};

// Hive lowers the names in its folders.
bool SameName(const std::string& a, const std::string& b) {
  return strcasecmp(a.c_str(), b.c_str()) == 0;
}

std::vector<ColumnText> SplitPaths(const ParquetListing& listing) {
  std::vector<ColumnText> columns;
  const size_t root_size = JoinKey(listing.root, "").size();
  for (size_t file = 0; file < listing.objects.size(); ++file) {
    CheckCancel();
    std::string_view rest = std::string_view(listing.objects[file].key).substr(root_size);
    for (size_t slash = 0; (slash = rest.find('/')) != std::string_view::npos;) {
      const std::string_view folder = rest.substr(0, slash);
      rest.remove_prefix(slash + 1);
      const size_t equals = folder.find('=');
      if (equals == 0 || equals == std::string_view::npos) continue;
      const std::string name = PercentDecode(folder.substr(0, equals));
      auto column = std::find_if(columns.begin(), columns.end(), [&](const ColumnText& other) {
        return SameName(other.name, name);
      });
      if (column == columns.end()) {
        column = columns.insert(column, {name});
        column->texts.resize(listing.objects.size());
      }
      const std::string_view text = folder.substr(equals + 1);
      column->texts[file] = text == kNullValue ? "" : PercentDecode(text);
    }
  }
  return columns;
}

// Whether `text` is plainly a value of the type. "007" and "1e3" are names, not numbers.
bool Spells(const std::string& text, TypeId id) {
  const std::optional<Value> value = delta::ParseValue(text, Type::Of(id), delta::Rounding::kExact);
  if (!value) return false;
  const Int128 number = std::get<Int128>(*value);
  if (id == TypeId::kDate) return delta::FormatDate(static_cast<int64_t>(number)) == text;
  if (id == TypeId::kTimestamp) {
    return text.find(':') != std::string::npos &&
           delta::FormatTimestamp(static_cast<int64_t>(number), 6).has_value();
  }
  return delta::FormatDecimal(number, 0) == text;
}

Type InferType(const ColumnText& column) {
  const auto is_null = [](const std::optional<std::string>& text) {
    return !text || text->empty();
  };
  if (!std::all_of(column.texts.begin(), column.texts.end(), is_null)) {
    for (const TypeId id : {TypeId::kInt32, TypeId::kInt64, TypeId::kDate, TypeId::kTimestamp}) {
      const auto fits = [&](const auto& text) { return is_null(text) || Spells(*text, id); };
      if (std::all_of(column.texts.begin(), column.texts.end(), fits)) return Type::Of(id);
    }
  }
  return Type::Of(TypeId::kString);
}

Value ParseText(const std::string& text, const Field& field, const std::string& key) {
  if (text.empty()) return {};
  std::optional<Value> value = delta::ParseValue(text, field.type, delta::Rounding::kExact);
  if (value) return std::move(*value);
  throw Error(
      ErrorCode::kTypeMismatch,
      Cat("partition value \"", text, "\" in \"", key, "\" is not a valid ", field.type.ToString()),
      Cat("The files hold column \"", field.name, "\" with that type."));
}

}  // namespace

std::vector<HivePartition> FindHivePartitions(const ParquetListing& listing, Schema* schema) {
  std::vector<HivePartition> partitions;
  for (const ColumnText& column : SplitPaths(listing)) {
    auto field = std::find_if(schema->begin(), schema->end(), [&](const Field& other) {
      return SameName(other.name, column.name);
    });
    if (field == schema->end()) {
      field = schema->insert(
          field, {.name = column.name, .type = InferType(column), .physical_name = column.name});
    }
    HivePartition& partition = partitions.emplace_back();
    partition.field = static_cast<int>(field - schema->begin());
    partition.values.resize(column.texts.size());
    for (size_t file = 0; file < column.texts.size(); ++file) {
      if (const std::optional<std::string>& text = column.texts[file]) {
        partition.values[file] = ParseText(*text, *field, listing.objects[file].key);
      }
    }
  }
  return partitions;
}

}  // namespace carbonlake
