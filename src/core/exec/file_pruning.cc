#include "core/exec/file_pruning.h"

#include <algorithm>

#include "core/base/threads.h"
#include "core/exec/bucket_filter.h"
#include "core/exec/key_search.h"

namespace carbonlake::exec {
namespace {

bool KeysMayMatch(const ScanSpec& spec, const ScanConditions& conditions, const FileSet& set,
                  size_t number, std::span<Interval> intervals) {
  const std::optional<FileSortKeys> keys = IndexesEnabled() ? set.SortKeys(number) : std::nullopt;
  return !keys ||
         SortKeySearch(spec, conditions, keys->names, keys->types).MayMatch(keys->range, intervals);
}

}  // namespace

LogBounds::LogBounds(const ScanSpec& spec, const FileSet& set, int column)
    : set_(&set),
      stored_type_(&(*spec.source.schema)[spec.columns[column].field].type),
      wanted_type_(&spec.columns[column].type),
      widens_(!(*stored_type_ == *wanted_type_)),
      files_(wanted_type_->nested() ? nullptr : set.FileBounds({spec.columns[column].field})) {}

const Bounds& LogBounds::Of(size_t file) {
  if (files_ == nullptr) return latest_;
  if (!widens_) return (*files_)[file];
  return latest_ = Widen((*files_)[file], *stored_type_, *wanted_type_);
}

std::vector<FileRef> PruneFiles(const ScanSpec& spec, const ScanConditions& conditions,
                                uint64_t* skipped) {
  std::vector<FileRef> files;
  std::vector<Interval> intervals(spec.columns.size());
  const auto proven = [&](const ExprPtr& test) { return Predict(*test, intervals).always_true(); };
  size_t ordinal = 0;
  for (const auto& set : spec.source.files) {
    const BucketFilter buckets(spec, *set);
    std::vector<LogBounds> bounds;
    bounds.reserve(conditions.columns.size());
    for (const int column : conditions.columns) bounds.emplace_back(spec, *set, column);
    for (size_t number = 0, count = set->size(); number < count; ++number, ++ordinal) {
      if (number % kBatchRows == 0) CheckCancel();
      for (size_t i = 0; i < bounds.size(); ++i) {
        intervals[conditions.columns[i]] = Interval(bounds[i].Of(number));
      }
      if (buckets.MayMatch(number) && MayAllHold(conditions.all, intervals) &&
          (bounds.size() < 2 || KeysMayMatch(spec, conditions, *set, number, intervals))) {
        const bool all_pass = !spec.sample && std::ranges::all_of(conditions.all, proven);
        files.push_back({set.get(), number, ordinal, all_pass});
      } else {
        ++*skipped;
      }
    }
  }
  return files;
}

}  // namespace carbonlake::exec
