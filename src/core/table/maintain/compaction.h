// Rewrites a table's files without a lock, and fits the result to whichever version is the newest
// when it commits.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "core/table/maintain/compaction_plan.h"
#include "core/table/maintain/rewrite.h"

namespace carbonlake {

struct FileTotals {
  int64_t num_files = 0;
  int64_t size_bytes = 0;
  int64_t num_rows = 0;
};

// Not thread-safe. It holds no row between calls.
class Compaction {
 public:
  Compaction(CompactionRequest request, std::shared_ptr<const DeltaSnapshot> base);

  // Chooses among the files of the latest version seen that are not rewritten yet.
  FileTotals Plan();

  // Rewrites the files that were chosen.
  void Run(std::string file_prefix, const RewriteProgress& progress);

  // Moves on to a later version, and says whether every rewrite still fits. The others are dropped.
  // Throws kConflict if the table's definition has changed.
  bool CatchUp(std::shared_ptr<const DeltaSnapshot> newest);

  int64_t CountOldFiles() const;
  FileTotals CountNewFiles() const;

  // One version for several compactions that have caught up with the same one. Where they overlap,
  // the later wins. Nothing if there is nothing to commit, which a purge always has.
  static std::optional<ChangeRequest> MakeChange(std::span<const Compaction* const> compactions);

 private:
  CompactionRequest request_;
  std::shared_ptr<const DeltaSnapshot> newest_;
  std::vector<FileGroup> planned_;
  std::unordered_set<uint64_t> passed_;  // The ids of files that a purge has not had to choose.
  std::shared_ptr<SpillFile> origins_;
  std::vector<std::unique_ptr<Rewrite>> rewrites_;
};

}  // namespace carbonlake
