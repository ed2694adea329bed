#include "core/delta/stats.h"

#include <algorithm>
#include <map>

#include "core/base/json_writer.h"
#include "core/delta/utf8.h"
#include "core/delta/value_text.h"

namespace carbonlake::delta {
namespace {

constexpr size_t kMaxStringBytes = 64;

// JSON values by column. The order keeps the fields of a struct together.
using Section = std::map<ColumnPath, std::string>;

// A short, valid string that exceeds everything that starts with `prefix`.
std::optional<std::string> Successor(std::string_view prefix) {
  while (!prefix.empty()) {
    size_t start = prefix.size() - 1;
    while ((prefix[start] & 0xC0) == 0x80) --start;
    uint32_t code = 0;
    DecodeUtf8(prefix.substr(start), &code);
    prefix = prefix.substr(0, start);
    if (code == kMaxCodePoint) continue;
    std::string successor(prefix);
    AppendUtf8(successor, IsSurrogate(code + 1) ? 0xE000 : code + 1);
    return successor;
  }
  return std::nullopt;
}

std::optional<std::string> StringBound(std::string_view value, bool upper) {
  const std::string_view prefix = ValidUtf8Prefix(value.substr(0, kMaxStringBytes));
  if (upper && prefix.size() < value.size()) return Successor(prefix);
  return std::string(prefix);
}

std::optional<std::string> TimestampBound(int64_t micros, bool upper, bool utc) {
  if (upper && __builtin_add_overflow(micros, 999, &micros)) return std::nullopt;
  std::optional<std::string> text = FormatTimestamp(micros, 3);
  if (text && utc) *text += 'Z';
  return text;
}

std::optional<std::string> Quoted(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  std::string json;
  AppendJsonString(json, *text);
  return json;
}

std::optional<std::string> BoundJson(const Value& value, const Type& type, bool upper) {
  if (IsNull(value)) return std::nullopt;
  if (type.integer() || type.id == TypeId::kDecimal) {
    return FormatDecimal(std::get<Int128>(value), type.scale);
  }
  switch (type.id) {
    case TypeId::kBool:
      return std::get<Int128>(value) != 0 ? "true" : "false";
    case TypeId::kFloat:  // With a double's digits, which stay true if the column is widened.
    case TypeId::kDouble: {
      const double real = std::get<double>(value);
      if (!std::isfinite(real)) return std::nullopt;
      if (real == 0) return upper ? "0.0" : "-0.0";
      return FormatDouble(real);
    }
    case TypeId::kDate:
      return Quoted(FormatDate(static_cast<int64_t>(std::get<Int128>(value))));
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
      return Quoted(TimestampBound(static_cast<int64_t>(std::get<Int128>(value)), upper,
                                   type.id == TypeId::kTimestamp));
    case TypeId::kString:
      return Quoted(StringBound(std::get<std::string>(value), upper));
    default:
      return std::nullopt;
  }
}

void WriteSection(JsonWriter& json, std::string_view name, const Schema& schema,
                  const Section& section) {
  json.Key(name).BeginObject();
  ColumnPath open;  // The struct whose object is being written.
  for (const auto& [path, value] : section) {
    while (open.size() >= path.size() || !std::equal(open.begin(), open.end(), path.begin())) {
      json.EndObject();
      open.pop_back();
    }
    while (open.size() + 1 < path.size()) {
      open.push_back(path[open.size()]);
      json.Key(FieldAt(schema, open).physical_name).BeginObject();
    }
    json.Key(FieldAt(schema, path).physical_name).Raw(value);
  }
  for (size_t i = 0; i <= open.size(); ++i) json.EndObject();
}

}  // namespace

std::string FormatStats(const Schema& schema, uint64_t num_rows,
                        const std::vector<ColumnStats>& columns) {
  Section minimums;
  Section maximums;
  Section null_counts;
  for (const ColumnStats& column : columns) {
    const Type& type = FieldAt(schema, column.path).type;
    if (type.id == TypeId::kStruct) continue;  // Its place in the JSON belongs to its fields.
    if (column.null_count) null_counts[column.path] = std::to_string(*column.null_count);
    if (type.floating() && column.has_non_finite) continue;
    // Both or neither, since some readers take a lone bound for a pair.
    auto min = BoundJson(column.min, type, /*upper=*/false);
    auto max = BoundJson(column.max, type, /*upper=*/true);
    if (!min || !max) continue;
    minimums[column.path] = std::move(*min);
    maximums[column.path] = std::move(*max);
  }
  std::string text;
  JsonWriter json(&text);
  json.BeginObject().Key("numRecords").Int(static_cast<int64_t>(num_rows));
  WriteSection(json, "minValues", schema, minimums);
  WriteSection(json, "maxValues", schema, maximums);
  WriteSection(json, "nullCount", schema, null_counts);
  json.EndObject();
  return text;
}

}  // namespace carbonlake::delta
