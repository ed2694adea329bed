// What a commit says about itself. The protocol lets that be anything, so whatever is absent or has
// an unexpected form is left empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/store/object_store.h"

namespace carbonlake::delta {

struct CommitInfo {
  std::optional<int64_t> in_commit_timestamp_millis;
  std::string operation;
  std::string user_name;
  std::string parameters_json;
  std::string metrics_json;
};

// From a commit's text. Damage throws kCorrupt, naming `key`.
CommitInfo ParseCommitInfo(std::string_view text, std::string_view key);

// Reads only the start of the file, if the information is on its first line.
CommitInfo ReadCommitInfo(ObjectStore& store, const ObjectInfo& commit);

}  // namespace carbonlake::delta
