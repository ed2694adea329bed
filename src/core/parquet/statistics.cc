#include "core/parquet/statistics.h"

#include <charconv>
#include <cmath>

namespace carbonlake::parquet {
namespace {

using Source = Converter::Source;

constexpr int64_t kUnknownCount = -1;

// Until it was renamed parquet-cpp-arrow, in version 4.
constexpr std::string_view kEarlyArrow = "parquet-cpp version ";

// What follows `writer` in the footer's name for its writer. Nothing if it names another.
std::optional<std::string_view> VersionOf(std::string_view writer, const File& file) {
  const std::optional<std::string>& created_by = file.metadata.created_by;
  if (!created_by || !created_by->starts_with(writer)) return std::nullopt;
  return std::string_view(*created_by).substr(writer.size());
}

// Before version 6, Arrow counted no NULLs in the strings of a dictionary array, such as a pandas
// category.
bool MayOmitNulls(const LeafColumn& column) {
  if (column.leaf().physical != PhysicalType::kByteArray) return false;
  if (VersionOf(kEarlyArrow, column.file())) return true;
  const auto version = VersionOf("parquet-cpp-arrow version ", column.file());
  if (!version) return false;
  int major = 0;
  std::from_chars(version->data(), version->data() + version->size(), major);
  return major < 6;
}

// Parquet.Net has moved the bounds of timestamps, but not the values, by its machine's time zone.
bool MayShiftBounds(const LeafColumn& column) {
  return column.leaf().logical.kind == LogicalKind::kTimestamp &&
         VersionOf("Parquet.Net", column.file());
}

// Whether min_value, max_value and the column index follow the order in which we compare.
bool HasKnownOrder(const LeafColumn& column) {
  const FileMetadata& metadata = column.file().metadata;
  const Converter& converter = *column.converter();
  if (metadata.column_orders.size() != column.file().schema.leaves().size()) return false;
  const ColumnOrder order = metadata.column_orders[column.index()];
  if (order == ColumnOrder::kIeee754Total) return converter.from_floating();
  if (order != ColumnOrder::kTypeDefined || converter.source() == Source::kInt96) return false;
  // This writer misordered binary decimals.
  if (converter.source() == Source::kBigEndian) return !VersionOf(kEarlyArrow, column.file());
  const LogicalKind kind = column.leaf().logical.kind;
  return kind >= LogicalKind::kNone && kind <= LogicalKind::kFloat16;
}

// Whether the deprecated min and max, which compare as signed, do.
bool HasSignedOrder(const Converter& converter) {
  const Source source = converter.source();
  return source == Source::kBool || source == Source::kInt32 || source == Source::kInt64 ||
         source == Source::kFloat || source == Source::kDouble;
}

Bounds FromCounts(const LeafColumn& column, int64_t rows, int64_t nulls, int64_t nans) {
  if (column.leaf().max_definition == 0) nulls = 0;
  return {.may_have_null = !RulesOutNulls(column, nulls),
          .may_have_value = nulls != rows,
          .may_have_nan = column.converter()->from_floating() && nans != 0};
}

bool IsNan(const Value& value) {
  const auto* real = std::get_if<double>(&value);
  return real != nullptr && std::isnan(*real);
}

void SetRange(const LeafColumn& column, std::string_view stored_min, std::string_view stored_max,
              Bounds* bounds) {
  if (MayShiftBounds(column)) return;
  const Converter& converter = *column.converter();
  Value min = converter.ConvertOne(stored_min);
  Value max = converter.ConvertOne(stored_max);
  // A writer that let NaN into one bound may have compared wrongly for the other.
  if (IsNan(min) || IsNan(max) || IsNull(min) || IsNull(max) || Compare(min, max) > 0) return;
  bounds->min = std::move(min);
  bounds->max = std::move(max);
}

}  // namespace

bool RulesOutNulls(const LeafColumn& column, int64_t null_count) {
  if (column.leaf().max_definition == 0) return true;
  return null_count == 0 && column.leaf().counts_all_nulls() && !MayOmitNulls(column);
}

Bounds BoundsOfChunk(const LeafColumn& column, int row_group) {
  const int64_t rows = column.file().metadata.row_groups.at(row_group).num_rows;
  const auto& metadata = column.chunk(row_group).meta_data;
  if (!metadata || !metadata->statistics || metadata->type != column.leaf().physical) {
    return FromCounts(column, rows, kUnknownCount, kUnknownCount);
  }
  const Statistics& statistics = *metadata->statistics;
  Bounds bounds = FromCounts(column, rows, statistics.null_count.value_or(kUnknownCount),
                             statistics.nan_count.value_or(kUnknownCount));
  if (statistics.min_value && statistics.max_value && HasKnownOrder(column)) {
    SetRange(column, *statistics.min_value, *statistics.max_value, &bounds);
  } else if (statistics.min && statistics.max && HasSignedOrder(*column.converter())) {
    SetRange(column, *statistics.min, *statistics.max, &bounds);
  }
  return bounds;
}

ChunkSummary SummarizeChunk(const LeafColumn& column, int row_group) {
  ChunkSummary summary;
  const Leaf& leaf = column.leaf();
  if (leaf.max_definition == 0) summary.num_nulls = 0;
  const auto& metadata = column.chunk(row_group).meta_data;
  if (!metadata || !metadata->statistics || metadata->type != leaf.physical) return summary;
  const Statistics& statistics = *metadata->statistics;
  const int64_t nulls = statistics.null_count.value_or(kUnknownCount);
  if (!summary.num_nulls && nulls >= 0 && RulesOutNulls(column, 0) &&
      nulls <= column.file().metadata.row_groups[row_group].num_rows) {
    summary.num_nulls = nulls;
  }
  // Writers shorten only bytes, and older ones without saying so.
  const bool whole = leaf.physical < PhysicalType::kByteArray;
  summary.exact_bounds = statistics.is_min_value_exact.value_or(whole) &&
                         statistics.is_max_value_exact.value_or(whole) &&
                         !IsNull(BoundsOfChunk(column, row_group).min);
  return summary;
}

std::vector<PageBounds> BoundsOfPages(const LeafColumn& column, const ColumnIndex& index,
                                      const std::vector<uint32_t>& first_rows) {
  const size_t count = first_rows.size() - 1;
  if (index.null_pages.size() != count || index.min_values.size() != count ||
      index.max_values.size() != count) {
    return {};
  }
  const bool ordered = HasKnownOrder(column);
  std::vector<PageBounds> pages(count);
  for (size_t i = 0; i < count; ++i) {
    const int64_t rows = first_rows[i + 1] - first_rows[i];
    const int64_t nans = index.nan_counts.size() == count ? index.nan_counts[i] : kUnknownCount;
    const bool null_page = index.null_pages[i];
    int64_t nulls = null_page ? rows : kUnknownCount;
    if (index.null_counts.size() == count) nulls = index.null_counts[i];
    // Writers have marked pages as all NULL only because they kept no statistics for them.
    if (null_page != (nulls == rows)) nulls = kUnknownCount;
    pages[i] = {first_rows[i], FromCounts(column, rows, nulls, nans)};
    if (ordered && !null_page) {
      SetRange(column, index.min_values[i], index.max_values[i], &pages[i].bounds);
    }
  }
  return pages;
}

}  // namespace carbonlake::parquet
