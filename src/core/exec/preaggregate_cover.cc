#include "core/exec/preaggregate_cover.h"

#include <algorithm>

#include "core/base/threads.h"
#include "core/exec/aggregation.h"
#include "core/exec/batch_codec.h"
#include "core/exec/key_rewriter.h"
#include "core/exec/vector_reader.h"

namespace carbonlake::exec {
namespace {

bool SameAggregate(const Aggregate& a, const Aggregate& b) {
  if (a.function != b.function || a.distinct != b.distinct || a.locale != b.locale) return false;
  return a.input == nullptr || b.input == nullptr ? a.input == b.input
                                                  : SameExpr(*a.input, *b.input);
}

auto FindAggregate(const std::vector<Aggregate>& aggregates, const Aggregate& wanted) {
  return std::ranges::find_if(aggregates,
                              [&](auto& other) { return SameAggregate(other, wanted); });
}

bool IgnoresRepeats(const Aggregate& aggregate) {
  return aggregate.distinct || aggregate.function == AggregateFunction::kMin ||
         aggregate.function == AggregateFunction::kMax;
}

// A batch of stored groups.
class StoredColumns final : public Columns {
 public:
  explicit StoredColumns(const Preaggregate& stored)
      : stored_(stored),
        vectors_(stored.keys.size() + stored.aggregates.size()),
        readers_(vectors_.begin(), vectors_.end()) {}

  uint32_t Decode(std::string_view* batches) {
    const uint32_t rows = DecodeBatch(batches, vectors_);
    for (size_t i = 0; i < stored_.keys.size(); ++i) {
      if (vectors_[i].kind != stored_.keys[i]->type.kind()) ThrowBadState();
    }
    return rows;
  }

  ColumnReader& reader(int column) override { return readers_[column]; }

 private:
  const Preaggregate& stored_;
  std::vector<Vector> vectors_;
  std::vector<VectorReader> readers_;
};

}  // namespace

Preaggregate MakePreaggregate(std::vector<ExprPtr> keys, const std::vector<Aggregate>& aggregates) {
  Preaggregate stored{std::move(keys), {{AggregateFunction::kCount}}};
  const auto keep = [&](const Aggregate& aggregate) {
    if (FindAggregate(stored.aggregates, aggregate) != stored.aggregates.end()) return;
    stored.aggregates.push_back(aggregate);
  };
  for (const Aggregate& aggregate : aggregates) {
    if (!aggregate.distinct) {
      keep(aggregate);
      if (aggregate.function == AggregateFunction::kSum) {
        keep({AggregateFunction::kCount, aggregate.input});
      }
    } else if (KeyRewriter(stored.keys).Rewrite(aggregate.input) == nullptr) {
      stored.keys.push_back(aggregate.input);
    }
  }
  return stored;
}

std::optional<Cover> FindCover(const Preaggregate& stored, const ExprPtr& filter,
                               const AggregateSpec& spec) {
  const KeyRewriter rewriter(stored.keys);
  Cover cover;
  if (filter != nullptr) {
    cover.filter = rewriter.Rewrite(filter);
    if (cover.filter == nullptr) return std::nullopt;
  }
  for (const ExprPtr& key : spec.keys) {
    if (cover.keys.emplace_back(rewriter.Rewrite(key)) == nullptr) return std::nullopt;
  }
  for (const Aggregate& aggregate : spec.aggregates) {
    const auto index = FindAggregate(stored.aggregates, aggregate) - stored.aggregates.begin();
    const bool kept = index < std::ssize(stored.aggregates);
    ExprPtr input =
        !kept && IgnoresRepeats(aggregate) ? rewriter.Rewrite(aggregate.input) : nullptr;
    if (!kept && input == nullptr) return std::nullopt;
    cover.aggregates.push_back({aggregate.function, std::move(input)});
    cover.state_columns.push_back(kept ? static_cast<int>(stored.keys.size() + index)
                                       : Cover::kFromKeys);
  }
  return cover;
}

void ApplyCover(const Preaggregate& stored, const Cover& cover, std::string_view batches,
                const GroupSink& add) {
  StoredColumns columns(stored);
  GroupBatchMaker maker(cover.keys, cover.aggregates);
  const auto filter = cover.filter != nullptr ? Evaluator::Create(cover.filter) : nullptr;
  std::vector<Vector> states(cover.aggregates.size());
  Positions positions;
  while (!batches.empty()) {
    CheckCancel();
    Selection rows{0, columns.Decode(&batches)};
    if (filter != nullptr) {
      uint32_t* passing = positions.data();
      rows = Narrow(rows, passing, filter->Select(columns, rows, true, passing), passing);
      if (rows.size == 0) continue;
    }
    GroupBatch& batch = maker.Make(columns, rows);
    for (size_t i = 0; i < states.size(); ++i) {
      if (cover.state_columns[i] == Cover::kFromKeys) continue;
      columns.reader(cover.state_columns[i]).Read(rows, &states[i]);
      batch.inputs[i] = {Contribution::kStates, &states[i]};
    }
    add(batch);
  }
}

}  // namespace carbonlake::exec
