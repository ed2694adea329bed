#include "core/delta/metrics.h"

#include <unordered_map>

namespace carbonlake::delta {
namespace {

struct FileCounts {
  int64_t files = 0;
  int64_t bytes = 0;

  void Add(const AddFile& file) {
    ++files;
    // Other writers' sizes may be anything.
    if (__builtin_add_overflow(bytes, file.size_bytes, &bytes)) bytes = INT64_MAX;
  }
};

// A file that only gets another vector is neither removed nor restored.
struct Tally {
  explicit Tally(const Commit& commit);

  FileCounts added;
  FileCounts removed;
  FileCounts restored;
  int64_t output_rows = 0;
  int64_t vectors_added = 0;
  int64_t vectors_removed = 0;
  int64_t vectors_updated = 0;
};

Tally::Tally(const Commit& commit) {
  for (const AddFile& file : commit.adds) {
    added.Add(file);
    output_rows += file.num_records;
  }
  std::unordered_map<std::string_view, const AddFile*> gone;
  for (const auto& file : commit.removes) {
    gone[file->path] = file.get();
    vectors_removed += file->deletion_vector ? 1 : 0;
  }
  for (const auto& file : commit.returning) {
    const auto before = gone.extract(file->path);
    if (!before || file->num_deleted() < before.mapped()->num_deleted()) restored.Add(*file);
    if (!file->deletion_vector) continue;
    ++vectors_added;
    vectors_updated += before && before.mapped()->deletion_vector ? 1 : 0;
  }
  for (const auto& [path, file] : gone) removed.Add(*file);
}

}  // namespace

Metrics OperationMetrics(const Commit& commit) {
  const Tally tally(commit);
  const RowCounts& rows = commit.rows;
  const int64_t deleted_rows = rows.removed - rows.updated;
  Metrics metrics = {{"numFiles", tally.added.files},
                     {"numOutputRows", tally.output_rows},
                     {"numOutputBytes", tally.added.bytes}};
  const auto add = [&](const Metrics& more) {
    metrics.insert(metrics.end(), more.begin(), more.end());
  };
  const bool merges = commit.operation == "MERGE";
  const bool updates = merges || commit.operation == "UPDATE";
  const bool changes_rows = updates || commit.operation == "DELETE";
  if (changes_rows || commit.operation == "TRUNCATE" || commit.operation == "RESTORE" ||
      !commit.removes.empty()) {
    add({{"numRemovedFiles", tally.removed.files}, {"numRemovedBytes", tally.removed.bytes}});
  }
  if (!commit.data_change) {
    add({{"numAddedFiles", tally.added.files},
         {"numAddedBytes", tally.added.bytes},
         {"numDeletionVectorsRemoved", tally.vectors_removed}});
    return metrics;
  }
  if (updates || rows.updated > 0) add({{"numUpdatedRows", rows.updated}});
  if (changes_rows || rows.removed > 0) add({{"numDeletedRows", deleted_rows}});
  if (changes_rows) {
    add({{"numCopiedRows", rows.copied},
         {"numAddedFiles", tally.added.files},
         {"numAddedBytes", tally.added.bytes},
         {"numDeletionVectorsAdded", tally.vectors_added},
         {"numDeletionVectorsRemoved", tally.vectors_removed},
         {"numDeletionVectorsUpdated", tally.vectors_updated}});
  }
  if (merges) {
    add({{"numTargetRowsInserted", tally.output_rows - rows.updated - rows.copied},
         {"numTargetRowsUpdated", rows.updated},
         {"numTargetRowsDeleted", deleted_rows},
         {"numTargetRowsCopied", rows.copied},
         {"numTargetFilesAdded", tally.added.files},
         {"numTargetFilesRemoved", tally.removed.files}});
  }
  if (commit.operation == "RESTORE") {
    add({{"numRestoredFiles", tally.restored.files},
         {"restoredFilesSize", tally.restored.bytes},
         {"removedFilesSize", tally.removed.bytes}});
  }
  return metrics;
}

}  // namespace carbonlake::delta
