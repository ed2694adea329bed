#include "core/delta/commit.h"

#include <algorithm>
#include <chrono>

#include "core/base/error.h"
#include "core/delta/action_writer.h"
#include "core/delta/features.h"
#include "core/delta/metrics.h"
#include "core/delta/retention.h"
#include "core/delta/utf8.h"
#include "core/delta/write_rules.h"

namespace carbonlake::delta {
namespace {

constexpr std::string_view kEngineInfo = "carbonlake";
constexpr std::string_view kOwnerPrefix = "carbonlake.owner.";

struct NextDefinition {
  Protocol protocol;
  Metadata metadata;
};

int64_t After(int64_t millis) { return millis < INT64_MAX ? millis + 1 : millis; }

void Require(std::string_view feature, Protocol* protocol) {
  if (!HasFeature(*protocol, feature)) AddFeature(protocol, feature);
}

void AddFeaturesFor(const std::vector<Field>& fields, bool in_struct, Protocol* protocol) {
  for (const Field& field : fields) {
    if (in_struct && !field.nullable) Require("invariants", protocol);
    if (field.type.id == TypeId::kTimestampNtz) Require("timestampNtz", protocol);
    if (field.type.id == TypeId::kVariant) Require("variantType", protocol);
    AddFeaturesFor(field.type.children, field.type.id == TypeId::kStruct, protocol);
  }
}

void Manage(const TableState* base, int64_t millis, NextDefinition* next) {
  auto& properties = next->metadata.configuration;
  if (base == nullptr) {
    next->protocol = {1, 7};  // Without the features that an older version would imply.
  } else if (!HasCommitTimestamps(base->definition->protocol, base->definition->metadata)) {
    properties[kTimestampsFromVersion] = Cat(base->version + 1);
    properties[kTimestampsFromMillis] = Cat(millis);
  }
  Require("inCommitTimestamp", &next->protocol);
  Require(kManagedFeature, &next->protocol);
  properties[kEnableCommitTimestamps] = "true";
}

void Release(NextDefinition* next) {
  DropFeature(&next->protocol, kManagedFeature);
  DropFeature(&next->protocol, "inCommitTimestamp");
  std::erase_if(next->metadata.configuration, [](const auto& property) {
    const std::string& name = property.first;
    return name == kEnableCommitTimestamps || name == kTimestampsFromVersion ||
           name == kTimestampsFromMillis || name.starts_with(kOwnerPrefix);
  });
}

void TakeColumns(const TableDefinition& redefined, NextDefinition* next) {
  next->metadata.schema_json = redefined.metadata.schema_json;
  next->metadata.partition_columns = redefined.metadata.partition_columns;
  AddFeaturesFor(redefined.schema, /*in_struct=*/true, &next->protocol);
  if (redefined.mapping == ColumnMapping::kNone) return;
  Require("columnMapping", &next->protocol);
  for (const char* name : {kMappingMode, kMaxColumnId}) {
    next->metadata.configuration[name] = redefined.metadata.configuration.at(name);
  }
}

NextDefinition Define(const TableState* base, const Commit& commit, int64_t millis) {
  NextDefinition next;
  if (base != nullptr) {
    next = {base->definition->protocol, base->definition->metadata};
  } else {
    if (!commit.schema) throw Error(ErrorCode::kInternal, "a table's first commit has no schema");
    next.metadata = {.id = commit.table_id,
                     .partition_columns = commit.partition_columns,
                     .created_millis = commit.now_millis};
  }
  for (const auto& [name, value] : commit.properties) {
    if (value) {
      next.metadata.configuration[name] = *value;
    } else {
      next.metadata.configuration.erase(name);
    }
  }
  if (commit.ownership == Ownership::kManage) Manage(base, millis, &next);
  if (commit.ownership == Ownership::kRelease) Release(&next);
  if (commit.schema) {
    next.metadata.schema_json = FormatSchema(*commit.schema);
    AddFeaturesFor(*commit.schema, /*in_struct=*/true, &next.protocol);
  }
  if (commit.redefined) TakeColumns(*commit.redefined, &next);
  if (commit.AddsVectors()) {
    Require("deletionVectors", &next.protocol);
    next.metadata.configuration[kEnableVectors] = "true";
  }
  return next;
}

// Spark reads the values of both maps as strings.
void WriteCommitInfo(JsonWriter& json, const Commit& commit, int64_t millis) {
  json.Key("timestamp").Int(millis).Key("operation").String(commit.operation);
  json.Key("operationParameters").BeginObject();
  for (const auto& [name, value] : commit.parameters) json.Key(name).String(value);
  json.EndObject();
  if (!commit.user_name.empty()) json.Key("userName").String(ValidUtf8Prefix(commit.user_name));
  if (commit.read_version >= 0) json.Key("readVersion").Int(commit.read_version);
  json.Key("isBlindAppend").Bool(commit.blind_append).Key("operationMetrics").BeginObject();
  for (const auto& [name, value] : OperationMetrics(commit)) json.Key(name).String(Cat(value));
  json.EndObject().Key("engineInfo").String(kEngineInfo);
  if (!commit.id.empty()) json.Key("txnId").String(commit.id);
}

void WriteFiles(const TableState* base, const Commit& commit, bool managed, int64_t millis,
                std::string* text) {
  const bool purges = commit.properties.contains(kPurgedVersion);
  for (auto file : commit.removes) {
    if (purges) {
      // Its first and last keys may be those of erased rows.
      const auto untagged = std::make_shared<AddFile>(*file);
      untagged->tags = {};
      file = untagged;
    }
    WriteAction(text, "remove",
                [&](JsonWriter& json) { WriteRemove(json, *file, millis, commit.data_change); });
  }
  const auto add = [&](const AddFile& file, int64_t modified_millis) {
    WriteAction(text, "add", [&](JsonWriter& json) {
      WriteAdd(json, file, modified_millis, commit.data_change);
    });
  };
  // Files are scanned in order of time. In a managed table no two share one, so that rows come
  // back in the order of their commits.
  int64_t latest =
      base == nullptr || base->files->empty() ? 0 : base->files->back()->modified_millis;
  for (const auto& file : commit.returning) {
    add(*file, file->modified_millis);
    latest = std::max(latest, file->modified_millis);
  }
  for (const AddFile& file : commit.adds) {
    latest = std::max(file.modified_millis, After(latest));
    add(file, managed ? latest : file.modified_millis);
  }
}

}  // namespace

int64_t NowMillis() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

bool Commit::AddsVectors() const {
  return std::ranges::any_of(returning, [](const auto& file) { return !!file->deletion_vector; }) ||
         std::ranges::any_of(adds, [](const AddFile& file) { return !!file.deletion_vector; });
}

std::string FormatCommit(const std::string& table_key, const TableState* base,
                         const Commit& commit) {
  // Clocks can step back, and in-commit timestamps must not.
  int64_t millis = commit.now_millis;
  if (base != nullptr) {
    const bool removes_rows = commit.data_change && !commit.removes.empty();
    CheckWritable(*base->definition, removes_rows, table_key);
    millis = std::max(millis, After(base->in_commit_timestamp_millis));
  }
  const NextDefinition next = Define(base, commit, millis);

  std::string text;
  WriteAction(&text, "commitInfo", [&](JsonWriter& json) {
    if (HasCommitTimestamps(next.protocol, next.metadata))
      json.Key("inCommitTimestamp").Int(millis);
    WriteCommitInfo(json, commit, millis);
  });
  if (base == nullptr || next.protocol != base->definition->protocol) {
    WriteAction(&text, "protocol", [&](JsonWriter& json) { WriteProtocol(json, next.protocol); });
  }
  if (base == nullptr || next.metadata != base->definition->metadata) {
    WriteAction(&text, "metaData", [&](JsonWriter& json) { WriteMetadata(json, next.metadata); });
  }
  WriteFiles(base, commit, HasFeature(next.protocol, kManagedFeature), millis, &text);
  // No engine, ours included, could read the table again.
  if (!IsValidUtf8(text)) {
    throw Error(ErrorCode::kInvalidArgument,
                "cannot write a name or value that is not valid UTF-8 to a Delta log");
  }
  return text;
}

}  // namespace carbonlake::delta
