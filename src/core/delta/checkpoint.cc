#include "core/delta/checkpoint.h"

#include <algorithm>
#include <deque>
#include <initializer_list>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/delta/packed_json.h"
#include "core/index/carbon_index.h"
#include "core/parquet/memory_claim.h"

namespace carbonlake::delta {
namespace {

// A checkpoint is usually one row group, so threads take pieces of it.
constexpr uint64_t kMinPieceRows = 8 * kBatchRows;
constexpr uint64_t kMaxPiecesPerRowGroup = 16;

// Remote files are asked for whole, up to this share of the memory limit.
constexpr uint64_t kLimitPerCheckpointByte = 8;

// About what an action takes in memory, beside its texts.
constexpr size_t kActionOverheadBytes = sizeof(AddFile) + 96;

struct CheckpointFile {
  std::shared_ptr<parquet::FileReader> reader;
  Schema schema;
};

struct Piece {
  const CheckpointFile* file;
  int row_group;
  uint32_t begin_row;
  uint32_t end_row;
  parquet::MemoryClaim* claim;  // For its actions, of which a few bytes can stand for millions.
};

[[noreturn]] void Damaged(const CheckpointFile& file, std::string_view cause) {
  throw Error(ErrorCode::kCorrupt,
              Cat("Delta checkpoint \"", file.reader->object().key, "\" is damaged: ", cause));
}

// The shape that a column must have for us to read it.
enum class Shape { kText, kInteger, kTextMap, kStruct };

bool IsText(const Type& type) { return type.id == TypeId::kString || type.id == TypeId::kBinary; }

bool HasShape(const Type& type, Shape shape) {
  if (shape == Shape::kText) return IsText(type);
  if (shape == Shape::kInteger) return type.integer() && type.kind() == Kind::kInt64;
  if (shape == Shape::kStruct) return type.id == TypeId::kStruct;
  return type.id == TypeId::kMap && IsText(type.children.at(0).type) &&
         IsText(type.children.at(1).type);
}

// One column of a piece. A column that the file lacks is all NULL.
class Column {
 public:
  Column(const Piece& piece, std::initializer_list<std::string_view> names, Shape shape) {
    const CheckpointFile& file = *piece.file;
    const std::vector<Field>* fields = &file.schema;
    ColumnPath path;
    for (const std::string_view name : names) {
      const auto field = std::find_if(fields->begin(), fields->end(),
                                      [&](const Field& other) { return other.name == name; });
      if (field == fields->end()) return;
      path.push_back(static_cast<int>(field - fields->begin()));
      type_ = &field->type;
      fields = &type_->children;
    }
    column_ = file.reader->Bind(file.schema, path, *type_, parquet::Matching::kByName);
    if (!column_) return;
    if (!HasShape(*type_, shape)) {
      Damaged(file, Cat("column \"", *std::rbegin(names), "\" has type ", type_->ToString()));
    }
    reader_ = column_->Open(piece.row_group, /*sparse=*/false, &counters_);
  }

  bool exists() const { return reader_ != nullptr; }

  void Read(const Selection& rows) {
    values_ = nullptr;
    if (!exists() || rows.size == 0) return;
    reader_->Read(rows, &read_);
    values_ = &Flatten(read_, &flat_);
  }

  // Reads `rows`, and returns those that are not NULL. The result lasts until the next call.
  Selection ReadPresent(const Selection& rows) {
    Read(rows);
    present_.clear();
    for (uint32_t i = 0; i < rows.size; ++i) {
      if (Has(i)) present_.push_back(rows.row(i) - rows.first);
    }
    return {rows.first, static_cast<uint32_t>(present_.size()), present_.data()};
  }

  // These take a position within the rows last read.
  bool Has(uint32_t i) const { return values_ != nullptr && values_->IsValid(i); }
  int64_t IntOr(uint32_t i, int64_t fallback) const {
    return Has(i) ? values_->data<int64_t>()[i] : fallback;
  }
  std::string_view Bytes(uint32_t i) const {
    return Has(i) ? values_->data<std::string_view>()[i] : std::string_view();
  }
  StringMap Map(uint32_t i) const { return Has(i) ? StringMap(Bytes(i)) : StringMap(); }
  std::string ToJson(uint32_t i) const { return Has(i) ? PackedToJson(Bytes(i), *type_) : ""; }

 private:
  const Type* type_ = nullptr;
  parquet::ReadCounters counters_;
  std::unique_ptr<parquet::FileColumn> column_;
  std::unique_ptr<ColumnReader> reader_;
  Vector read_;
  Vector flat_;
  const Vector* values_ = nullptr;
  std::vector<uint32_t> present_;
};

// Calls visit(rows) for each batch of a piece.
template <typename Visit>
void ForEachBatch(const Piece& piece, Visit&& visit) {
  for (uint32_t row = piece.begin_row; row < piece.end_row;) {
    CheckCancel();
    const Selection rows{row, std::min(kBatchRows, piece.end_row - row)};
    visit(rows);
    row += rows.size;
  }
}

// Gives the errors of the action parsers the file's name.
template <typename Parse>
void ParseIn(const Piece& piece, Parse&& parse) {
  try {
    parse();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kLimitExceeded) Damaged(*piece.file, error.message());
    throw Error(error.code(),
                Cat("cannot read Delta checkpoint \"", piece.file->reader->object().key,
                    "\": ", error.message()),
                error.detail(), error.hint());
  }
}

// Reads the few rows that hold `action`, which are found by one of its required fields.
void ReadRareAction(const Piece& piece, std::string_view action, std::string_view required,
                    Shape shape, const std::function<void(const Json&)>& visit) {
  Column marker(piece, {action, required}, shape);
  if (!marker.exists()) return;
  Column whole(piece, {action}, Shape::kStruct);
  JsonParser parser;
  ForEachBatch(piece, [&](const Selection& batch) {
    const Selection rows = marker.ReadPresent(batch);
    whole.Read(rows);
    for (uint32_t i = 0; i < rows.size; ++i) {
      const std::string json = Cat("{\"", action, "\":", whole.ToJson(i), '}');
      ParseIn(piece, [&] {
        piece.claim->Add(json.size() + kActionOverheadBytes);
        visit(parser.Parse(json));
      });
    }
  });
}

// The deletion vectors of adds or of removes.
class VectorColumns {
 public:
  VectorColumns(const Piece& piece, std::string_view action)
      : type_(piece, {action, "deletionVector", "storageType"}, Shape::kText),
        whole_(piece, {action, "deletionVector"}, Shape::kStruct) {}

  // Whole structs are costly, and most batches have none.
  void Read(const Selection& rows) {
    whole_.Read(type_.ReadPresent(rows).size > 0 ? rows : Selection());
  }

  // Some writers spell "no vector" as a struct of empty values.
  std::shared_ptr<const DeletionVector> Parse(uint32_t i, JsonParser& parser) const {
    return type_.Bytes(i).empty() ? nullptr : ParseDeletionVector(parser.Parse(whole_.ToJson(i)));
  }

  size_t SizeBytes(uint32_t i) const { return whole_.Bytes(i).size(); }

 private:
  Column type_;
  Column whole_;
};

class AddReader {
 public:
  explicit AddReader(const Piece& piece)
      : piece_(piece),
        path_(piece, {"add", "path"}, Shape::kText),
        size_(piece, {"add", "size"}, Shape::kInteger),
        modified_(piece, {"add", "modificationTime"}, Shape::kInteger),
        partition_values_(piece, {"add", "partitionValues"}, Shape::kTextMap),
        tags_(piece, {"add", "tags"}, Shape::kTextMap),
        stats_(piece, {"add", "stats"}, Shape::kText),
        parsed_stats_(piece, {"add", "stats_parsed"}, Shape::kStruct),
        vectors_(piece, "add") {}

  void Read(const Selection& batch, FileList* out) {
    const Selection rows = path_.ReadPresent(batch);
    for (Column* column : {&size_, &modified_, &partition_values_, &tags_}) column->Read(rows);
    // This one is costly, and most batches do not need it.
    parsed_stats_.Read(stats_.ReadPresent(rows).size < rows.size ? rows : Selection());
    vectors_.Read(rows);
    ParseIn(piece_, [&] {
      for (uint32_t i = 0; i < rows.size; ++i) {
        out->push_back(ShareFile(MakeFile(path_.Bytes(rows.offsets[i]), i), parser_));
      }
    });
  }

 private:
  AddFile MakeFile(std::string_view path, uint32_t i) {
    AddFile file{.path = std::string(path),
                 .size_bytes = size_.IntOr(i, -1),
                 .modified_millis = modified_.IntOr(i, 0),
                 .partition_values = partition_values_.Map(i),
                 .tags = tags_.Map(i),
                 .stats = stats_.Has(i) ? std::string(stats_.Bytes(i)) : parsed_stats_.ToJson(i),
                 .deletion_vector = vectors_.Parse(i, parser_)};
    size_bytes_ += kActionOverheadBytes + path.size() + file.stats.size() +
                   file.partition_values.size_bytes() + file.tags.size_bytes() +
                   vectors_.SizeBytes(i);
    piece_.claim->Cover(size_bytes_);
    return file;
  }

  const Piece& piece_;
  JsonParser parser_;
  Column path_;
  Column size_;
  Column modified_;
  Column partition_values_;
  Column tags_;
  Column stats_;
  Column parsed_stats_;
  VectorColumns vectors_;
  size_t size_bytes_ = 0;  // Of the files made.
};

void ReadTombstones(const Piece& piece, const std::function<void(Tombstone)>& visit) {
  Column path(piece, {"remove", "path"}, Shape::kText);
  Column deleted(piece, {"remove", "deletionTimestamp"}, Shape::kInteger);
  Column size(piece, {"remove", "size"}, Shape::kInteger);
  Column partition_values(piece, {"remove", "partitionValues"}, Shape::kTextMap);
  VectorColumns vectors(piece, "remove");
  JsonParser parser;
  ForEachBatch(piece, [&](const Selection& batch) {
    const Selection rows = path.ReadPresent(batch);
    for (Column* column : {&deleted, &size, &partition_values}) column->Read(rows);
    vectors.Read(rows);
    ParseIn(piece, [&] {
      for (uint32_t i = 0; i < rows.size; ++i) {
        const std::string_view uri = path.Bytes(rows.offsets[i]);
        piece.claim->Add(kActionOverheadBytes + uri.size() + partition_values.Bytes(i).size() +
                         vectors.SizeBytes(i));
        Tombstone tombstone{.path = std::string(uri),
                            .deleted_millis = deleted.IntOr(i, 0),
                            .size_bytes = size.IntOr(i, -1),
                            .deletion_vector = vectors.Parse(i, parser)};
        if (partition_values.Has(i)) tombstone.partition_values = partition_values.Map(i);
        if (visit) visit(std::move(tombstone));
      }
    });
  });
}

Actions ReadPiece(const Piece& piece) {
  Actions actions;
  const auto parse = [&](const Json& action) { ParseAction(action, &actions); };
  ReadRareAction(piece, "protocol", "minReaderVersion", Shape::kInteger, parse);
  ReadRareAction(piece, "metaData", "schemaString", Shape::kText, parse);
  ReadRareAction(piece, "sidecar", "path", Shape::kText, parse);
  AddReader adds(piece);
  ForEachBatch(piece, [&](const Selection& batch) { adds.Read(batch, &actions.adds); });
  return actions;
}

CheckpointFile OpenFile(const std::shared_ptr<ObjectStore>& store, const ObjectInfo& object) {
  parquet::ReadCounters counters;
  CheckpointFile file{parquet::FileReader::Open(store, object, &counters)};
  CarbonIndex::Open(*file.reader, &counters);  // Ours have checksums, which the reader now keeps.
  file.schema = file.reader->InferSchema();
  // Some other Parquet file would pass for a part without rows. Actions are structs.
  const bool has_actions =
      std::any_of(file.schema.begin(), file.schema.end(),
                  [](const Field& field) { return field.type.id == TypeId::kStruct; });
  if (!has_actions) Damaged(file, "it has no column of actions");
  return file;
}

// The result keeps them.
std::shared_ptr<void> PrefetchWhole(ObjectStore& store, std::span<const ObjectInfo> objects) {
  if (!store.remote() || objects.empty()) return nullptr;
  std::shared_ptr<void> hold = store.Hold(objects[0].key);
  uint64_t left_bytes = MemoryLimit() / kLimitPerCheckpointByte;
  for (const ObjectInfo& object : objects) {
    const ByteRange range = object.size_bytes <= left_bytes
                                ? ByteRange{0, object.size_bytes}
                                : parquet::FileReader::RemoteTail(object.size_bytes);
    if (range.size_bytes > left_bytes) break;
    store.Prefetch(object, {&range, 1}, nullptr);
    left_bytes -= range.size_bytes;
  }
  return hold;
}

}  // namespace

std::vector<Actions> ReadParquetCheckpoint(const std::shared_ptr<ObjectStore>& store,
                                           const std::vector<ObjectInfo>& objects) {
  const std::shared_ptr<void> hold = PrefetchWhole(*store, objects);
  std::vector<CheckpointFile> files(objects.size());
  ParallelFor(files.size(), MaxThreads(),
              [&](size_t i, int) { files[i] = OpenFile(store, objects[i]); });
  parquet::MemoryAccount account;
  for (const ObjectInfo& object : objects) account.stored_bytes += object.size_bytes;
  std::deque<parquet::MemoryClaim> claims;
  std::vector<Piece> pieces;
  for (const CheckpointFile& file : files) {
    for (int group = 0; group < file.reader->num_row_groups(); ++group) {
      const uint64_t rows = file.reader->num_rows(group);
      const uint64_t count = std::clamp<uint64_t>(
          rows / kMinPieceRows, 1, std::min<uint64_t>(MaxThreads(), kMaxPiecesPerRowGroup));
      for (uint64_t i = 0; i < count; ++i) {
        pieces.push_back({&file, group, static_cast<uint32_t>(rows * i / count),
                          static_cast<uint32_t>(rows * (i + 1) / count),
                          &claims.emplace_back(&account)});
      }
    }
  }
  std::vector<Actions> actions(pieces.size());
  ParallelFor(pieces.size(), MaxThreads(),
              [&](size_t i, int) { actions[i] = ReadPiece(pieces[i]); });
  return actions;
}

void VisitRetainedActions(const std::shared_ptr<ObjectStore>& store, const ObjectInfo& object,
                          const std::function<void(const Json&)>& visit,
                          const std::function<void(Tombstone)>& visit_tombstone) {
  const std::shared_ptr<void> hold = PrefetchWhole(*store, {&object, 1});
  const CheckpointFile file = OpenFile(store, object);
  parquet::MemoryAccount account{object.size_bytes};
  parquet::MemoryClaim claim(&account);
  for (int group = 0; group < file.reader->num_row_groups(); ++group) {
    const Piece piece{&file, group, 0, file.reader->num_rows(group), &claim};
    ReadTombstones(piece, visit_tombstone);
    ReadRareAction(piece, "txn", "appId", Shape::kText, visit);
    ReadRareAction(piece, "domainMetadata", "domain", Shape::kText, visit);
    ReadRareAction(piece, "sidecar", "path", Shape::kText, visit);
  }
}

}  // namespace carbonlake::delta
