#include "core/delta/file_bounds.h"

#include <algorithm>
#include <charconv>

#include "core/base/error.h"
#include "core/delta/features.h"
#include "core/delta/value_text.h"

namespace carbonlake::delta {
namespace {

// The decimal digits that survive a trip through a double.
constexpr int kDoubleDigits = 15;

// Until 1972 some zones were offset by seconds, which Spark leaves out of its statistics.
constexpr int64_t kWholeMinuteZonesMicros = 740 * kMicrosPerDay;

// Spark gives a binary partition value as the text of its bytes. delta-rs spells each byte out as
// a backslash, "u00" and two hex digits.
std::optional<std::string> UnescapeBinary(std::string_view text) {
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(6)) {
    uint8_t byte = 0;
    if (text.size() < 6 || !text.starts_with("\\u00") ||
        std::from_chars(text.data() + 4, text.data() + 6, byte, 16).ptr != text.data() + 6) {
      return std::nullopt;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// A maximum may be only the start of the real one. Spark then appends a character meant to sort
// last, but for years that was U+FFFD, which does not. No UTF-8 holds the byte 0xFF.
std::string StringMaximum(std::string_view text) {
  constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
  if (text.ends_with(kReplacement)) text.remove_suffix(kReplacement.size());
  return Cat(text, '\xFF');
}

// How far the true bound may lie beyond an integer that a writer recorded as `text`.
Int128 Slack(Int128 value, std::string_view text, const Type& type, bool upper) {
  if (type.id == TypeId::kDecimal && type.precision > kDoubleDigits) {
    // delta-rs takes decimals through a double, with an error of a few units in its last place.
    return (value < 0 ? -value : value) / PowerOfTen(kDoubleDigits - 1);
  }
  if (type.id != TypeId::kTimestamp && type.id != TypeId::kTimestampNtz) return 0;
  if (type.id == TypeId::kTimestamp && value < kWholeMinuteZonesMicros && !text.ends_with('Z')) {
    return 60'000'000;
  }
  // Cut to milliseconds, by some writers toward 1970.
  return upper || value <= 0 ? 999 : 0;
}

Value IntegerBound(Int128 value, std::string_view text, const Type& type, bool upper) {
  const Int128 slack = Slack(value, text, type, upper);
  value += upper ? slack : -slack;
  if (type.id == TypeId::kDecimal) {
    const Int128 largest = PowerOfTen(type.precision) - 1;
    return std::clamp(value, -largest, largest);
  }
  return value == static_cast<int64_t>(value) ? Value(value) : Value();
}

}  // namespace

std::optional<Value> ParsePartitionValue(const AddFile& file, const Field& field) {
  const std::string_view text = file.partition_values.Find(field.physical_name).value_or("");
  if (text.empty()) return Value();
  if (field.type.id == TypeId::kBinary) {
    if (std::optional<std::string> bytes = UnescapeBinary(text)) return Value(std::move(*bytes));
  }
  return ParseValue(text, field.type, Rounding::kExact);
}

std::string PartitionKey(const TableDefinition& table, const AddFile& file) {
  std::string key;
  for (const int index : table.partition_fields) {
    const Field& field = table.schema[index];
    const std::optional<Value> value = ParsePartitionValue(file, field);
    const std::string text =
        value && !IsNull(*value) ? FormatPartitionValue(*value, field.type).value_or("") : "";
    key += Cat(text.size(), ':', text);
  }
  return key;
}

BoundsReader::BoundsReader(const TableDefinition& table, const ColumnPath& path)
    : field_(FieldAt(table.schema, path)),
      is_partition_(table.is_partition.at(path[0])),
      may_be_widened_(HasFeature(table.protocol, "typeWidening") ||
                      HasFeature(table.protocol, "typeWidening-preview")) {
  ColumnPath prefix;
  for (const int index : path) {
    prefix.push_back(index);
    physical_path_.push_back(FieldAt(table.schema, prefix).physical_name);
  }
}

Bounds BoundsReader::Read(const AddFile& file) {
  if (is_partition_) {
    const std::optional<Value> value = ParsePartitionValue(file, field_);
    return value ? Bounds::Exactly(*value) : Bounds();
  }
  if (file.stats.empty()) return {};
  try {
    return ReadStats(file);
  } catch (const Error&) {
    return {};
  }
}

Bounds BoundsReader::ReadStats(const AddFile& file) {
  const Json& stats = parser_.ParseAlong(file.stats, physical_path_);
  Bounds bounds{.min = ReadBound(stats["minValues"], /*upper=*/false),
                .max = ReadBound(stats["maxValues"], /*upper=*/true)};
  if (!IsNull(bounds.min) && !IsNull(bounds.max) && Compare(bounds.min, bounds.max) > 0) return {};
  // These two counts are the ones that stay true as rows are deleted.
  const int64_t null_count = stats.IntOr("nullCount", -1);
  bounds.may_have_null = null_count != 0;
  bounds.may_have_value = null_count < 0 || null_count != file.num_records;
  return bounds;
}

Value BoundsReader::ReadBound(const Json& json, bool upper) const {
  const Type& type = field_.type;
  if (json.null() || type.id == TypeId::kBinary) return {};
  if (type.id == TypeId::kString) {
    if (json.kind != Json::Kind::kString) return {};
    return upper ? StringMaximum(json.text) : std::string(json.text);
  }
  const Rounding outward = upper ? Rounding::kUp : Rounding::kDown;
  const std::optional<Value> value = ParseValue(json.text, type, outward);
  if (!value) return {};
  if (!type.floating()) return IntegerBound(std::get<Int128>(*value), json.text, type, upper);
  const double real = std::get<double>(*value);
  if (std::isnan(real)) return {};
  if (!may_be_widened_) return real;
  // The file may hold floats, whose shortest text reads as a different double.
  const double narrow = std::get<double>(
      ParseValue(json.text, Type::Of(TypeId::kFloat), outward).value_or(Value(real)));
  return upper ? std::max(real, narrow) : std::min(real, narrow);
}

}  // namespace carbonlake::delta
