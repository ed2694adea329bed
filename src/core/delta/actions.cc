#include "core/delta/actions.h"

#include <strings.h>

#include <atomic>
#include <charconv>

#include "core/base/error.h"
#include "core/base/packed.h"
#include "core/base/threads.h"
#include "core/delta/paths.h"

namespace carbonlake::delta {
namespace {

constexpr size_t kLinesPerCancelCheck = 1024;

void AppendItem(std::string& items, std::optional<std::string_view> text) {
  items += static_cast<char>(text.has_value());
  if (!text) return;
  AppendRaw(items, static_cast<uint32_t>(text->size()));
  items += *text;
}

std::optional<std::string_view> TakeItem(std::string_view& items) {
  if (TakeRaw<uint8_t>(items) == 0) return std::nullopt;
  const auto size = TakeRaw<uint32_t>(items);
  const std::string_view text = items.substr(0, size);
  items.remove_prefix(size);
  return text;
}

StringMap::Entry TakeEntry(std::string_view& items) {
  const std::string_view name = TakeItem(items).value_or("");
  return {name, TakeItem(items)};
}

StringMap ParseStringMap(const Json& json) {
  StringMap map;
  for (const Json& member : json.children) {
    map.Add(member.key, member.null() ? std::nullopt : std::optional(member.text));
  }
  return map;
}

std::optional<std::string> OptionalString(const Json& json) {
  if (json.null()) return std::nullopt;
  return std::string(json.text);
}

int64_t NumRecords(std::string_view stats, JsonParser& parser) {
  // Nearly every writer starts so, which saves parsing all statistics when a table is opened.
  constexpr std::string_view kStart = "{\"numRecords\":";
  int64_t count = -1;
  if (stats.starts_with(kStart)) {
    const char* end = stats.data() + stats.size();
    const char* next = std::from_chars(stats.data() + kStart.size(), end, count).ptr;
    if (next != end && (*next == ',' || *next == '}')) return std::max<int64_t>(count, -1);
  }
  if (stats.empty()) return -1;
  try {
    return std::max<int64_t>(parser.ParseAlong(stats, {}).IntOr("numRecords", -1), -1);
  } catch (const Error&) {
    return -1;  // Statistics are optional, so unreadable ones are as good as none.
  }
}

RemoveFile ParseRemove(const Json& json) {
  const auto vector = ParseDeletionVector(json["deletionVector"]);
  return {std::string(json.String("path")), vector ? vector->UniqueId() : ""};
}

Protocol ParseProtocol(const Json& json) {
  return {json.Int("minReaderVersion"), json.Int("minWriterVersion"),
          json.Strings("readerFeatures"), json.Strings("writerFeatures")};
}

Metadata ParseMetadata(const Json& json) {
  Metadata metadata{.id = std::string(json["id"].text),
                    .name = OptionalString(json["name"]),
                    .description = OptionalString(json["description"]),
                    .provider = OptionalString(json["format"]["provider"]).value_or("parquet"),
                    .schema_json = std::string(json["schemaString"].text),
                    .partition_columns = json.Strings("partitionColumns"),
                    .created_millis = json.IntOr("createdTime", 0)};
  for (const Json& member : json["configuration"].children) {
    if (!member.null()) metadata.configuration.emplace(member.key, member.text);
  }
  return metadata;
}

}  // namespace

StringMap::StringMap(std::string_view packed) : items_(packed.substr(sizeof(uint32_t))) {}

void StringMap::Add(std::string_view name, std::optional<std::string_view> value) {
  AppendItem(items_, name);
  AppendItem(items_, value);
}

std::optional<std::string_view> StringMap::Find(std::string_view name) const {
  std::optional<std::string_view> near_match;
  for (std::string_view items = items_; !items.empty();) {
    const auto [key, value] = TakeEntry(items);
    if (key == name) return value;
    if (key.size() == name.size() && strncasecmp(key.data(), name.data(), key.size()) == 0) {
      near_match = value;
    }
  }
  return near_match;
}

std::vector<StringMap::Entry> StringMap::Entries() const {
  std::vector<Entry> entries;
  for (std::string_view items = items_; !items.empty();) entries.push_back(TakeEntry(items));
  return entries;
}

std::string DeletionVector::UniqueId() const {
  return Cat(storage_type, path_or_inline, offset_bytes ? Cat('@', *offset_bytes) : "");
}

bool ByPath::operator()(const AddFile* a, const AddFile* b) const {
  return a == b || a->path == b->path ||
         (a->path_hash == b->path_hash && CanonicalPath(a->path) == CanonicalPath(b->path));
}

const std::string* Metadata::Property(const std::string& name) const {
  const auto found = configuration.find(name);
  return found != configuration.end() ? &found->second : nullptr;
}

bool Metadata::PropertyIs(const std::string& name, const char* value_in_any_case) const {
  const std::string* value = Property(name);
  return value != nullptr && strcasecmp(value->c_str(), value_in_any_case) == 0;
}

std::shared_ptr<const AddFile> ShareFile(AddFile file, JsonParser& parser) {
  if (file.path.empty()) throw Error(ErrorCode::kCorrupt, "a file has an empty path");
  if (file.size_bytes < 0) {
    throw Error(ErrorCode::kCorrupt, Cat("file \"", file.path, "\" has no valid size"));
  }
  static std::atomic<uint64_t> next_id{0};
  file.id = next_id++;
  file.path_hash = std::hash<std::string>()(CanonicalPath(file.path));
  file.num_records = NumRecords(file.stats, parser);
  return std::make_shared<const AddFile>(std::move(file));
}

std::shared_ptr<const DeletionVector> ParseDeletionVector(const Json& json) {
  if (json.null()) return nullptr;
  const std::string_view type = json.String("storageType");
  if (type != "u" && type != "p" && type != "i") {
    throw Error(ErrorCode::kCorrupt, Cat("unknown deletion vector storage type \"", type, '"'));
  }
  DeletionVector vector{.storage_type = type[0],
                        .path_or_inline = std::string(json.String("pathOrInlineDv")),
                        .size_bytes = json.Int("sizeInBytes"),
                        .cardinality = json.Int("cardinality")};
  if (!json["offset"].null()) vector.offset_bytes = json.Int("offset");
  if (vector.size_bytes < 0 || vector.cardinality < 0 || vector.offset_bytes.value_or(0) < 0) {
    throw Error(ErrorCode::kCorrupt, "a deletion vector has a negative size or offset");
  }
  return std::make_shared<const DeletionVector>(std::move(vector));
}

AddFile ParseAdd(const Json& json) {
  return {.path = std::string(json.String("path")),
          .size_bytes = json.Int("size"),
          .modified_millis = json.IntOr("modificationTime", 0),
          .partition_values = ParseStringMap(json["partitionValues"]),
          .tags = ParseStringMap(json["tags"]),
          .stats = std::string(json["stats"].text),
          .deletion_vector = ParseDeletionVector(json["deletionVector"])};
}

void ParseAction(const Json& action, Actions* out) {
  if (const Json& json = action["remove"]; !json.null()) out->removes.push_back(ParseRemove(json));
  if (const Json& json = action["protocol"]; !json.null()) out->protocol = ParseProtocol(json);
  if (const Json& json = action["metaData"]; !json.null()) out->metadata = ParseMetadata(json);
  if (const Json& json = action["sidecar"]; !json.null()) {
    out->sidecars.emplace_back(json.String("path"));
  }
  if (const Json& json = action["commitInfo"]; !json["inCommitTimestamp"].null()) {
    out->in_commit_timestamp_millis = json.Int("inCommitTimestamp");
  }
}

void ForEachAction(std::string_view text, std::string_view key,
                   const std::function<void(const Json&, JsonParser&)>& visit) {
  JsonParser parser;
  size_t line_number = 0;
  bool empty = true;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (++line_number % kLinesPerCancelCheck == 0) CheckCancel();
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    empty = false;
    try {
      visit(parser.Parse(line), parser);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kLimitExceeded) {
        throw Error(error.code(), Cat("cannot read line ", line_number, " of Delta log file \"",
                                      key, "\": ", error.message()));
      }
      throw Error(ErrorCode::kCorrupt, Cat("Delta log file \"", key, "\" is damaged at line ",
                                           line_number, ": ", error.message()));
    }
  }
  if (empty) throw Error(ErrorCode::kCorrupt, Cat("Delta log file \"", key, "\" is empty"));
}

Actions ParseActions(std::string_view text, std::string_view key) {
  Actions actions;
  ForEachAction(text, key, [&](const Json& action, JsonParser& parser) {
    ParseAction(action, &actions);
    // Last, because ShareFile() may use the parser that `action` borrows from.
    if (const Json& add = action["add"]; !add.null()) {
      actions.adds.push_back(ShareFile(ParseAdd(add), parser));
    }
  });
  return actions;
}

}  // namespace carbonlake::delta
