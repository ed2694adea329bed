// Chooses the files that a compaction rewrites, and how they are written.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/table/delta_snapshot.h"
#include "core/table/maintain/merge_policy.h"
#include "core/table/write/write_plan.h"

namespace carbonlake {

// Files with the same value came from one sort. It starts with their LayoutId().
inline constexpr std::string_view kRunTag = "carbonlake.run";
// The file ended before its rows did. The value is the file_size that it was written for.
inline constexpr std::string_view kFullTag = "carbonlake.full";

// In the order of cl_compaction_mode, which explains them.
enum class CompactionMode { kWriter, kDue, kMinor, kMajor, kPurge };

struct CompactionRequest {
  CompactionMode mode = CompactionMode::kMinor;
  WriteOptions options;
  bool use_vectors = true;
  bool keeps_layout = false;  // The files supply the sort order and buckets that `options` lack.
  std::optional<std::string> partitions;  // As PartitionFilter takes them.
  int64_t budget_bytes = 0;               // 0 for no limit. The first rewrite may exceed it.
};

// The request's options, with what `snapshot` decides.
WriteOptions CompactionOptions(const CompactionRequest& request, const DeltaSnapshot& snapshot);

// Differs for options and columns that would give other files.
std::string LayoutId(const Schema& schema, const WriteOptions& options);

// Each group is one rewrite. `request.options` come from CompactionOptions(). The files that
// `taken` marks are left out. Only a purge reads more than the log.
std::vector<FileGroup> PlanCompaction(const CompactionRequest& request,
                                      const DeltaSnapshot& snapshot,
                                      const std::vector<bool>& taken);

}  // namespace carbonlake
