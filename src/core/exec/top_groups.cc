#include "core/exec/top_groups.h"

#include <algorithm>

#include "core/base/threads.h"
#include "core/exec/order.h"

namespace carbonlake::exec {
namespace {

// A value of one sort key. It owns its bytes, as it outlives the batch that it came from.
template <typename T>
using Held = std::optional<std::conditional_t<KindOf<T>() == Kind::kBytes, std::string, T>>;

// Splits `groups` by one key. Those before the value at rank `limit` go to `winners`, and those
// that tie with it are returned.
template <typename T>
std::vector<uint32_t> SplitAtRank(const SortKey& key, uint64_t limit,
                                  const std::vector<uint32_t>& groups, GroupTable& table,
                                  std::vector<uint32_t>* winners) {
  const auto before = [&](const auto& a, const auto& b) {
    if (!a || !b) return a.has_value() != b.has_value() && a.has_value() != key.nulls_first;
    return key.descending ? Less(T(*b), T(*a)) : Less(T(*a), T(*b));
  };
  // A heap of the best values, with the worst of them on top. A group is a candidate if it is no
  // worse than the top when it is met.
  std::vector<Held<T>> best;
  std::vector<std::pair<uint32_t, Held<T>>> candidates;
  size_t prune_at = 2 * limit + kBatchRows;
  Vector values;
  for (size_t first = 0; first < groups.size(); first += kBatchRows) {
    CheckCancel();
    const auto count = static_cast<uint32_t>(std::min<size_t>(kBatchRows, groups.size() - first));
    table.Output(key.output, &groups[first], count, &values);
    for (uint32_t i = 0; i < count; ++i) {
      const auto value = values.IsValid(i) ? std::optional(values.data<T>()[i]) : std::nullopt;
      if (best.size() == limit && before(best.front(), value)) continue;
      candidates.emplace_back(groups[first + i], value);
      if (best.size() == limit) {
        if (!before(value, best.front())) continue;
        std::pop_heap(best.begin(), best.end(), before);
        best.pop_back();
      }
      best.emplace_back(value);
      std::push_heap(best.begin(), best.end(), before);
    }
    if (candidates.size() >= prune_at || first + count == groups.size()) {
      std::erase_if(candidates, [&](auto& entry) { return before(best.front(), entry.second); });
      prune_at = std::max(prune_at, 2 * candidates.size());
    }
  }
  std::vector<uint32_t> ties;
  for (const auto& [group, value] : candidates) {
    (before(value, best.front()) ? *winners : ties).push_back(group);
  }
  return ties;
}

}  // namespace

std::vector<uint32_t> TopGroups(const AggregateSpec& spec, GroupTable& table) {
  std::vector<uint32_t> undecided(table.num_groups());
  SelectAll(table.num_groups(), undecided.data());
  std::vector<uint32_t> winners;
  for (const SortKey& key : spec.order) {
    const uint64_t places = spec.limit - winners.size();
    if (places == 0 || undecided.size() <= places) break;
    const auto output = static_cast<size_t>(key.output);
    const Type type = output < spec.keys.size()
                          ? spec.keys[output]->type
                          : ResultType(spec.aggregates[output - spec.keys.size()]);
    undecided = DispatchKind(type.kind(), [&]<typename T>(T) {
      return SplitAtRank<T>(key, places, undecided, table, &winners);
    });
  }
  undecided.insert(undecided.end(), winners.begin(), winners.end());
  return undecided;
}

}  // namespace carbonlake::exec
