// The targets for a data file: its Thrift, its pages, its variants and its Carbon index.
#include <algorithm>
#include <array>

#include "core/base/packed.h"
#include "core/index/agreement.h"
#include "core/index/carbon_index.h"
#include "core/parquet/metadata.h"
#include "core/parquet/variant.h"
#include "fuzz/targets.h"

namespace carbonlake::fuzz {
namespace {

constexpr int kMostRowGroups = 4;

// What parses must come back the same from its own serialization.
template <typename Struct>
void RoundTrip(std::string_view bytes) {
  Struct parsed;
  Attempt([&] {
    parquet::Parse(bytes, &parsed);
    std::string first;
    parquet::Serialize(parsed, &first);
    Struct again;
    parquet::Parse(first, &again);
    std::string second;
    parquet::Serialize(again, &second);
    if (first != second) std::abort();
  });
}

std::shared_ptr<parquet::FileReader> OpenFile(std::string_view bytes,
                                              parquet::ReadCounters* counters) {
  return parquet::FileReader::Open(StoreOf(bytes), {"/file", bytes.size()}, counters);
}

void ReadRows(ColumnReader& reader, const Selection& rows) {
  Vector batch;
  reader.Read(rows, &batch);
  if (batch.size != rows.size) std::abort();
  for (uint32_t i = 0; i < batch.size; ++i) batch.Get(i);
}

// Some scattered rows and then whole batches, which take different paths.
void ReadColumn(ColumnReader& reader, uint32_t num_rows) {
  if (num_rows == 0) return;
  Attempt([&] { ReadRows(reader, {num_rows - 1, 1}); });
  if (constexpr std::array<uint32_t, 3> offsets = {1, 2, 17}; num_rows > offsets.back()) {
    Attempt([&] { ReadRows(reader, {0, offsets.size(), offsets.data()}); });
  }
  for (uint32_t first = 0; first < std::min(num_rows, kMostRows); first += kBatchRows) {
    ReadRows(reader, {first, std::min(kBatchRows, num_rows - first)});
  }
  reader.CompleteDictionary();
}

void ReadChunk(const parquet::FileColumn& column, int row_group, uint32_t num_rows) {
  parquet::ReadCounters counters;
  Attempt([&] {
    const Bounds bounds = column.ChunkBounds(row_group);
    column.Summary(row_group);
    column.PageCount(row_group);
    column.Pages(row_group, &counters);
    if (!IsNull(bounds.min)) column.MayContain(row_group, bounds.min, &counters);
    std::vector<ByteRange> ranges;
    const parquet::RowSpan rows{num_rows / 2, num_rows};
    column.ListIndexes(row_group, /*with_bounds=*/true, &ranges);
    column.ListPages(row_group, {&rows, 1}, &ranges, &counters);
  });
  for (const bool sparse : {true, false}) {
    Attempt([&] { ReadColumn(*column.Open(row_group, sparse, &counters), num_rows); });
  }
}

Value SomeValue(const Type& type, int number) {
  if (type.kind() == Kind::kBytes) return Cat("value ", number);
  return type.kind() == Kind::kDouble ? Value(number / 4.0) : Value(Int128{number});
}

void Search(const parquet::FileReader& file, const ValueIndex& index) {
  const Type& type = index.column().type;
  parquet::ReadCounters counters;
  for (const ValueSet& values :
       {ValueSet{{ValueRange()}, true}, ValueSet{{{SomeValue(type, 3), SomeValue(type, 3)}}},
        ValueSet{{{SomeValue(type, 2), SomeValue(type, 90), false, false}}}}) {
    index.Estimate(values, &counters);
    const auto postings = index.Find(values, &counters);
    for (int group = 0; postings != nullptr && group < file.num_row_groups(); ++group) {
      std::vector<uint64_t> words((file.num_rows(group) + 63) / 64);
      std::vector<uint32_t> rows;
      // A scan trusts the rows to ascend, and to lie within the blocklet.
      if (postings->Mark(group, words, &counters) && postings->List(group, &rows, &counters) &&
          !rows.empty() &&
          (!std::is_sorted(rows.begin(), rows.end()) || rows.back() >= file.num_rows(group))) {
        std::abort();
      }
    }
  }
}

}  // namespace

void Thrift(std::string_view bytes) {
  RoundTrip<parquet::FileMetadata>(bytes);
  RoundTrip<parquet::PageHeader>(bytes);
  RoundTrip<parquet::ColumnIndex>(bytes);
  RoundTrip<parquet::OffsetIndex>(bytes);
  RoundTrip<parquet::BloomFilterHeader>(bytes);
}

void Pages(std::string_view bytes) {
  parquet::ReadCounters counters;
  const auto file = OpenFile(bytes, &counters);
  const Schema schema = file->InferSchema();
  for (int field = 0; field < std::ssize(schema); ++field) {
    Attempt([&] {
      const auto column =
          file->Bind(schema, {field}, schema[field].type, parquet::Matching::kByName);
      for (int group = 0; column && group < std::min(file->num_row_groups(), kMostRowGroups);
           ++group) {
        ReadChunk(*column, group, file->num_rows(group));
      }
    });
  }
}

// The first byte is the size of the metadata, which the value follows.
void Variant(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::string_view metadata = bytes.substr(1, static_cast<uint8_t>(bytes[0]));
  std::string packed;
  for (const std::string_view part : {metadata, bytes.substr(1 + metadata.size())}) {
    AppendRaw(packed, true);
    AppendRaw(packed, static_cast<uint32_t>(part.size()));
    packed += part;
  }
  const Type binary = Type::Of(TypeId::kBinary);
  parquet::MemoryAccount account;
  parquet::VariantToJson(
      packed, {.id = TypeId::kStruct, .children = {{"metadata", binary}, {"value", binary}}},
      &account);
}

void Index(std::string_view bytes) {
  parquet::ReadCounters counters;
  const auto file = OpenFile(bytes, &counters);
  uint64_t num_rows = 0;
  for (int group = 0; group < file->num_row_groups(); ++group) num_rows += file->num_rows(group);
  const auto index = CarbonIndex::Open(*file, &counters);
  if (index == nullptr || num_rows > kMostRows) return;
  index->memory_bytes();
  Attempt([&] { SortKeysAgree(*file, *index); });
  for (const auto& values : index->value_indexes()) {
    Attempt([&] { Search(*file, *values); });
    Attempt([&] { ValueIndexAgrees(*file, *values); });
  }
  for (const auto& group : index->column_groups()) {
    Attempt([&] { ColumnGroupAgrees(*file, *group); });
  }
}

}  // namespace carbonlake::fuzz
