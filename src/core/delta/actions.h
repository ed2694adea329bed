// The actions of the log, as far as they make up a table's state.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/delta/json.h"

namespace carbonlake::delta {

// A few names with values that may be null, in one allocation.
class StringMap {
 public:
  using Entry = std::pair<std::string_view, std::optional<std::string_view>>;

  StringMap() = default;
  // Takes a map<string,string> as base/packed.h lays it out.
  explicit StringMap(std::string_view packed);

  void Add(std::string_view name, std::optional<std::string_view> value);

  // Nothing if the name is absent or its value is null. An exact match goes before one that ignores
  // case.
  std::optional<std::string_view> Find(std::string_view name) const;
  std::vector<Entry> Entries() const;
  size_t size_bytes() const { return items_.size(); }

 private:
  std::string items_;
};

struct DeletionVector {
  char storage_type = 'u';  // 'u' relative, 'p' absolute or 'i' inline.
  std::string path_or_inline;
  std::optional<int64_t> offset_bytes;
  int64_t size_bytes = 0;
  int64_t cardinality = 0;

  std::string UniqueId() const;
};

struct AddFile {
  std::string path;  // A URI, as the log spells it.
  int64_t size_bytes = 0;
  int64_t modified_millis = 0;
  StringMap partition_values;
  StringMap tags;
  std::string stats;  // JSON, or empty.
  std::shared_ptr<const DeletionVector> deletion_vector;

  // Set by ShareFile().
  uint64_t id = 0;           // Never reused in this process.
  size_t path_hash = 0;      // Of the canonical path.
  int64_t num_records = -1;  // Physical rows, or -1 if the statistics do not say.

  // With the path, this names the logical file. Empty for no vector.
  std::string VectorId() const { return deletion_vector ? deletion_vector->UniqueId() : ""; }
  int64_t num_deleted() const { return deletion_vector ? deletion_vector->cardinality : 0; }
};

// Makes a hash table's key of a shared file's path, however it is spelled.
struct ByPath {
  size_t operator()(const AddFile* file) const { return file->path_hash; }
  bool operator()(const AddFile* a, const AddFile* b) const;
};

// Entries are immutable, and shared by all the versions that hold them.
using FileList = std::vector<std::shared_ptr<const AddFile>>;

// Checks a file's fields, fills in the derived ones and freezes it. Uses `parser`.
std::shared_ptr<const AddFile> ShareFile(AddFile file, JsonParser& parser);

struct RemoveFile {
  std::string path;
  std::string deletion_vector_id;  // Empty for none.
};

struct Protocol {
  int64_t min_reader_version = 1;
  int64_t min_writer_version = 2;
  std::vector<std::string> reader_features;
  std::vector<std::string> writer_features;

  bool operator==(const Protocol& other) const = default;
};

struct Metadata {
  std::string id;
  std::optional<std::string> name;
  std::optional<std::string> description;
  std::string provider = "parquet";
  std::string schema_json;
  std::vector<std::string> partition_columns;
  std::map<std::string, std::string> configuration;
  int64_t created_millis = 0;

  // Null if it is not set.
  const std::string* Property(const std::string& name) const;
  bool PropertyIs(const std::string& name, const char* value_in_any_case) const;

  bool operator==(const Metadata& other) const = default;
};

// What one commit, or a piece of a checkpoint, holds. The order within it means nothing.
struct Actions {
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  FileList adds;
  std::vector<RemoveFile> removes;
  std::vector<std::string> sidecars;
  std::optional<int64_t> in_commit_timestamp_millis;
};

// Calls visit(action, parser) for the action on each line, which borrows from that parser. Damage,
// and whatever Error the visitor throws, becomes kCorrupt, naming `key` and the line.
void ForEachAction(std::string_view text, std::string_view key,
                   const std::function<void(const Json&, JsonParser&)>& visit);

// Throws in the same way.
Actions ParseActions(std::string_view text, std::string_view key);

// Parses any action but an add. Unknown actions and fields are ignored, as the protocol asks. These
// three throw as Json does.
void ParseAction(const Json& action, Actions* out);
AddFile ParseAdd(const Json& json);
std::shared_ptr<const DeletionVector> ParseDeletionVector(const Json& json);

}  // namespace carbonlake::delta
