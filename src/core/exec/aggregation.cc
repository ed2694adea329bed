#include "core/exec/aggregation.h"

#include <algorithm>
#include <array>

#include "core/base/threads.h"
#include "core/exec/table_dictionary.h"

namespace carbonlake::exec {
namespace {

// Vectors for the keys of grouping sets.
class SetKeys {
 public:
  explicit SetKeys(const AggregateSpec& spec) : spec_(spec) {
    for (const ExprPtr& key : spec.keys) nulls_.push_back(Repeat({}, key->type.kind()));
    for (size_t set = 0; set < spec.grouping_sets.size(); ++set) {
      numbers_.push_back(Repeat(static_cast<Int128>(set), Kind::kInt64));
    }
  }

  // Makes NULL the keys that the set lacks, and inserts its number after them. The result lasts
  // until the next call.
  GroupBatch Apply(size_t set, GroupBatch batch) {
    for (size_t key = 0; key < nulls_.size(); ++key) {
      nulls_[key].size = batch.size;
      if ((spec_.grouping_sets[set] >> key & 1) == 0) batch.keys[key] = &nulls_[key];
    }
    numbers_[set].size = batch.size;
    batch.keys.insert(batch.keys.begin() + std::ssize(nulls_), &numbers_[set]);
    return batch;
  }

 private:
  static Vector Repeat(const Value& value, Kind kind) {
    static constexpr std::array<uint32_t, kBatchRows + Buffer::kPaddingBytes> kZeros{};
    return {.kind = kind, .codes = kZeros.data(), .dictionary = MakeConstant(value, kind)};
  }

  const AggregateSpec& spec_;
  std::vector<Vector> nulls_;
  std::vector<Vector> numbers_;
};

}  // namespace

Aggregation::Aggregation(const AggregateSpec& spec, const ScanSpec& scan, int num_workers)
    : spec_(spec), num_workers_(num_workers) {
  const auto key_of = [&](const ExprPtr& expr) {
    return GroupKey{expr->type.kind(), TableDictionary::Of(scan, *expr)};
  };
  std::vector<GroupKey> keys;
  keys.reserve(spec.keys.size());
  for (const ExprPtr& key : spec.keys) keys.push_back(key_of(key));
  groups_ = MakeGrouper({keys, spec.aggregates});

  for (size_t i = 0; i < spec.aggregates.size(); ++i) {
    if (!spec.aggregates[i].distinct) continue;
    const ExprPtr& input = spec.aggregates[i].input;
    auto same = std::find_if(distinct_.begin(), distinct_.end(), [&](const DistinctInput& other) {
      return spec.aggregates[other.aggregates[0]].input == input;
    });
    if (same == distinct_.end()) {
      GroupLayout layout{keys};
      layout.keys.push_back(key_of(input));
      same = distinct_.insert(same, {{}, MakeGrouper(std::move(layout))});
    }
    same->aggregates.push_back(i);
  }
  only_distinct_ = !distinct_.empty() && std::ranges::all_of(spec.aggregates, &Aggregate::distinct);
}

std::unique_ptr<Grouper> Aggregation::MakeGrouper(GroupLayout layout) {
  return std::make_unique<Grouper>(std::move(layout), num_workers_, &memory_);
}

void Aggregation::Add(int worker, const GroupBatch& batch) {
  if (distinct_.empty()) return groups_->Add(worker, batch);
  GroupBatch rest = batch;
  GroupBatch pairs{batch.size, batch.keys};
  pairs.keys.emplace_back();
  for (const DistinctInput& input : distinct_) {
    pairs.keys.back() = batch.inputs[input.aggregates[0]].vector;
    input.grouper->Add(worker, pairs);
    for (const size_t aggregate : input.aggregates) rest.inputs[aggregate] = {};
  }
  // NULL is among the distinct values, so those alone bring up every group.
  if (!only_distinct_) groups_->Add(worker, rest);
}

void Aggregation::AddRows(const PipelineSpec& input, const AggregateSpec& over_input,
                          ScanCounters* counters) {
  std::vector<std::unique_ptr<GroupBatchMaker>> makers(MaxThreads());
  const auto consume = [&](int worker, Columns& columns, const Selection& rows) {
    std::unique_ptr<GroupBatchMaker>& maker = makers[worker];
    if (maker == nullptr) {
      maker = std::make_unique<GroupBatchMaker>(over_input.keys, over_input.aggregates);
    }
    Add(worker, maker->Make(columns, rows));
  };
  RunPipeline(input, consume, counters);
}

std::unique_ptr<Grouper> Aggregation::RollUp(Grouper& finest) {
  GroupLayout layout = finest.layout();
  layout.keys.insert(layout.keys.begin() + std::ssize(spec_.keys), GroupKey{Kind::kInt64});
  std::unique_ptr<Grouper> sets = MakeGrouper(std::move(layout));
  std::vector<std::unique_ptr<SetKeys>> set_keys(num_workers_);
  finest.Drain([&](int worker, std::span<const Vector> columns, uint32_t rows) {
    if (set_keys[worker] == nullptr) set_keys[worker] = std::make_unique<SetKeys>(spec_);
    const GroupBatch batch = GroupBatch::OfStates(columns, finest.layout().keys.size(), rows);
    for (size_t set = 0; set < spec_.grouping_sets.size(); ++set) {
      sets->Add(worker, set_keys[worker]->Apply(set, batch));
    }
  });
  return sets;
}

// A set without keys has its group even if there are no rows.
void Aggregation::AddEmptySets() {
  GroupBatch nothing{.size = 1};
  nothing.keys.resize(spec_.keys.size());
  nothing.inputs.resize(spec_.aggregates.size());
  SetKeys set_keys(spec_);
  for (size_t set = 0; set < spec_.grouping_sets.size(); ++set) {
    if (spec_.grouping_sets[set] == 0) groups_->Add(0, set_keys.Apply(set, nothing));
  }
}

void Aggregation::AggregateDistinct(const DistinctInput& input) {
  input.grouper->Drain([&](int worker, std::span<const Vector> columns, uint32_t rows) {
    const size_t num_keys = columns.size() - 1;
    GroupBatch batch = GroupBatch::OfStates(columns.first(num_keys), num_keys, rows);
    batch.inputs.resize(spec_.aggregates.size());
    for (const size_t aggregate : input.aggregates) {
      batch.inputs[aggregate] = {Contribution::kValues, &columns.back()};
    }
    groups_->Add(worker, batch);
  });
}

Grouper& Aggregation::Finish() {
  const bool sets = !spec_.grouping_sets.empty();
  if (sets) {
    groups_ = RollUp(*groups_);
    AddEmptySets();
  }
  for (DistinctInput& input : distinct_) {
    if (sets) input.grouper = RollUp(*input.grouper);
    AggregateDistinct(input);
  }
  return *groups_;
}

GroupBatchMaker::GroupBatchMaker(const std::vector<ExprPtr>& keys,
                                 const std::vector<Aggregate>& aggregates) {
  for (const ExprPtr& key : keys) key_inputs_.push_back(AddInput(key));
  for (const Aggregate& aggregate : aggregates) {
    aggregate_inputs_.push_back(aggregate.input != nullptr ? AddInput(aggregate.input) : kNoInput);
  }
  set_ = std::make_unique<EvaluatorSet>(exprs_);
  for (const ExprPtr& expr : exprs_) evaluators_.push_back(set_->Create(expr));
  values_.resize(exprs_.size());
  batch_.keys.resize(keys.size());
  batch_.inputs.resize(aggregates.size());
}

int GroupBatchMaker::AddInput(const ExprPtr& expr) {
  const auto index = std::find(exprs_.begin(), exprs_.end(), expr) - exprs_.begin();
  if (index == std::ssize(exprs_)) exprs_.push_back(expr);
  return static_cast<int>(index);
}

GroupBatch& GroupBatchMaker::Make(Columns& columns, const Selection& rows) {
  set_->StartBatch(rows);
  for (size_t i = 0; i < values_.size(); ++i) values_[i] = &evaluators_[i]->Evaluate(columns, rows);
  batch_.size = rows.size;
  for (size_t i = 0; i < key_inputs_.size(); ++i) batch_.keys[i] = values_[key_inputs_[i]];
  for (size_t i = 0; i < aggregate_inputs_.size(); ++i) {
    const int input = aggregate_inputs_[i];
    batch_.inputs[i] = {Contribution::kValues, input != kNoInput ? values_[input] : nullptr};
  }
  return batch_;
}

}  // namespace carbonlake::exec
