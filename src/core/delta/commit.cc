#include "core/delta/commit.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/json_writer.h"
#include "core/delta/features.h"
#include "core/delta/utf8.h"

namespace carbonlake::delta {
namespace {

constexpr std::string_view kEngineInfo = "carbonlake";
constexpr char kInCommitTimestamps[] = "delta.enableInCommitTimestamps";

bool Enabled(const Metadata& metadata, const std::string& property) {
  const auto found = metadata.configuration.find(property);
  return found != metadata.configuration.end() && found->second == "true";
}

// Appends the line {"<name>":{...}}, with the members that write(json) gives it.
template <typename Write>
void WriteAction(std::string* out, std::string_view name, Write&& write) {
  JsonWriter json(out);
  json.BeginObject().Key(name).BeginObject();
  write(json);
  json.EndObject().EndObject();
  *out += '\n';
}

void WriteStrings(JsonWriter& json, std::string_view key, const std::vector<std::string>& strings) {
  json.Key(key).BeginArray();
  for (const std::string& text : strings) json.String(text);
  json.EndArray();
}

void WriteMap(JsonWriter& json, std::string_view key, const StringMap& map) {
  json.Key(key).BeginObject();
  for (const auto& [name, value] : map.Entries()) {
    if (value) {
      json.Key(name).String(*value);
    } else {
      json.Key(name).Null();
    }
  }
  json.EndObject();
}

void WriteProtocol(JsonWriter& json, const Protocol& protocol) {
  json.Key("minReaderVersion").Int(protocol.min_reader_version);
  json.Key("minWriterVersion").Int(protocol.min_writer_version);
  if (protocol.min_reader_version >= 3)
    WriteStrings(json, "readerFeatures", protocol.reader_features);
  if (protocol.min_writer_version >= 7)
    WriteStrings(json, "writerFeatures", protocol.writer_features);
}

void WriteMetadata(JsonWriter& json, const Metadata& metadata) {
  json.Key("id").String(metadata.id);
  if (metadata.name) json.Key("name").String(*metadata.name);
  if (metadata.description) json.Key("description").String(*metadata.description);
  json.Key("format").Raw(R"({"provider":"parquet","options":{}})");
  json.Key("schemaString").String(metadata.schema_json);
  WriteStrings(json, "partitionColumns", metadata.partition_columns);
  json.Key("configuration").BeginObject();
  for (const auto& [name, value] : metadata.configuration) json.Key(name).String(value);
  json.EndObject().Key("createdTime").Int(metadata.created_millis);
}

// The members that an add and a remove share. A remove repeats the path and the deletion vector
// exactly, since together they name the logical file.
void WriteFile(JsonWriter& json, const AddFile& file) {
  json.Key("path").String(file.path);
  WriteMap(json, "partitionValues", file.partition_values);
  json.Key("size").Int(file.size_bytes).Key("dataChange").Bool(true);
  if (file.tags.size_bytes() > 0) WriteMap(json, "tags", file.tags);
  if (const DeletionVector* vector = file.deletion_vector.get()) {
    json.Key("deletionVector").BeginObject().Key("storageType").String({&vector->storage_type, 1});
    json.Key("pathOrInlineDv").String(vector->path_or_inline);
    if (vector->offset_bytes) json.Key("offset").Int(*vector->offset_bytes);
    json.Key("sizeInBytes").Int(vector->size_bytes).Key("cardinality").Int(vector->cardinality);
    json.EndObject();
  }
}

void WriteMetrics(JsonWriter& json, const Commit& commit, size_t num_removed) {
  int64_t rows = 0;
  int64_t bytes = 0;
  for (const AddFile& file : commit.adds) {
    rows += file.num_records;
    bytes += file.size_bytes;
  }
  // Spark reads the values as strings.
  json.Key("operationMetrics").BeginObject().Key("numFiles").String(Cat(commit.adds.size()));
  json.Key("numOutputRows").String(Cat(rows)).Key("numOutputBytes").String(Cat(bytes));
  if (commit.remove_all) json.Key("numRemovedFiles").String(Cat(num_removed));
  json.EndObject();
}

void AddFeaturesFor(const std::vector<Field>& fields, bool in_struct, Protocol* protocol) {
  for (const Field& field : fields) {
    const auto require = [&](std::string_view feature) {
      if (!HasFeature(*protocol, feature)) AddFeature(protocol, feature);
    };
    if (in_struct && !field.nullable) require("invariants");
    if (field.type.id == TypeId::kTimestampNtz) require("timestampNtz");
    if (field.type.id == TypeId::kVariant) require("variantType");
    AddFeaturesFor(field.type.children, field.type.id == TypeId::kStruct, protocol);
  }
}

// The protocol and metadata that the table has after `commit`. Features are never taken away.
std::pair<Protocol, Metadata> NextDefinition(const TableState* base, const Commit& commit) {
  Protocol protocol;
  Metadata metadata;
  if (base != nullptr) {
    protocol = base->definition->protocol;
    metadata = base->definition->metadata;
  } else {
    if (!commit.schema) throw Error(ErrorCode::kInternal, "a table's first commit has no schema");
    metadata = {.id = commit.table_id,
                .partition_columns = commit.partition_columns,
                .created_millis = commit.now_millis};
    if (commit.managed) protocol = {1, 7, {}, {"inCommitTimestamp", std::string(kManagedFeature)}};
  }
  if (commit.properties) metadata.configuration = *commit.properties;
  if (HasFeature(protocol, kManagedFeature)) metadata.configuration[kInCommitTimestamps] = "true";
  if (commit.schema) {
    metadata.schema_json = FormatSchema(*commit.schema);
    AddFeaturesFor(*commit.schema, /*in_struct=*/true, &protocol);
  }
  return {std::move(protocol), std::move(metadata)};
}

int64_t After(int64_t millis) { return millis < INT64_MAX ? millis + 1 : millis; }

}  // namespace

std::string FormatCommit(const std::string& table_key, const TableState* base,
                         const Commit& commit) {
  static const FileList kNoFiles;
  const FileList& old_files = base != nullptr ? *base->files : kNoFiles;
  if (base != nullptr) CheckWritable(base->definition->protocol, table_key);
  const auto definition = NextDefinition(base, commit);
  const Protocol& protocol = definition.first;
  const Metadata& metadata = definition.second;
  if (commit.remove_all && Enabled(metadata, "delta.appendOnly")) {
    throw Error(ErrorCode::kUnsupported,
                Cat("cannot remove rows from append-only Delta table \"", table_key, '"'));
  }
  // Clocks can step back, and in-commit timestamps must not.
  const int64_t millis =
      std::max(commit.now_millis, base != nullptr ? After(base->in_commit_timestamp_millis) : 0);

  std::string text;
  WriteAction(&text, "commitInfo", [&](JsonWriter& json) {
    if (Enabled(metadata, kInCommitTimestamps)) json.Key("inCommitTimestamp").Int(millis);
    json.Key("timestamp").Int(millis).Key("operation").String(commit.operation);
    json.Key("operationParameters").Raw("{}");
    if (!commit.user_name.empty()) json.Key("userName").String(ValidUtf8Prefix(commit.user_name));
    WriteMetrics(json, commit, old_files.size());
    json.Key("engineInfo").String(kEngineInfo);
  });
  if (base == nullptr || commit.schema || commit.properties) {
    WriteAction(&text, "protocol", [&](JsonWriter& json) { WriteProtocol(json, protocol); });
    WriteAction(&text, "metaData", [&](JsonWriter& json) { WriteMetadata(json, metadata); });
  }
  for (const auto& file : commit.remove_all ? old_files : kNoFiles) {
    WriteAction(&text, "remove", [&](JsonWriter& json) {
      WriteFile(json, *file);
      json.Key("deletionTimestamp").Int(millis).Key("extendedFileMetadata").Bool(true);
    });
  }
  // Files are scanned in order of time. In a managed table no two share one, so that rows come
  // back in the order of their commits.
  const bool managed = HasFeature(protocol, kManagedFeature);
  int64_t modified = old_files.empty() ? 0 : old_files.back()->modified_millis;
  for (const AddFile& file : commit.adds) {
    modified = managed ? std::max(file.modified_millis, After(modified)) : file.modified_millis;
    WriteAction(&text, "add", [&](JsonWriter& json) {
      WriteFile(json, file);
      json.Key("modificationTime").Int(modified);
      if (!file.stats.empty()) json.Key("stats").String(file.stats);
    });
  }
  // No engine, ours included, could read the table again.
  if (!IsValidUtf8(text)) {
    throw Error(ErrorCode::kInvalidArgument,
                "cannot write a name or value that is not valid UTF-8 to a Delta log");
  }
  return text;
}

}  // namespace carbonlake::delta
