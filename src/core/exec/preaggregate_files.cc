// A file is its 16-byte stamp, a byte that is 1 if it has groups, their batches, and the XXH3-64 of
// all that.
#include "core/exec/preaggregate_files.h"

#include <unistd.h>
#include <xxhash.h>

#include <bit>
#include <cinttypes>
#include <cstdio>
#include <mutex>
#include <unordered_set>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/exec/aggregation.h"
#include "core/exec/batch_codec.h"
#include "core/exec/pipeline.h"
#include "core/exec/scan_file.h"

namespace carbonlake::exec {
namespace {

// Groups that take more than this are little faster to read than the data file.
constexpr size_t kMaxBatchesBytes = size_t{64} << 20;

constexpr size_t kHeaderBytes = 17;
constexpr size_t kChecksumBytes = 8;
constexpr size_t kHashDigits = 16;

// Raise this whenever a release changes the result of an expression or an aggregate, or the numbers
// that describe them, so that the groups which an earlier one kept are made again.
constexpr int kResultsVersion = 1;
static_assert(static_cast<int>(Op::kFunction) == 42 &&
                  static_cast<int>(AggregateFunction::kSquares) == 4,
              "raise kResultsVersion");

// Abandons the making of too many groups.
struct TooManyGroups {};

uint64_t HashOf(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string HashText(std::string_view bytes) {
  std::array<char, kHashDigits + 1> text{};
  std::snprintf(text.data(), text.size(), "%016" PRIx64, HashOf(bytes));
  return text.data();
}

template <typename T>
std::string_view RawBytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

std::string Delimited(std::string_view text) { return Cat(text.size(), ':', text); }

// The order of text in a locale changes with the C library.
std::string DescribeLocale(const std::string& locale) {
  std::array<char, 64> library{};
#ifdef _CS_GNU_LIBC_VERSION
  if (!locale.empty()) confstr(_CS_GNU_LIBC_VERSION, library.data(), library.size());
#endif
  return Delimited(locale + library.data());
}

std::string DescribeDefinition(const Preaggregate& stored, const ScanSpec& scan) {
  const auto name = [&](int column) {
    const Field& field = (*scan.source.schema)[scan.columns[column].field];
    return Cat(Delimited(field.physical_name), field.field_id, field.type.ToString());
  };
  std::string text = Cat(kResultsVersion, ',', kStateFormat, ',', stored.keys.size(), ',');
  for (const ExprPtr& key : stored.keys) text += Delimited(Fingerprint(*key, name));
  for (const auto& [function, input, distinct, locale] : stored.aggregates) {
    text += Cat(static_cast<int>(function), ',', DescribeLocale(locale),
                Delimited(input != nullptr ? Fingerprint(*input, name) : ""));
  }
  return text;
}

std::string ListDeleted(const ScanFile& file) {
  constexpr uint64_t kStepRows = 64;
  const RowMask& deleted = *file.deleted;
  std::string words;
  for (uint64_t first = 0, left = deleted.count(); left > 0; first += kStepRows) {
    const uint64_t word = deleted.BitsFrom(first);
    if (word == 0) continue;
    words.append(RawBytes(first)).append(RawBytes(word));
    left -= std::popcount(word);
  }
  return words;
}

// One file of another set.
class SingleFile final : public FileSet {
 public:
  SingleFile(const FileSet& set, size_t number) : set_(set), number_(number) {}

  size_t size() const override { return 1; }
  parquet::Matching matching() const override { return set_.matching(); }
  std::shared_ptr<ObjectStore> store() const override { return set_.store(); }
  ObjectInfo Locate(size_t /*file*/) const override { return set_.Locate(number_); }

  std::shared_ptr<const std::vector<Bounds>> FileBounds(const ColumnPath& /*path*/) const override {
    return nullptr;
  }
  std::optional<Value> PartitionValue(size_t /*file*/, int field) const override {
    return set_.PartitionValue(number_, field);
  }
  std::shared_ptr<const RowMask> Deleted(size_t /*file*/, uint64_t num_rows) const override {
    return set_.Deleted(number_, num_rows);
  }

 private:
  const FileSet& set_;
  const size_t number_;
};

// Whether the error came from the circumstances, and not from a value.
bool MayPass(ErrorCode code) {
  return code <= ErrorCode::kCorrupt || code == ErrorCode::kConfigurationLimit;
}

}  // namespace

PreaggregateFiles::PreaggregateFiles(const Preaggregate& stored, const ScanSpec& scan)
    : stored_(stored), scan_(scan), definition_(DescribeDefinition(stored, scan)) {}

std::shared_ptr<const std::string> PreaggregateFiles::Get(const FileSet& set, size_t number,
                                                          ScanCounters* counters) {
  const ScanSpec no_columns{.source = {scan_.source.schema}};
  const auto file = ScanFile::Open(no_columns, set, number, &counters->reads);
  const ObjectInfo& object = file->reader->object();
  std::string identity = Cat(Delimited(definition_), Delimited(object.key),
                             Delimited(object.version), static_cast<int>(set.matching()));
  if (file->deleted != nullptr && file->deleted->count() > 0) {
    identity += HashText(ListDeleted(*file));
  }
  const XXH128_hash_t hash = XXH3_128bits(identity.data(), identity.size());
  const Stamp stamp = {hash.low64, hash.high64};

  const std::string path = JoinKey(stored_.folder, HashText(object.key) + HashText(definition_));
  const std::string key = Cat("preaggregate:", RawBytes(stamp), path);
  const bool eager = stored_.upkeep == Upkeep::kBuildOrFail;
  std::shared_ptr<const Batches> batches = eager ? nullptr : cache::Find<const Batches>(key);
  if (batches == nullptr) {
    std::optional<Batches> found = Load(path, stamp, counters);
    if (!found && stored_.upkeep != Upkeep::kReadOnly) {
      found = TryBuild(set, number, counters);
      if (found) Save(path, stamp, *found);
    }
    if (!found) return nullptr;
    const size_t size_bytes = key.size() + (*found ? (*found)->size() : 0);
    batches = cache::Insert(key, std::make_shared<const Batches>(std::move(*found)), size_bytes);
  }
  return *batches ? std::shared_ptr<const std::string>(batches, &**batches) : nullptr;
}

auto PreaggregateFiles::Load(const std::string& path, Stamp stamp, ScanCounters* counters) const
    -> std::optional<Batches> {
  std::string bytes;
  try {
    const std::optional<ObjectInfo> object = LocalStore()->Stat(path);
    if (!object) return std::nullopt;
    if (object->size_bytes > MemoryLimit() / (size_t{2} * MaxThreads())) return Batches();
    bytes = ReadObject(*LocalStore(), *object);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    return std::nullopt;  // Another backend may be replacing it.
  }
  counters->reads.bytes_read += bytes.size();
  const size_t end = bytes.size() - kChecksumBytes;
  if (bytes.size() < kHeaderBytes + kChecksumBytes ||
      HashOf({bytes.data(), end}) != LoadUnaligned<uint64_t>(&bytes[end])) {
    Warn(Cat("ignoring damaged pre-aggregate file \"", path, '"'));
    return std::nullopt;
  }
  if (!bytes.starts_with(RawBytes(stamp))) return std::nullopt;
  if (bytes[kHeaderBytes - 1] == 0) return Batches();
  bytes.resize(end);
  bytes.erase(0, kHeaderBytes);
  return Batches(std::move(bytes));
}

// The query may use neither the row nor the expression that fails, so the scan has the last word.
auto PreaggregateFiles::TryBuild(const FileSet& set, size_t number, ScanCounters* counters) const
    -> std::optional<Batches> {
  try {
    return Build(set, number, counters);
  } catch (const TooManyGroups&) {
    if (stored_.upkeep == Upkeep::kBuildOrFail) {
      Warn(Cat("file \"", set.Locate(number).key, "\" has too many groups to pre-aggregate"));
    }
    return Batches();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled || stored_.upkeep == Upkeep::kBuildOrFail) throw;
    return MayPass(error.code()) ? std::nullopt : std::make_optional(Batches());
  }
}

auto PreaggregateFiles::Build(const FileSet& set, size_t number, ScanCounters* counters) const
    -> Batches {
  PipelineSpec input;
  input.scan.source = {scan_.source.schema, {std::make_shared<SingleFile>(set, number)}};
  input.scan.columns = scan_.columns;
  const AggregateSpec spec{.keys = stored_.keys, .aggregates = stored_.aggregates};
  Aggregation aggregation(spec, input.scan, MaxThreads());
  aggregation.AddRows(input, spec, counters);

  std::mutex mutex;
  std::string batches;
  aggregation.Finish().Drain([&](int, std::span<const Vector> columns, uint32_t rows) {
    const std::lock_guard lock(mutex);
    EncodeBatch(columns, rows, &batches);
    if (batches.size() > kMaxBatchesBytes) throw TooManyGroups();
  });
  return batches;
}

void PreaggregateFiles::Save(const std::string& path, Stamp stamp, const Batches& batches) {
  std::string bytes = Cat(RawBytes(stamp), batches ? '\1' : '\0');
  if (batches) bytes += *batches;
  bytes += RawBytes(HashOf(bytes));
  try {
    LocalStore()->Delete(path);
    const std::unique_ptr<ObjectWriter> writer = LocalStore()->Create(path);
    writer->Append(bytes);
    writer->Finish(false);
    saved_ = true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kAlreadyExists) return;
    if (error.code() == ErrorCode::kCancelled || stored_.upkeep == Upkeep::kBuildOrFail) throw;
    if (!warned_.exchange(true)) Warn(error.message());
  }
}

void SweepPreaggregateFolder(const std::string& folder, const Source& source) {
  const auto entries = LocalStore()->Children(folder);
  if (!entries) return;
  std::unordered_set<std::string> live;
  for (const auto& set : source.files) {
    for (size_t file = 0; file < set->size(); ++file) {
      CheckCancel();
      live.insert(HashText(set->Locate(file).key));
    }
  }
  for (const FolderEntry& entry : *entries) {
    // A hidden file is one that is being written.
    if (entry.name.starts_with('.') || live.contains(entry.name.substr(0, kHashDigits))) continue;
    LocalStore()->Delete(JoinKey(folder, entry.name));
  }
}

void PreaggregateFiles::Sweep() const {
  if (!saved_) return;
  try {
    const auto entries = LocalStore()->Children(stored_.folder);
    size_t num_files = 0;
    for (const auto& set : scan_.source.files) num_files += set->size();
    if (!entries || entries->size() <= num_files + num_files / 2) return;
    SweepPreaggregateFolder(stored_.folder, scan_.source);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    Warn(error.message());
  }
}

}  // namespace carbonlake::exec
