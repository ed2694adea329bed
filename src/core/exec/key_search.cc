#include "core/exec/key_search.h"

#include <algorithm>

namespace carbonlake::exec {
namespace {

// Compares as many parts as both have. NULL is the greatest.
int ComparePrefix(const std::vector<Value>& key, const std::vector<const Value*>& prefix) {
  for (size_t part = 0; part < std::min(key.size(), prefix.size()); ++part) {
    const int order = IsNull(key[part]) ? 1 : Compare(key[part], *prefix[part]);
    if (order != 0) return order;
  }
  return 0;
}

// Unlike std::partition_point, allows for keys that are cut short, and so break the partition.
template <typename Test>
size_t Bisect(size_t begin, size_t end, const Test& goes_after) {
  while (begin < end) {
    const size_t middle = begin + (end - begin) / 2;
    if (goes_after(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// The narrowest ends that single conditions give `column`, taken as inclusive.
Interval EndsOf(const ScanConditions& conditions, int column) {
  Interval ends;
  const auto narrow = [&](const Value& low, const Value& high) {
    if (!IsNull(low) && (ends.min == nullptr || Compare(low, *ends.min) > 0)) ends.min = &low;
    if (!IsNull(high) && (ends.max == nullptr || Compare(high, *ends.max) < 0)) ends.max = &high;
  };
  for (const ExprPtr& condition : conditions.all) {
    if (TestedColumn(*condition) != column) continue;
    if (condition->op == Op::kRange) narrow(condition->range.low, condition->range.high);
    if (condition->op == Op::kIn && !condition->list.empty()) {
      narrow(condition->list.front(), condition->list.back());
    }
  }
  return ends;
}

}  // namespace

SortKeySearch::SortKeySearch(const ScanSpec& spec, const ScanConditions& conditions,
                             std::span<const std::string> names, std::span<const Type> types)
    : conditions_(&conditions) {
  for (size_t part = 0; part < names.size(); ++part) {
    for (const int column : conditions.columns) {
      if (!spec.Reads(column, names[part], types[part])) continue;
      key_columns_.resize(part + 1, -1);
      key_columns_[part] = column;
    }
  }
  BoundPrefix();
}

void SortKeySearch::BoundPrefix() {
  for (const int column : key_columns_) {
    if (column < 0) return;
    const Interval ends = EndsOf(*conditions_, column);
    if (ends.min != nullptr) low_.push_back(ends.min);
    if (ends.max != nullptr) high_.push_back(ends.max);
    if (ends.min == nullptr || ends.max == nullptr || Compare(*ends.min, *ends.max) != 0) return;
  }
}

std::pair<size_t, size_t> SortKeySearch::Window(
    size_t count, const std::function<const KeyRange&(size_t)>& range) const {
  const size_t begin =
      Bisect(0, count, [&](size_t i) { return ComparePrefix(range(i).end, low_) < 0; });
  return {begin, Bisect(begin, count,
                        [&](size_t i) { return ComparePrefix(range(i).start, high_) <= 0; })};
}

bool SortKeySearch::MayMatch(const KeyRange& range, std::span<Interval> columns) const {
  return !reads_later_part() ||
         MayMatchKeys(conditions_->all, key_columns_, range.start, range.end, columns);
}

}  // namespace carbonlake::exec
