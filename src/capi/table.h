// What the entry points for snapshots, changes and history share.
#pragma once

#include <memory>
#include <string>

#include "capi/bridge.h"
#include "core/table/deletions.h"

struct cl_snapshot {
  explicit cl_snapshot(std::shared_ptr<const carbonlake::Snapshot> source)
      : snapshot(std::move(source)),
        delta(std::dynamic_pointer_cast<const carbonlake::DeltaSnapshot>(snapshot)),
        view(*snapshot->schema()) {}

  const std::shared_ptr<const carbonlake::Snapshot> snapshot;
  const std::shared_ptr<const carbonlake::DeltaSnapshot> delta;  // Null for plain Parquet.
  const carbonlake::capi::SchemaView view;
  std::string file_key;  // What cl_snapshot_file() last returned.
};

struct cl_deletions {
  carbonlake::Deletions rows;
};

namespace carbonlake::capi {

// Null for null. Throws kUnsupported for plain Parquet.
const std::shared_ptr<const DeltaSnapshot>& AsDelta(const cl_snapshot* handle);

inline std::string TextOrEmpty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace carbonlake::capi
