#include "core/table/delta_snapshot.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/deletion_vector.h"
#include "core/delta/file_bounds.h"
#include "core/delta/paths.h"
#include "core/store/logged_object.h"
#include "core/table/cache_slot.h"
#include "core/table/file_buckets.h"
#include "core/table/tagged_keys.h"

namespace carbonlake {
namespace {

constexpr size_t kFilesPerTask = 4096;

// A guess, for a table with no statistics whose largest file cannot be read.
constexpr double kDefaultRowsPerByte = 0.02;

// Tells a file from any other, and gives its place in delta::FileOrder(), without keeping it alive.
struct FileMark {
  std::pair<int64_t, size_t> place;
  uint64_t id = 0;
};

// One column's bounds in the version that last asked for them. The next version starts from these,
// so that it parses the statistics of new files only.
struct ColumnBounds {
  std::weak_ptr<const delta::FileList> files;
  std::vector<FileMark> marks;
  std::vector<Bounds> bounds;
};

// Fills in `out` for the files from `begin` to `end`.
void ReadBounds(delta::BoundsReader& reader, const delta::FileList& files, size_t begin, size_t end,
                const ColumnBounds& known, ColumnBounds* out) {
  const auto before = [](const FileMark& a, const FileMark& b) { return a.place < b.place; };
  auto next = known.marks.begin();
  for (size_t i = begin; i < end; ++i) {
    const delta::AddFile& file = *files[i];
    const FileMark& mark = out->marks[i] = {{file.modified_millis, file.path_hash}, file.id};
    if (next != known.marks.end() && before(*next, mark)) {
      next = std::lower_bound(next, known.marks.end(), mark, before);
    }
    if (next != known.marks.end() && next->id == mark.id) {
      out->bounds[i] = known.bounds[next++ - known.marks.begin()];
    } else {
      out->bounds[i] = reader.Read(file);
    }
  }
}

size_t MemoryBytes(const ColumnBounds& column) {
  size_t bytes = column.bounds.size() * (sizeof(Bounds) + sizeof(FileMark));
  for (const Bounds& bounds : column.bounds) {
    for (const Value* value : {&bounds.min, &bounds.max}) {
      if (const auto* text = std::get_if<std::string>(value)) bytes += text->size();
    }
  }
  return bytes;
}

}  // namespace

std::shared_ptr<const Schema> DeltaSnapshot::schema() const {
  return {state_.definition, &state_.definition->schema};
}

SnapshotSummary DeltaSnapshot::Describe() const {
  std::lock_guard lock(summary_mutex_);
  if (!summary_) summary_ = Summarize();
  return *summary_;
}

SnapshotSummary DeltaSnapshot::Summarize() const {
  SnapshotSummary summary{.version = state_.version};
  int64_t deleted_rows = 0;
  int64_t uncounted_bytes = 0;
  size_t largest = 0;
  for (size_t i = 0; i < size(); ++i) {
    const delta::AddFile& file = At(i);
    summary.size_bytes = SaturatingAdd(summary.size_bytes, file.size_bytes);
    const int64_t deleted = hidden_.contains(i) ? static_cast<int64_t>(DeletedPositions(i)->count())
                                                : file.num_deleted();
    deleted_rows = SaturatingAdd(deleted_rows, deleted);
    if (file.num_records >= 0) {
      summary.num_rows = SaturatingAdd(summary.num_rows, file.num_records);
    } else {
      summary.num_rows_exact = false;
      uncounted_bytes = SaturatingAdd(uncounted_bytes, file.size_bytes);
    }
    if (file.size_bytes > At(largest).size_bytes) largest = i;
  }
  if (!summary.num_rows_exact) {
    const int64_t counted_bytes = summary.size_bytes - uncounted_bytes;
    const double rows_per_byte = summary.num_rows > 0 && counted_bytes > 0
                                     ? static_cast<double>(summary.num_rows) / counted_bytes
                                     : SampleRowsPerByte(largest);
    const double estimate = std::min(rows_per_byte * uncounted_bytes, 1e18);
    summary.num_rows = SaturatingAdd(summary.num_rows, std::llround(estimate));
  }
  summary.num_rows = std::max<int64_t>(summary.num_rows - deleted_rows, 0);
  return summary;
}

uint64_t DeltaSnapshot::CountFooterRows(size_t file) const {
  parquet::ReadCounters counters;
  const auto reader = parquet::FileReader::Open(store(), Locate(file), &counters);
  uint64_t rows = 0;
  for (int group = 0; group < reader->num_row_groups(); ++group) rows += reader->num_rows(group);
  return rows;
}

uint64_t DeltaSnapshot::CountRows(size_t file) const {
  return At(file).num_records >= 0 ? At(file).num_records : CountFooterRows(file);
}

double DeltaSnapshot::SampleRowsPerByte(size_t file) const {
  try {
    return static_cast<double>(CountFooterRows(file)) / static_cast<double>(At(file).size_bytes);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    return kDefaultRowsPerByte;  // The query that needs this file will report it.
  }
}

std::string DeltaSnapshot::FileKey(size_t file) const {
  return delta::ResolvePath(location_.key, At(file).path);
}

parquet::Matching DeltaSnapshot::matching() const {
  return state_.definition->mapping == delta::ColumnMapping::kId ? parquet::Matching::kByFieldId
                                                                 : parquet::Matching::kByName;
}

ObjectInfo DeltaSnapshot::Locate(size_t file) const {
  const std::string key = FileKey(file);
  if (location_.store->remote()) {
    return LoggedObject(key, At(file).size_bytes, Cat(At(file).modified_millis, ' ', table_id()));
  }
  std::optional<ObjectInfo> object = location_.store->Stat(key);
  if (!object) {
    throw Error(ErrorCode::kNotFound, Cat("data file \"", key, "\" is missing"),
                Cat("Version ", state_.version, " of Delta table \"", location_.key,
                    "\" needs it. It may have been vacuumed or deleted."));
  }
  if (object->size_bytes != static_cast<uint64_t>(At(file).size_bytes)) {
    throw Error(ErrorCode::kCorrupt, Cat("data file \"", key, "\" is truncated or was replaced"),
                Cat("It has ", object->size_bytes, " bytes, and the Delta log says ",
                    At(file).size_bytes, '.'));
  }
  return std::move(*object);
}

std::shared_ptr<const std::vector<Bounds>> DeltaSnapshot::FileBounds(const ColumnPath& path) const {
  const delta::TableDefinition& table = *state_.definition;
  if (FieldAt(table.schema, path).type.id >= TypeId::kVariant) return nullptr;
  std::string key = Cat("delta-bounds:", table.id);
  for (const int index : path) key += Cat('.', index);
  const CacheSlot<ColumnBounds> slot(std::move(key));
  auto known = slot.Get();
  if (!known) known = std::make_shared<ColumnBounds>();
  if (known->files.lock() == state_.files) return {known, &known->bounds};

  const auto column = std::make_shared<ColumnBounds>();
  column->files = state_.files;
  column->marks.resize(size());
  column->bounds.resize(size());
  ParallelFor((size() + kFilesPerTask - 1) / kFilesPerTask, MaxThreads(), [&](size_t task, int) {
    delta::BoundsReader reader(table, path);
    const size_t begin = task * kFilesPerTask;
    const size_t end = std::min(size(), begin + kFilesPerTask);
    ReadBounds(reader, *state_.files, begin, end, *known, column.get());
  });
  slot.Set(column, MemoryBytes(*column));
  return {column, &column->bounds};
}

std::optional<FileSortKeys> DeltaSnapshot::SortKeys(size_t file) const {
  return ReadTaggedKeys(At(file).tags, state_.definition->schema);
}

std::optional<Value> DeltaSnapshot::PartitionValue(size_t file, int field) const {
  if (!state_.definition->is_partition.at(field)) return std::nullopt;
  const Field& column = state_.definition->schema[field];
  if (std::optional<Value> value = delta::ParsePartitionValue(At(file), column)) return value;
  throw Error(
      ErrorCode::kCorrupt,
      Cat("partition value \"", At(file).partition_values.Find(column.physical_name).value_or(""),
          "\" of column \"", column.name, "\" is not a valid ", column.type.ToString()),
      Cat("The Delta log gives it for file \"", FileKey(file), "\"."));
}

std::shared_ptr<const FileBuckets> DeltaSnapshot::Buckets() const {
  std::call_once(buckets_once_, [&] { buckets_ = ReadFileBuckets(state_); });
  return buckets_;
}

std::shared_ptr<const RowMask> DeltaSnapshot::Deleted(size_t file, uint64_t num_rows) const {
  const delta::DeletionVector* vector = At(file).deletion_vector.get();
  auto logged = vector != nullptr
                    ? delta::ReadDeletionVector(location_, *vector, num_rows, table_id())
                    : nullptr;
  const auto [first, last] = hidden_.equal_range(file);
  if (first == last) return logged;

  std::lock_guard lock(masks_mutex_);
  if (auto known = masks_[file].lock()) return known;
  const auto mask = logged ? std::make_shared<RowMask>(*logged) : std::make_shared<RowMask>();
  for (auto entry = first; entry != last; ++entry) entry->second->AddTo(mask.get());
  masks_[file] = last_mask_ = mask;
  return mask;
}

void DeltaSnapshot::PrefetchDeleted(size_t file, StoreCounters* counters) const {
  if (const auto& vector = At(file).deletion_vector) {
    delta::PrefetchDeletionVector(location_, *vector, At(file).num_records, table_id(), counters);
  }
}

std::unique_ptr<delta::Positions> DeltaSnapshot::DeletedPositions(size_t file) const {
  auto positions = std::make_unique<delta::Positions>();
  if (At(file).deletion_vector || hidden_.contains(file)) {
    const uint64_t num_rows = CountRows(file);
    positions->Add(*Deleted(file, num_rows), num_rows);
  }
  return positions;
}

std::optional<size_t> DeltaSnapshot::Find(const delta::AddFile& file) const {
  const delta::FileList& files = *state_.files;
  const auto same = [&](const auto& other) { return delta::ByPath()(other.get(), &file); };
  auto found = std::partition_point(files.begin(), files.end(), [&](const auto& other) {
    return delta::FileOrder(*other, file);
  });
  // A writer that adds a file again may give it another time.
  if (found == files.end() || !same(*found)) found = std::find_if(files.begin(), files.end(), same);
  if (found == files.end()) return std::nullopt;
  return found - files.begin();
}

std::vector<std::optional<size_t>> DeltaSnapshot::MatchFiles(const DeltaSnapshot& other) const {
  // Both lists have one order, so only the files that are out of step need hashing.
  std::vector<std::optional<size_t>> matches(size());
  std::unordered_map<const delta::AddFile*, size_t, delta::ByPath, delta::ByPath> passed;
  size_t next = 0;
  for (size_t file = 0; file < size(); ++file) {
    for (; next < other.size() && !delta::FileOrder(At(file), other.At(next)); ++next) {
      if (delta::ByPath()(&At(file), &other.At(next))) {
        matches[file] = next;
      } else {
        passed.emplace(&other.At(next), next);
      }
    }
  }
  for (; next < other.size(); ++next) passed.emplace(&other.At(next), next);
  for (size_t file = 0; file < size(); ++file) {
    if (matches[file]) continue;
    if (const auto found = passed.find(&At(file)); found != passed.end())
      matches[file] = found->second;
  }
  return matches;
}

std::shared_ptr<const DeltaSnapshot> DeltaSnapshot::Subset(const std::vector<Part>& parts) const {
  const auto files = std::make_shared<delta::FileList>();
  Hidden hidden;
  for (const Part& part : parts) {
    const auto [first, last] = hidden_.equal_range(part.file);
    for (auto entry = first; entry != last; ++entry) hidden.emplace(files->size(), entry->second);
    if (part.hidden) hidden.emplace(files->size(), part.hidden);
    files->push_back(state_.files->at(part.file));
  }
  delta::TableState state = state_;
  state.files = files;
  return std::make_shared<const DeltaSnapshot>(location_, std::move(state), std::move(hidden));
}

}  // namespace carbonlake
