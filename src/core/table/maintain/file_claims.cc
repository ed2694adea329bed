#include "core/table/maintain/file_claims.h"

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/deletion_vector.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"
#include "core/delta/retained_actions.h"

namespace carbonlake {
namespace {

// Whether a path is relative, and spelled as a listing would.
bool IsPlainPath(std::string_view relative) {
  const std::string path = Cat('/', relative);
  return path.find("//") == std::string::npos && path.find("/./") == std::string::npos &&
         path.find("/../") == std::string::npos;
}

}  // namespace

FileClaims::FileClaims(const DeltaSnapshot& newest, const Limits& limits)
    : table_(newest.location()) {
  for (const auto& file : *newest.state().files) {
    CheckCancel();
    Add(file->path, file->deletion_vector.get(), /*needed=*/true);
  }
  const delta::LogSegment segment =
      delta::ListLog(*table_.store, table_.key).Select(limits.first_version, table_.key);
  const delta::RetainedActions retained =
      delta::ReadRetainedActions(table_, segment, newest.state(), /*now_millis=*/0);
  for (const delta::Tombstone& removed : retained.tombstones) {
    Add(removed.path, removed.deletion_vector.get(), removed.deleted_millis > limits.cutoff_millis);
  }
  for (int64_t version = limits.first_version + 1; version <= newest.state().version; ++version) {
    CheckCancel();
    ReadCommit(version, limits);
  }
}

void FileClaims::ReadCommit(int64_t version, const Limits& limits) {
  const std::string key = delta::CommitKey(table_.key, version);
  const std::string text =
      delta::ReadLogFile(*table_.store, delta::StatLogFile(*table_.store, key));
  delta::ForEachAction(text, key, [&](const delta::Json& action, delta::JsonParser&) {
    if (const delta::Json& remove = action["remove"]; !remove.null()) {
      AddRemoved(remove, version > limits.keep_version ||
                             remove.IntOr("deletionTimestamp", INT64_MAX) > limits.cutoff_millis);
    }
    if (const delta::Json& changes = action["cdc"]; !changes.null()) {
      Add(std::string(changes.String("path")), nullptr, /*needed=*/true);
    }
  });
}

void FileClaims::AddRemoved(const delta::Json& remove, bool needed) {
  Add(std::string(remove.String("path")),
      delta::ParseDeletionVector(remove["deletionVector"]).get(), needed);
}

void FileClaims::Add(const std::string& uri, const delta::DeletionVector* vector, bool needed) {
  AddPath(PercentDecode(uri), needed);
  if (vector == nullptr) return;
  if (vector->storage_type == 'p') AddPath(PercentDecode(vector->path_or_inline), needed);
  if (vector->storage_type == 'u') AddPath(delta::VectorKey("/", *vector).substr(1), needed);
}

void FileClaims::AddPath(const std::string& path, bool needed) {
  if (IsPlainPath(path)) (needed ? needed_ : expired_).insert(path);
  if (needed && (!IsPlainPath(path) || !UrlScheme(path).empty())) {
    needed_names_.insert(path.substr(path.rfind('/') + 1));
  }
}

FileClaims::Claim FileClaims::On(const FolderFile& file) const {
  if (needed_.contains(file.path) || needed_names_.contains(std::string(file.name()))) {
    return Claim::kNeeded;
  }
  return expired_.contains(file.path) ? Claim::kExpired : Claim::kNone;
}

}  // namespace carbonlake
