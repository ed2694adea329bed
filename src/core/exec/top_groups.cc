#include "core/exec/top_groups.h"

#include <algorithm>
#include <optional>

#include "core/base/threads.h"
#include "core/exec/group_columns.h"
#include "core/exec/order.h"

namespace carbonlake::exec {
namespace {

Selection BatchAt(size_t first, size_t total) {
  return {static_cast<uint32_t>(first),
          static_cast<uint32_t>(std::min<size_t>(kBatchRows, total - first))};
}

// Finds the value of one sort key at rank `limit`, and the groups that are not after it.
template <typename T>
class Ranking {
 public:
  // Estimates that are close together count as ties.
  Ranking(const SortKey& key, uint64_t limit, bool estimates)
      : key_(key), limit_(limit), estimates_(estimates) {}

  void Add(const Vector& values, const uint32_t* groups) {
    for (uint32_t i = 0; i < values.size; ++i) {
      const auto value = values.IsValid(i) ? std::optional(values.data<T>()[i]) : std::nullopt;
      if (best_.size() < limit_ || !Beats(best_.front(), value)) [[unlikely]] {
        Admit(groups[i], value);
      }
    }
    if (candidates_.size() < prune_at_) return;
    std::erase_if(candidates_, [&](auto& entry) { return Beats(best_.front(), entry.second); });
    prune_at_ = std::max(prune_at_, 2 * candidates_.size());
  }

  // Appends the groups before the value at the rank to `winners`, and returns those that tie.
  std::vector<uint32_t> Split(std::vector<uint32_t>* winners) const {
    std::vector<uint32_t> ties;
    for (const auto& [group, value] : candidates_) {
      if (Beats(best_.front(), value)) continue;
      (Beats(value, best_.front()) ? *winners : ties).push_back(group);
    }
    return ties;
  }

 private:
  // It owns its bytes, as it outlives the batch that it came from.
  using Held = std::optional<std::conditional_t<KindOf<T>() == Kind::kBytes, std::string, T>>;

  bool Before(const auto& a, const auto& b) const {
    if (!a || !b) return a.has_value() != b.has_value() && a.has_value() != key_.nulls_first;
    return key_.descending ? Less(T(*b), T(*a)) : Less(T(*a), T(*b));
  }

  bool Beats(const auto& a, const auto& b) const {
    if constexpr (KindOf<T>() == Kind::kDouble) {
      if (estimates_ && a && b &&
          std::abs(*a - *b) <= 2 * kEstimateError * std::min(std::abs(*a), std::abs(*b))) {
        return false;
      }
    }
    return Before(a, b);
  }

  void Admit(uint32_t group, const std::optional<T>& value) {
    const auto before = [this](const Held& a, const Held& b) { return Before(a, b); };
    candidates_.emplace_back(group, value);
    if (best_.size() == limit_) {
      if (!Before(value, best_.front())) return;
      std::pop_heap(best_.begin(), best_.end(), before);
      best_.pop_back();
    }
    best_.emplace_back(value);
    std::push_heap(best_.begin(), best_.end(), before);
  }

  const SortKey key_;
  const uint64_t limit_;
  const bool estimates_;
  std::vector<Held> best_;                             // A heap, with the worst of them on top.
  std::vector<std::pair<uint32_t, Held>> candidates_;  // No worse than that when they were met.
  size_t prune_at_ = 2 * limit_ + kBatchRows;
};

bool IsEstimate(const AggregateSpec& spec, const Expr& value) {
  return value.op == Op::kColumn && spec.group_columns[value.column].estimate;
}

// Leaves in the list the groups that tie at the rank.
void SplitAtRank(const AggregateSpec& spec, const SortKey& key, uint64_t limit, GroupList* list,
                 std::vector<uint32_t>* winners) {
  const ExprPtr& value = spec.sort_values[key.output];
  const std::vector<uint32_t>& groups = list->groups;
  GroupColumns columns(spec, *list->table, groups);
  const std::unique_ptr<Evaluator> evaluator = Evaluator::Create(value);
  list->groups = DispatchKind(value->type.kind(), [&]<typename T>(T) {
    Ranking<T> ranking(key, limit, IsEstimate(spec, *value));
    for (size_t first = 0; first < groups.size(); first += kBatchRows) {
      CheckCancel();
      const Selection rows = BatchAt(first, groups.size());
      ranking.Add(evaluator->EvaluateAs(KindOf<T>(), columns, rows), &groups[first]);
    }
    return ranking.Split(winners);
  });
}

}  // namespace

void KeepPassingGroups(const AggregateSpec& spec, GroupList* list) {
  if (spec.having == nullptr) return;
  std::vector<uint32_t>& groups = list->groups;
  GroupColumns columns(spec, *list->table, groups);
  const std::unique_ptr<Evaluator> evaluator = Evaluator::Create(spec.having);
  Positions positions;
  size_t kept = 0;
  for (size_t first = 0; first < groups.size(); first += kBatchRows) {
    CheckCancel();
    uint32_t* passing = positions.data();
    const uint32_t count = evaluator->Select(columns, BatchAt(first, groups.size()), true, passing);
    for (uint32_t i = 0; i < count; ++i) groups[kept++] = groups[first + passing[i]];
  }
  groups.resize(kept);
}

void KeepTopGroups(const AggregateSpec& spec, GroupList* list) {
  std::vector<uint32_t> winners;
  for (const SortKey& key : spec.order) {
    const uint64_t places = spec.limit - winners.size();
    if (places == 0 || list->groups.size() <= places) break;
    SplitAtRank(spec, key, places, list, &winners);
    if (IsEstimate(spec, *spec.sort_values[key.output])) break;  // Its ties may not be true ones.
  }
  list->groups.insert(list->groups.end(), winners.begin(), winners.end());
}

}  // namespace carbonlake::exec
