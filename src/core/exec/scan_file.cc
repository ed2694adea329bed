#include "core/exec/scan_file.h"

#include "core/base/error.h"
#include "core/base/memory.h"

namespace carbonlake::exec {
namespace {

struct Footer {
  std::shared_ptr<parquet::FileReader> reader;
  std::shared_ptr<const CarbonIndex> index;
};

std::shared_ptr<const Footer> OpenFooter(const FileSet& set, size_t number,
                                         parquet::ReadCounters* counters) {
  ObjectInfo object = set.Locate(number);
  const std::string key = Cat("scan-footer:", object.version, ':', object.key);
  if (auto cached = cache::Find<const Footer>(key)) return cached;
  auto footer = std::make_shared<Footer>();
  footer->reader = parquet::FileReader::Open(set.store(), std::move(object), counters);
  footer->index = CarbonIndex::Open(*footer->reader, counters);
  const size_t index_bytes = footer->index != nullptr ? footer->index->memory_bytes() : 0;
  return cache::Insert<const Footer>(key, footer, footer->reader->memory_bytes() + index_bytes);
}

ScanFile::Column BindColumn(const Schema& schema, const ScanColumn& column, const ScanFile& file) {
  const std::optional<Value> partition = file.set->PartitionValue(file.number, column.field);
  if (!partition) {
    return {file.reader->Bind(schema, {column.field}, column.type, file.set->matching()), {}};
  }
  const Field& field = schema[column.field];
  std::optional<Value> value = Widen(*partition, field.type, column.type);
  if (!value) {
    throw Error(ErrorCode::kNumericOutOfRange,
                Cat("value of partition column \"", field.name, "\" is out of range"));
  }
  return {nullptr, std::move(*value)};
}

std::vector<int> FindKeyColumns(const ScanSpec& spec, const ScanFile& file) {
  if (file.index == nullptr || spec.filter == nullptr) return {};
  std::vector<int> filtered;
  CollectColumns(*spec.filter, &filtered);
  const std::vector<std::string>& names = file.index->sort_columns();
  std::vector<int> key_columns(names.size(), -1);
  size_t parts = 0;
  for (size_t part = 0; part < names.size(); ++part) {
    for (const int column : filtered) {
      const auto& [field, type] = spec.columns[column];
      if (file.columns[column].stored != nullptr &&
          (*spec.source.schema)[field].physical_name == names[part] &&
          type == file.index->sort_types()[part]) {
        key_columns[part] = column;
        parts = part + 1;
      }
    }
  }
  key_columns.resize(parts > 1 ? parts : 0);
  return key_columns;
}

}  // namespace

std::shared_ptr<const ScanFile> ScanFile::Open(const ScanSpec& spec, const FileSet& set,
                                               size_t number, parquet::ReadCounters* counters) {
  const std::shared_ptr<const Footer> footer = OpenFooter(set, number, counters);
  auto file = std::make_shared<ScanFile>();
  file->set = &set;
  file->number = number;
  file->reader = footer->reader;
  file->index = footer->index;

  uint64_t num_rows = 0;
  for (int group = 0; group < file->reader->num_row_groups(); ++group) {
    num_rows += file->reader->num_rows(group);
  }
  file->deleted = set.Deleted(number, num_rows);
  for (const ScanColumn& column : spec.columns) {
    file->columns.push_back(BindColumn(*spec.source.schema, column, *file));
  }
  file->key_columns = FindKeyColumns(spec, *file);
  return file;
}

Bounds ScanFile::ChunkBounds(int column, int row_group) const {
  const auto& [stored, constant] = columns[column];
  return stored != nullptr ? stored->ChunkBounds(row_group) : Bounds::Exactly(constant);
}

}  // namespace carbonlake::exec
