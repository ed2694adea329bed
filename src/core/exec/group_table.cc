#include "core/exec/group_table.h"

#include "core/base/threads.h"
#include "core/exec/arithmetic.h"

namespace carbonlake::exec {
namespace {

// Neighbouring rows often share a group, and each update would then wait for the one before. So
// each of the first groups has several slots, which rows take in turn.
constexpr uint32_t kLanes = 4;
constexpr uint32_t kLanedGroups = 256;

uint32_t Slot(uint32_t group, uint32_t lane) {
  return group < kLanedGroups ? group * kLanes + lane : group + kLanedGroups * (kLanes - 1);
}

void FindSlots(const uint32_t* __restrict groups, uint32_t count, bool all_laned,
               uint32_t* __restrict slots) {
  if (all_laned) {
    for (uint32_t i = 0; i < count; ++i) slots[i] = groups[i] * kLanes + i % kLanes;
  } else {
    for (uint32_t i = 0; i < count; ++i) slots[i] = Slot(groups[i], i % kLanes);
  }
}

}  // namespace

GroupTable::GroupTable(const AggregateSpec& spec, Pass pass) : pass_(pass) {
  for (const ExprPtr& key : spec.keys) {
    keys_.push_back({AddInput(key), Interner::Create(key->type.kind())});
  }
  for (const Aggregate& aggregate : spec.aggregates) {
    Measure& measure = measures_.emplace_back();
    measure.input = aggregate.input != nullptr ? AddInput(aggregate.input) : -1;
    if (aggregate.function == AggregateFunction::kCountDistinct) {
      measure.values = Interner::Create(aggregate.input->type.kind());
    } else {
      measure.accumulator = Accumulator::Create(aggregate);
    }
  }
  if (keys_.empty()) {
    std::fill_n(groups_.data(), kBatchRows, 0);
    FindSlots(groups_.data(), kBatchRows, true, slots_.data());
  }
  GrowSlots();
}

int GroupTable::AddInput(const ExprPtr& expr) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].expr == expr.get()) return static_cast<int>(i);
  }
  inputs_.push_back({expr.get(), Evaluator::Create(expr)});
  return static_cast<int>(inputs_.size() - 1);
}

const Vector& GroupTable::Values(int input, Columns& columns, const Selection& rows) {
  Input& in = inputs_[input];
  if (in.values == nullptr) in.values = &in.evaluator->Evaluate(columns, rows);
  return *in.values;
}

// An interner takes only one kind.
const Vector& GroupTable::KeyValues(int input, Columns& columns, const Selection& rows) {
  Input& in = inputs_[input];
  return WithKind(Values(input, columns, rows), in.expr->type.kind(), &in.widened);
}

uint32_t GroupTable::SelectSlice(const HashSlice& slice, const std::vector<const Vector*>& values,
                                 uint32_t* positions) {
  std::vector<uint64_t> hashes(values[0]->size);
  for (const Vector* vector : values) MixHashes(Flatten(*vector, &scratch_), hashes.data());
  return SelectWhere(values[0]->size, positions, [&](auto i) { return slice.Contains(hashes[i]); });
}

void GroupTable::Consume(Columns& columns, Selection rows) {
  const auto forget_values = [this] {
    for (Input& input : inputs_) input.values = nullptr;
  };
  forget_values();
  if (pass_.keys.bits > 0) {
    std::vector<const Vector*> keys;
    keys.reserve(keys_.size());
    for (const Key& key : keys_) keys.push_back(&KeyValues(key.input, columns, rows));
    uint32_t* positions = offsets_.data();
    rows = Narrow(rows, positions, SelectSlice(pass_.keys, keys, positions), positions);
    if (rows.size == 0) return;
    forget_values();
  }
  if (!keys_.empty()) FindGroups(columns, rows);
  for (Measure& measure : measures_) {
    if (measure.accumulator == nullptr) {
      CollectDistinct(measure, KeyValues(measure.input, columns, rows));
    } else if (pass_.values.prefix == 0) {
      const Vector* values = measure.input >= 0 ? &Values(measure.input, columns, rows) : nullptr;
      measure.accumulator->Update(values, slots_.data(), rows.size);
    }
  }
}

void GroupTable::FindGroups(Columns& columns, const Selection& rows) {
  uint32_t* groups = groups_.data();
  keys_[0].values->Intern(KeyValues(keys_[0].input, columns, rows), groups);
  uint32_t count = keys_[0].values->size();
  for (size_t i = 1; i < keys_.size(); ++i) {
    Key& key = keys_[i];
    key.values->Intern(KeyValues(key.input, columns, rows), ids_.data());
    key.with_earlier.Intern(groups, count, ids_.data(), key.values->size(), rows.size, groups);
    count = key.with_earlier.size();
  }
  GrowSlots();
  FindSlots(groups, rows.size, count <= kLanedGroups, slots_.data());
}

void GroupTable::CollectDistinct(Measure& measure, const Vector& values) {
  uint32_t* ids = ids_.data();
  const auto collect = [&](const Vector& kept, const uint32_t* groups) {
    measure.values->Intern(kept, ids);
    if (keys_.empty()) return;
    measure.group_values.Intern(groups, num_groups(), ids, measure.values->size(), kept.size, ids);
  };
  if (pass_.values.bits == 0) return collect(values, groups_.data());

  std::vector<uint32_t> positions(values.size);
  positions.resize(SelectSlice(pass_.values, {&values}, positions.data()));
  if (positions.empty()) return;
  Gather(values, positions.data(), static_cast<uint32_t>(positions.size()), &scratch_);
  for (uint32_t& position : positions) position = groups_.data()[position];
  collect(scratch_, positions.data());
}

void GroupTable::GrowSlots() {
  for (Measure& measure : measures_) {
    if (measure.accumulator != nullptr) measure.accumulator->Grow(Slot(num_groups(), 0));
  }
}

// Returns the groups here, by the groups of `other`.
std::vector<uint32_t> GroupTable::AbsorbKeys(const GroupTable& other) {
  if (keys_.empty()) return {0};
  std::vector<uint32_t> groups = keys_[0].values->Absorb(*other.keys_[0].values);
  for (size_t i = 1; i < keys_.size(); ++i) {
    const std::vector<uint32_t> ids = keys_[i].values->Absorb(*other.keys_[i].values);
    groups = keys_[i].with_earlier.Absorb(other.keys_[i].with_earlier, groups, ids);
  }
  return groups;
}

void GroupTable::Absorb(const GroupTable& other) {
  const std::vector<uint32_t> groups = AbsorbKeys(other);
  GrowSlots();
  std::vector<uint32_t> from;
  std::vector<uint32_t> to;
  for (uint32_t group = 0; group < groups.size(); ++group) {
    for (uint32_t lane = 0; lane < (group < kLanedGroups ? kLanes : 1); ++lane) {
      from.push_back(Slot(group, lane));
      to.push_back(Slot(groups[group], 0));
    }
    if (from.size() < kBatchRows && group + 1 < groups.size()) continue;
    CheckCancel();
    for (size_t i = 0; i < measures_.size(); ++i) {
      if (measures_[i].accumulator == nullptr) continue;
      measures_[i].accumulator->Merge(*other.measures_[i].accumulator, from.data(), to.data(),
                                      static_cast<uint32_t>(from.size()));
    }
    from.clear();
    to.clear();
  }
  for (size_t i = 0; i < measures_.size(); ++i) {
    if (measures_[i].values == nullptr) continue;
    const std::vector<uint32_t> ids = measures_[i].values->Absorb(*other.measures_[i].values);
    measures_[i].group_values.Absorb(other.measures_[i].group_values, groups, ids);
  }
}

void GroupTable::Seal() {
  std::vector<uint32_t> from;
  std::vector<uint32_t> to;
  for (uint32_t group = 0; group < std::min(num_groups(), kLanedGroups); ++group) {
    for (uint32_t lane = 1; lane < kLanes; ++lane) {
      from.push_back(Slot(group, lane));
      to.push_back(Slot(group, 0));
    }
  }
  for (Measure& measure : measures_) {
    if (measure.accumulator != nullptr) {
      measure.accumulator->Merge(*measure.accumulator, from.data(), to.data(),
                                 static_cast<uint32_t>(from.size()));
      continue;
    }
    const uint32_t null_id = measure.values->null_id();
    measure.counts.resize(num_groups());
    if (keys_.empty()) {
      measure.counts[0] = measure.values->size() - (null_id != Interner::kAbsent ? 1 : 0);
    }
    for (uint32_t id = 0; id < measure.group_values.size(); ++id) {
      const auto [group, value] = measure.group_values.pair(id);
      measure.counts[group] += value != null_id ? 1 : 0;
    }
    measure.values.reset();
    measure.group_values = {};
  }
}

void GroupTable::AddDistinctCounts(const GroupTable& other) {
  const std::vector<uint32_t> groups = AbsorbKeys(other);
  for (size_t i = 0; i < measures_.size(); ++i) {
    const std::vector<int64_t>& counts = other.measures_[i].counts;
    for (size_t group = 0; group < counts.size(); ++group) {
      measures_[i].counts.at(groups[group]) += counts[group];
    }
  }
}

void GroupTable::Output(int index, const uint32_t* groups, uint32_t count, Vector* out) {
  uint32_t* ids = ids_.data();
  if (const auto wanted = static_cast<size_t>(index); wanted < keys_.size()) {
    std::copy_n(groups, count, ids);
    for (size_t key = keys_.size() - 1; key > 0 && key >= wanted; --key) {
      for (uint32_t i = 0; i < count; ++i) {
        const PairInterner::Pair pair = keys_[key].with_earlier.pair(ids[i]);
        ids[i] = key == wanted ? pair.right : pair.left;
      }
    }
    keys_[wanted].values->Lookup(ids, count, out);
    return;
  }
  const Measure& measure = measures_[index - keys_.size()];
  if (measure.accumulator != nullptr) {
    for (uint32_t i = 0; i < count; ++i) ids[i] = Slot(groups[i], 0);
    measure.accumulator->Finish(ids, count, out);
  } else {
    int64_t* results = out->MakeFlat<int64_t>(count);
    for (uint32_t i = 0; i < count; ++i) results[i] = measure.counts[groups[i]];
  }
}

uint32_t GroupTable::num_groups() const {
  if (keys_.empty()) return 1;
  return keys_.size() == 1 ? keys_[0].values->size() : keys_.back().with_earlier.size();
}

size_t GroupTable::group_bytes() const {
  size_t bytes = 0;
  for (const Key& key : keys_)
    bytes += key.values->memory_bytes() + key.with_earlier.memory_bytes();
  for (const Measure& measure : measures_) {
    bytes += measure.accumulator != nullptr ? measure.accumulator->memory_bytes()
                                            : num_groups() * sizeof(int64_t);
  }
  return bytes;
}

size_t GroupTable::distinct_bytes() const {
  size_t bytes = 0;
  for (const Measure& measure : measures_) {
    if (measure.values == nullptr) continue;
    bytes += measure.values->memory_bytes() + measure.group_values.memory_bytes();
  }
  return bytes;
}

}  // namespace carbonlake::exec
