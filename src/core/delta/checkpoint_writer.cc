// An action is spelled as in a commit, and that JSON is then packed by the checkpoint's schema.
// Tombstones, of which a busy table has far more than of all else, are packed directly.
#include "core/delta/checkpoint_writer.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/packed.h"
#include "core/base/threads.h"
#include "core/delta/action_writer.h"
#include "core/delta/checkpoint_hint.h"
#include "core/delta/features.h"
#include "core/delta/log_search.h"
#include "core/delta/paths.h"
#include "core/delta/retained_actions.h"
#include "core/index/indexed_file_writer.h"

namespace carbonlake::delta {
namespace {

// A checkpoint costs in proportion to its files and tombstones, so a table of many gets fewer,
// unless it asks.
constexpr int64_t kDefaultInterval = 10;
constexpr int64_t kManyFiles = 1000;
constexpr int64_t kManyFilesInterval = 100;

constexpr size_t kPageBytes = size_t{1} << 20;
constexpr size_t kPagesPerRowGroup = 16;

Field Named(const std::string& name, TypeId id, std::vector<Field> children = {}) {
  return {
      .name = name, .type = Type{.id = id, .children = std::move(children)}, .physical_name = name};
}

Schema CheckpointSchema(bool v2) {
  const auto text = [](const char* name) { return Named(name, TypeId::kString); };
  const auto flag = [](const char* name) { return Named(name, TypeId::kBool); };
  const auto int32 = [](const char* name) { return Named(name, TypeId::kInt32); };
  const auto int64 = [](const char* name) { return Named(name, TypeId::kInt64); };
  const auto list = [&](const char* name) { return Named(name, TypeId::kList, {text("element")}); };
  const auto map = [&](const char* name) {
    Field field = Named(name, TypeId::kMap, {text("key"), text("value")});
    field.type.children[0].nullable = false;
    return field;
  };
  const auto group = [](const char* name, std::vector<Field> fields) {
    return Named(name, TypeId::kStruct, std::move(fields));
  };
  const Field vector =
      group("deletionVector", {text("storageType"), text("pathOrInlineDv"), int32("offset"),
                               int32("sizeInBytes"), int64("cardinality")});
  Schema schema = {
      group("txn", {text("appId"), int64("version"), int64("lastUpdated")}),
      group("add", {text("path"), map("partitionValues"), int64("size"), int64("modificationTime"),
                    flag("dataChange"), text("stats"), map("tags"), vector}),
      group("remove",
            {text("path"), int64("deletionTimestamp"), flag("dataChange"),
             flag("extendedFileMetadata"), map("partitionValues"), int64("size"), vector}),
      group("metaData", {text("id"), text("name"), text("description"),
                         group("format", {text("provider"), map("options")}), text("schemaString"),
                         list("partitionColumns"), map("configuration"), int64("createdTime")}),
      group("protocol", {int32("minReaderVersion"), int32("minWriterVersion"),
                         list("readerFeatures"), list("writerFeatures")}),
      group("domainMetadata", {text("domain"), text("configuration"), flag("removed")})};
  if (v2) {
    schema.push_back(group("checkpointMetadata", {int64("version"), map("tags")}));
    schema.push_back(group(
        "sidecar", {text("path"), int64("sizeInBytes"), int64("modificationTime"), map("tags")}));
  }
  return schema;
}

void PackValue(const Json& json, const Type& type, std::string& out);

void PackItem(const Json& json, const Type& type, std::string& out) {
  out += static_cast<char>(!json.null());
  if (!json.null()) PackValue(json, type, out);
}

void PackValue(const Json& json, const Type& type, std::string& out) {
  if (type.id == TypeId::kStruct) {
    for (const Field& field : type.children) PackItem(json[field.name], field.type, out);
  } else if (type.nested()) {
    AppendRaw(out, static_cast<uint32_t>(json.children.size()));
    for (const Json& child : json.children) {
      if (type.id == TypeId::kMap) {
        PackItem({.kind = Json::Kind::kString, .text = child.key}, type.children[0].type, out);
      }
      PackItem(child, type.children.back().type, out);
    }
  } else if (type.id == TypeId::kString) {
    AppendRaw(out, static_cast<uint32_t>(json.text.size()));
    out += json.text;
  } else if (type.id == TypeId::kBool) {
    AppendRaw(out, int64_t{json.text == "true"});
  } else {
    const int64_t number = json.ToInt();
    if (type.id == TypeId::kInt32 && number != static_cast<int32_t>(number)) {
      throw Error(ErrorCode::kCorrupt, Cat('"', json.key, "\" is out of range"));
    }
    AppendRaw(out, number);
  }
}

void PackText(std::optional<std::string_view> text, std::string& out) {
  out += static_cast<char>(text.has_value());
  if (!text) return;
  AppendRaw(out, static_cast<uint32_t>(text->size()));
  out += *text;
}

void PackNumber(std::optional<int64_t> number, std::string& out) {
  out += static_cast<char>(number.has_value());
  if (number) AppendRaw(out, *number);
}

void PackMap(const std::optional<StringMap>& map, std::string& out) {
  out += static_cast<char>(map.has_value());
  if (!map) return;
  const std::vector<StringMap::Entry> entries = map->Entries();
  AppendRaw(out, static_cast<uint32_t>(entries.size()));
  for (const auto& [name, value] : entries) {
    PackText(name, out);
    PackText(value, out);
  }
}

void PackVector(const DeletionVector* vector, std::string& out) {
  out += static_cast<char>(vector != nullptr);
  if (vector == nullptr) return;
  if (std::max(vector->offset_bytes.value_or(0), vector->size_bytes) > INT32_MAX) {
    throw Error(ErrorCode::kCorrupt, "a deletion vector's size or offset is out of range");
  }
  PackText(std::string_view(&vector->storage_type, 1), out);
  PackText(vector->path_or_inline, out);
  PackNumber(vector->offset_bytes, out);
  PackNumber(vector->size_bytes, out);
  PackNumber(vector->cardinality, out);
}

// The fields of "remove" in CheckpointSchema().
std::string PackTombstone(const Tombstone& tombstone) {
  const bool has_size = tombstone.size_bytes >= 0;
  std::string out;
  PackText(tombstone.path, out);
  PackNumber(tombstone.deleted_millis, out);
  PackNumber(0, out);                                               // dataChange
  PackNumber(has_size && tombstone.partition_values ? 1 : 0, out);  // extendedFileMetadata
  PackMap(tombstone.partition_values, out);
  PackNumber(has_size ? std::optional(tombstone.size_bytes) : std::nullopt, out);
  PackVector(tombstone.deletion_vector.get(), out);
  return out;
}

class ActionFile {
 public:
  ActionFile(Schema schema, std::unique_ptr<ObjectWriter> out)
      : schema_(std::make_shared<const parquet::WrittenSchema>(std::move(schema))),
        writer_(schema_, parquet::Codec::kSnappy, {}, std::move(out)) {}

  void Add(std::string_view action) {
    const Json& json = parser_.Parse(action).children.at(0);
    Row row{FieldNamed(json.key)};
    PackValue(json, schema_->fields[row.field].type, row.packed);
    AddRow(std::move(row));
  }

  void Add(const Tombstone& tombstone) { AddRow({FieldNamed("remove"), PackTombstone(tombstone)}); }

  template <typename Write>
  void Add(std::string_view name, Write&& write) {
    std::string action;
    WriteAction(&action, name, write);
    Add(action);
  }

  ObjectInfo Finish() {
    if (!rows_.empty()) EndPage();
    if (!pages_.empty()) EndRowGroup();
    return writer_.Finish();
  }

  int64_t num_rows() const { return static_cast<int64_t>(writer_.parquet().num_rows()); }

 private:
  struct Row {
    size_t field = 0;
    std::string packed;
  };

  size_t FieldNamed(std::string_view name) const {
    size_t field = 0;
    while (schema_->fields.at(field).name != name) ++field;
    return field;
  }

  void AddRow(Row row) {
    page_bytes_ += row.packed.size();
    rows_.push_back(std::move(row));
    if (rows_.size() == kBatchRows || page_bytes_ >= kPageBytes) EndPage();
    if (pages_.size() == kPagesPerRowGroup) EndRowGroup();
  }

  void EndPage() {
    CheckCancel();
    parquet::PageRows& page = pages_.emplace_back(schema_->fields.size());
    for (size_t field = 0; field < page.size(); ++field) {
      Vector column;
      auto* values = column.MakeFlat<std::string_view>(static_cast<uint32_t>(rows_.size()));
      uint8_t* valid = column.MakeValid();
      for (size_t i = 0; i < rows_.size(); ++i) {
        valid[i] = rows_[i].field == field ? 1 : 0;
        values[i] = valid[i] != 0 ? std::string_view(rows_[i].packed) : std::string_view("");
      }
      CopyOwned(column, &page[field]);
    }
    rows_.clear();
    page_bytes_ = 0;
  }

  void EndRowGroup() {
    writer_.WriteBlocklet(pages_, /*in_order=*/false);
    pages_.clear();
  }

  const std::shared_ptr<const parquet::WrittenSchema> schema_;
  IndexedFileWriter writer_;  // For its checksums of what Parquet leaves unprotected.
  JsonParser parser_;
  std::vector<Row> rows_;
  size_t page_bytes_ = 0;
  std::vector<parquet::PageRows> pages_;
};

void AddState(const TableState& state, bool v2, ActionFile* file) {
  const TableDefinition& table = *state.definition;
  if (v2) {
    file->Add("checkpointMetadata",
              [&](JsonWriter& json) { json.Key("version").Int(state.version); });
  }
  file->Add("protocol", [&](JsonWriter& json) { WriteProtocol(json, table.protocol); });
  file->Add("metaData", [&](JsonWriter& json) { WriteMetadata(json, table.metadata); });
  for (const auto& add : *state.files) {
    file->Add("add", [&](JsonWriter& json) {
      WriteAdd(json, *add, add->modified_millis, /*data_change=*/false);
    });
  }
}

LogSegment FindSegment(const Location& table, int64_t version) {
  const LogListing none{std::vector<FolderEntry>()};
  return ListLogFor(table, version).value_or(none).Select(version, table.key);
}

bool IsOverdue(const Location& table, const TableState& state, const LogSegment& segment) {
  const auto was_due = [&](int64_t num_actions) {
    for (int64_t version = segment.checkpoint_version + 1; version <= state.version; ++version) {
      if (IsCheckpointDue(state.definition->metadata, version, num_actions)) return true;
    }
    return false;
  };
  // The hint costs requests, so it is read only where it can matter.
  return was_due(std::ssize(*state.files)) &&
         (was_due(INT64_MAX) || was_due(ReadCheckpointHint(table).num_actions));
}

void WriteSegment(const Location& table, const TableState& state, const LogSegment& segment,
                  int64_t now_millis) {
  // A feature that we do not know may have fields that we would drop.
  CheckWritable(state.definition->protocol, table.key);
  if (segment.checkpoint_version == state.version) return;

  const bool v2 = HasFeature(state.definition->protocol, "v2Checkpoint");
  const std::string key = CheckpointKey(table.key, state.version);
  ActionFile file(CheckpointSchema(v2), table.store->Create(key));
  AddState(state, v2, &file);
  const RetainedActions retained = ReadRetainedActions(table, segment, state, now_millis);
  for (const std::string& action : retained.others) file.Add(action);
  for (const Tombstone& tombstone : retained.tombstones) file.Add(tombstone);
  std::optional<ObjectInfo> checkpoint;
  try {
    checkpoint = file.Finish();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kAlreadyExists) throw;
    checkpoint = table.store->Stat(key);  // Its writer may have died before the hint.
  }
  if (!checkpoint) return;
  WriteCheckpointHint(table, {state.version, file.num_rows()}, std::ssize(*state.files),
                      checkpoint->size_bytes);
}

}  // namespace

bool IsCheckpointDue(const Metadata& metadata, int64_t version, int64_t num_files) {
  const std::string* text = metadata.Property("delta.checkpointInterval");
  int64_t interval = text != nullptr ? std::strtoll(text->c_str(), nullptr, 10) : 0;
  if (interval <= 0) interval = num_files > kManyFiles ? kManyFilesInterval : kDefaultInterval;
  return version > 0 && version % interval == 0;
}

bool IsCheckpointOverdue(const Location& table, const TableState& state) {
  return IsOverdue(table, state, FindSegment(table, state.version));
}

void WriteCheckpoint(const Location& table, const TableState& state, int64_t now_millis) {
  WriteSegment(table, state, FindSegment(table, state.version), now_millis);
}

void WriteDueCheckpoint(const Location& table, const TableState& state, int64_t now_millis) {
  const LogSegment segment = FindSegment(table, state.version);
  if (IsOverdue(table, state, segment)) WriteSegment(table, state, segment, now_millis);
}

}  // namespace carbonlake::delta
