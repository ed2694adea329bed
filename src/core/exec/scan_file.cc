#include "core/exec/scan_file.h"

#include "core/base/error.h"
#include "core/base/memory.h"

namespace carbonlake::exec {
namespace {

struct Footer {
  std::shared_ptr<parquet::FileReader> reader;
  std::shared_ptr<const CarbonIndex> index;
};

std::string FooterKey(const ObjectInfo& object) {
  return Cat("scan-footer:", object.version, ':', object.key);
}

std::shared_ptr<const Footer> OpenFooter(const FileSet& set, ObjectInfo object,
                                         parquet::ReadCounters* counters) {
  const std::string key = FooterKey(object);
  if (auto cached = cache::Find<const Footer>(key)) return cached;
  auto footer = std::make_shared<Footer>();
  footer->reader = parquet::FileReader::Open(set.store(), std::move(object), counters);
  footer->index = CarbonIndex::Open(*footer->reader, counters);
  const size_t index_bytes = footer->index != nullptr ? footer->index->memory_bytes() : 0;
  return cache::Insert<const Footer>(key, footer, footer->reader->memory_bytes() + index_bytes);
}

}  // namespace

std::shared_ptr<const ScanFile> ScanFile::Open(const ScanSpec& spec, const FileSet& set,
                                               size_t number, parquet::ReadCounters* counters) {
  auto file = std::make_shared<ScanFile>(spec);
  ObjectInfo object = set.Locate(number);
  const std::shared_ptr<ObjectStore> store = set.store();
  file->hold_ = store->Hold(object.key);
  file->remote = store->remote();
  if (file->remote) set.PrefetchDeleted(number, &counters->remote);
  const std::shared_ptr<const Footer> footer = OpenFooter(set, std::move(object), counters);
  file->set = &set;
  file->number = number;
  file->reader = footer->reader;
  if (IndexesEnabled()) file->index = footer->index;

  uint64_t num_rows = 0;
  for (int group = 0; group < file->reader->num_row_groups(); ++group) {
    num_rows += file->reader->num_rows(group);
  }
  file->deleted = set.Deleted(number, num_rows);
  return file;
}

void ScanFile::PrefetchFooter(const FileSet& set, size_t number, parquet::ReadCounters* counters) {
  if (!set.store()->remote()) return;
  set.PrefetchDeleted(number, &counters->remote);
  const ObjectInfo object = set.Locate(number);
  if (cache::FindEntry(FooterKey(object)) != nullptr) return;
  const ByteRange tail = parquet::FileReader::RemoteTail(object.size_bytes);
  set.store()->Prefetch(object, {&tail, 1}, &counters->remote);
}

const ScanFile::Column& ScanFile::column(int column) const {
  return columns_[column].Get([&] { return Bind(spec_.columns[column]); });
}

ScanFile::Column ScanFile::Bind(const ScanColumn& column) const {
  const Schema& schema = *spec_.source.schema;
  const std::optional<Value> partition = set->PartitionValue(number, column.field);
  if (!partition) return {reader->Bind(schema, {column.field}, column.type, set->matching()), {}};
  const Field& field = schema[column.field];
  std::optional<Value> value = Widen(*partition, field.type, column.type);
  if (!value) {
    throw Error(ErrorCode::kNumericOutOfRange,
                Cat("value of partition column \"", field.name, "\" is out of range"));
  }
  return {nullptr, std::move(*value)};
}

Bounds ScanFile::ChunkBounds(int column, int row_group) const {
  const auto& [stored, constant] = this->column(column);
  return stored != nullptr ? stored->ChunkBounds(row_group) : Bounds::Exactly(constant);
}

std::optional<ScanFile::GroupPlace> ScanFile::FindInGroup(int column) const {
  const int field = spec_.columns[column].field;
  for (size_t group = 0; index != nullptr && group < index->column_groups().size(); ++group) {
    const std::vector<GroupColumn>& members = index->column_groups()[group]->columns();
    // A group of whole rows has a column where the table has it, or a little before.
    for (size_t back = 0; back < members.size(); ++back) {
      const size_t place = (field + members.size() - back) % members.size();
      if (spec_.Reads(column, members[place].physical_name, members[place].type)) {
        return GroupPlace{group, place};
      }
    }
  }
  return std::nullopt;
}

}  // namespace carbonlake::exec
