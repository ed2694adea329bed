// Which of a table's files are worth rewriting. docs/maintenance.md explains the numbers.
//
// A file joins a merge only if the others make it grow by a fixed factor. So a row is rewritten a
// logarithmic number of times, and the files that are left form tiers of few files each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace carbonlake {

struct FileFacts {
  size_t index = 0;          // In its snapshot.
  int64_t weight_bytes = 0;  // The cost of rewriting its live rows.
  int64_t num_rows = 0;      // With the deleted ones. 0 if unknown.
  int64_t num_deleted = 0;
  bool full = false;  // Merging would not make it larger.
};

// Files that may share an output: those of one partition and bucket, or those of one rewrite.
using FileGroup = std::vector<FileFacts>;

struct MergePolicy {
  size_t min_surplus = 0;  // Of small files in the table, beyond one for each partition and bucket.
  size_t min_files = 0;    // In one merge.
  int64_t max_ratio = 0;   // Of a merge's largest file to all its others.
  int64_t free_bytes = 0;  // A file up to this weight joins whatever the ratio.
  int64_t deleted_percent = 0;  // With both of these, a file is rewritten for its deleted rows.
  int64_t min_deleted = 0;
  int64_t max_bytes = INT64_MAX;  // Of one rewrite. A heavier file is left alone.
};

inline constexpr MergePolicy kBusyPolicy{.min_surplus = 6,
                                         .min_files = 4,
                                         .max_ratio = 3,
                                         .deleted_percent = 30,
                                         .min_deleted = 100'000};
inline constexpr MergePolicy kIdlePolicy{
    .min_files = 3, .max_ratio = 8, .deleted_percent = 10, .min_deleted = 1000};
inline constexpr MergePolicy kMinorPolicy{
    .min_files = 2, .max_ratio = 8, .free_bytes = 1 << 20, .deleted_percent = 10, .min_deleted = 1};

// The rewrites to make, those that remove the most files for their cost first.
std::vector<FileGroup> ChooseMerges(std::span<const FileGroup> cells, const MergePolicy& policy);

// Appends `files`, in their order, as groups of a moderate weight.
void AppendInBins(std::span<const FileFacts> files, int64_t max_bytes, std::vector<FileGroup>* out);

int64_t WeightBytes(std::span<const FileFacts> files);

}  // namespace carbonlake
