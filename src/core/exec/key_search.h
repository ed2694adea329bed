// Searches the tree of sort keys, whose levels are files, blocklets and pages.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/exec/conditions.h"
#include "core/exec/prune.h"
#include "core/index/carbon_index.h"

namespace carbonlake::exec {

// A scan's conditions, seen through one sort order. Immutable.
class SortKeySearch {
 public:
  // Rules nothing out.
  SortKeySearch() = default;

  // `names` are the sort columns' physical ones. `conditions` outlives the search.
  SortKeySearch(const ScanSpec& spec, const ScanConditions& conditions,
                std::span<const std::string> names, std::span<const Type> types);

  // Whether the conditions bound a prefix of the key, so that Window() narrows.
  bool bounds_prefix() const { return !low_.empty() || !high_.empty(); }

  // Whether they read a part after the first. Only then does MayMatch() tell more than bounds do.
  bool reads_later_part() const { return key_columns_.size() > 1; }

  // Finds by binary search which of `count` ascending ranges may hold the prefix: [first, second).
  std::pair<size_t, size_t> Window(size_t count,
                                   const std::function<const KeyRange&(size_t)>& range) const;

  // Whether a row with a key in `range` may pass. `columns` has what else is known of those rows.
  bool MayMatch(const KeyRange& range, std::span<Interval> columns) const;

 private:
  void BoundPrefix();

  const ScanConditions* conditions_ = nullptr;
  std::vector<int> key_columns_;    // The scan's column for each part, or -1. The last is not -1.
  std::vector<const Value*> low_;   // No wanted key starts with less than these,
  std::vector<const Value*> high_;  // nor with more than these.
};

}  // namespace carbonlake::exec
