#include "core/delta/action_writer.h"

#include "core/base/error.h"

namespace carbonlake::delta {
namespace {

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

// The members that an add and a remove share. A remove repeats the path and the deletion vector
// exactly, since together they name the logical file.
void WriteFile(JsonWriter& json, const AddFile& file, bool data_change) {
  json.Key("path").String(file.path);
  WriteMap(json, "partitionValues", file.partition_values);
  json.Key("size").Int(file.size_bytes).Key("dataChange").Bool(data_change);
  if (file.tags.size_bytes() > 0) WriteMap(json, "tags", file.tags);
  if (const DeletionVector* vector = file.deletion_vector.get()) {
    json.Key("deletionVector").BeginObject().Key("storageType").String({&vector->storage_type, 1});
    json.Key("pathOrInlineDv").String(vector->path_or_inline);
    if (vector->offset_bytes) json.Key("offset").Int(*vector->offset_bytes);
    json.Key("sizeInBytes").Int(vector->size_bytes).Key("cardinality").Int(vector->cardinality);
    json.EndObject();
  }
}

}  // namespace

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

void WriteAdd(JsonWriter& json, const AddFile& file, int64_t modified_millis, bool data_change) {
  WriteFile(json, file, data_change);
  json.Key("modificationTime").Int(modified_millis);
  if (!file.stats.empty()) json.Key("stats").String(file.stats);
}

void WriteRemove(JsonWriter& json, const AddFile& file, int64_t deleted_millis, bool data_change) {
  WriteFile(json, file, data_change);
  json.Key("deletionTimestamp").Int(deleted_millis).Key("extendedFileMetadata").Bool(true);
}

std::string LoosenStats(std::string_view stats, uint64_t num_rows) {
  std::string text;
  JsonWriter json(&text);
  json.BeginObject().Key("numRecords").Int(static_cast<int64_t>(num_rows));
  JsonParser parser;
  try {
    for (const Json& member : parser.Parse(stats).children) {
      if (member.key == "numRecords" || member.key == "tightBounds") continue;
      json.Key(member.key).Raw(member.ToText());
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): unreadable is as good as absent.
  }
  json.Key("tightBounds").Bool(false).EndObject();
  return text;
}

}  // namespace carbonlake::delta
