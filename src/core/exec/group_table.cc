#include "core/exec/group_table.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/threads.h"
#include "core/exec/wide_vector.h"

namespace carbonlake::exec {
namespace {

// Neighbouring rows often share a group, and each update would then wait for the one before. So
// each of the first groups has several slots, which rows take in turn.
constexpr uint32_t kLanes = 4;
constexpr uint32_t kLanedGroups = 256;

using BatchIds = std::array<uint32_t, kBatchRows>;

uint32_t Slot(uint32_t group, uint32_t lane = 0) {
  return group < kLanedGroups ? group * kLanes + lane : group + kLanedGroups * (kLanes - 1);
}

// Slot() for a lane of rows at a time, which may run into the arrays' padding.
void FindSlots(const uint32_t* groups, uint32_t count, uint32_t* slots) {
  using Lanes = int32_t __attribute__((vector_size(kLanes * sizeof(int32_t))));
  constexpr auto kLaned = static_cast<int32_t>(kLanedGroups);
  constexpr auto kWidth = static_cast<int32_t>(kLanes);
  for (uint32_t i = 0; i < count; i += kLanes) {
    const auto group = LoadUnaligned<Lanes>(groups + i);
    const Lanes laned = group < kLaned;
    const Lanes slot = (((group & laned) * kWidth + Lanes{0, 1, 2, 3}) & laned) |
                       ((group + kLaned * (kWidth - 1)) & ~laned);
    std::memcpy(slots + i, &slot, sizeof(slot));
  }
}

BatchIds FirstSlots(std::span<const uint32_t> groups) {
  BatchIds slots;
  std::transform(groups.begin(), groups.end(), slots.begin(), [](auto id) { return Slot(id); });
  return slots;
}

}  // namespace

GroupBatch GroupBatch::OfStates(std::span<const Vector> columns, size_t num_keys, uint32_t size) {
  GroupBatch batch{.size = size};
  for (const Vector& key : columns.first(num_keys)) batch.keys.push_back(&key);
  for (const Vector& states : columns.subspan(num_keys)) {
    batch.inputs.push_back({Contribution::kStates, &states});
  }
  return batch;
}

GroupTable::GroupTable(const GroupLayout& layout) {
  for (const auto& [kind, dictionary] : layout.keys) {
    keys_.push_back({kind, Interner::Create(kind)});
    keys_.back().values->set_table_dictionary(dictionary);
  }
  for (const Aggregate& aggregate : layout.aggregates) {
    accumulators_.push_back(Accumulator::Create(aggregate));
    accumulators_.back()->Grow(Slot(num_groups()));
  }
  std::fill_n(groups_.data(), kBatchRows, 0);
  if (keys_.empty()) FindSlots(groups_.data(), kBatchRows, slots_.data());
}

void GroupTable::Add(const GroupBatch& batch) {
  if (!keys_.empty()) FindGroups(batch);
  for (size_t i = 0; i < accumulators_.size(); ++i) {
    const auto& [form, vector] = batch.inputs[i];
    if (form == Contribution::kValues) accumulators_[i]->Update(vector, slots_.data(), batch.size);
    if (form == Contribution::kStates) accumulators_[i]->Import(*vector, slots_.data());
  }
}

void GroupTable::InternKey(Key& key, const Vector& values, uint32_t* ids) {
  if (values.kind == key.kind) return key.values->Intern(values, ids);
  if (values.kind != Kind::kInt64 || key.kind != Kind::kInt128) ThrowBadState();
  key.values->Intern(WithKind(Flatten(values, &flat_), key.kind, &widened_), ids);
}

void GroupTable::FindGroups(const GroupBatch& batch) {
  uint32_t* groups = groups_.data();
  InternKey(keys_[0], *batch.keys[0], groups);
  uint32_t count = keys_[0].values->size();
  for (size_t i = 1; i < keys_.size(); ++i) {
    Key& key = keys_[i];
    InternKey(key, *batch.keys[i], ids_.data());
    key.with_earlier.Intern(groups, count, ids_.data(), key.values->size(), batch.size, groups);
    count = key.with_earlier.size();
  }
  if (accumulators_.empty()) return;
  for (const auto& accumulator : accumulators_) accumulator->Grow(Slot(count));
  FindSlots(groups, batch.size, slots_.data());
}

void GroupTable::Seal() {
  BatchIds from;
  BatchIds to;
  uint32_t count = 0;
  for (uint32_t group = 0; group < std::min(num_groups(), kLanedGroups); ++group) {
    for (uint32_t lane = 1; lane < kLanes; ++lane, ++count) {
      from[count] = Slot(group, lane);
      to[count] = Slot(group);
    }
  }
  for (const auto& accumulator : accumulators_) {
    accumulator->Merge(*accumulator, from.data(), to.data(), count);
  }
}

// The groups here, by the groups of `other`.
IdMap GroupTable::Match(const GroupTable& other) const {
  if (keys_.empty()) return {1, 0};
  IdMap groups = keys_[0].values->Match(*other.keys_[0].values);
  for (size_t i = 1; i < keys_.size(); ++i) {
    const IdMap ids = keys_[i].values->Match(*other.keys_[i].values);
    groups = keys_[i].with_earlier.Match(other.keys_[i].with_earlier, groups, ids);
  }
  return groups;
}

void GroupTable::TakeShared(GroupTable& other) {
  const IdMap groups = Match(other);
  other.taken_.Extend(groups.size());
  ParallelFor((groups.size() + kBatchRows - 1) / kBatchRows, MaxThreads(), [&](size_t task, int) {
    BatchIds from;
    BatchIds to;
    uint32_t count = 0;
    const size_t end = std::min(groups.size(), (task + 1) * kBatchRows);
    for (auto group = static_cast<uint32_t>(task * kBatchRows); group < end; ++group) {
      const uint8_t take = groups[group] != Interner::kAbsent && other.taken_[group] == 0;
      other.taken_[group] |= take;
      from[count] = Slot(group);
      to[count] = Slot(groups[group]);
      count += take;
    }
    for (size_t i = 0; i < accumulators_.size(); ++i) {
      accumulators_[i]->Merge(*other.accumulators_[i], from.data(), to.data(), count);
    }
  });
}

uint32_t GroupTable::ListGroups(uint32_t first, uint32_t end, uint32_t* groups) const {
  uint32_t count = 0;
  for (uint32_t group = first; group < end; ++group) {
    groups[count] = group;
    count += taken_.empty() || taken_[group] == 0 ? 1 : 0;
  }
  return count;
}

void GroupTable::Output(size_t index, std::span<const uint32_t> groups, Vector* out) const {
  const auto count = static_cast<uint32_t>(groups.size());
  if (index >= keys_.size()) {
    return accumulators_[index - keys_.size()]->Finish(FirstSlots(groups).data(), count, out);
  }
  BatchIds ids;
  std::copy(groups.begin(), groups.end(), ids.begin());
  for (size_t key = keys_.size() - 1; key > 0 && key >= index; --key) {
    for (uint32_t i = 0; i < count; ++i) {
      const PairInterner::Pair pair = keys_[key].with_earlier.pair(ids[i]);
      ids[i] = key == index ? pair.right : pair.left;
    }
  }
  keys_[index].values->Lookup(ids.data(), count, out);
}

void GroupTable::OutputKeys(std::span<const uint32_t> groups, std::span<Vector> keys) const {
  for (size_t i = 0; i < keys_.size(); ++i) Output(i, groups, &keys[i]);
}

void GroupTable::OutputStates(std::span<const uint32_t> groups,
                              std::span<Vector> keys_and_states) const {
  OutputKeys(groups, keys_and_states);
  const BatchIds slots = FirstSlots(groups);
  for (size_t i = 0; i < accumulators_.size(); ++i) {
    accumulators_[i]->Export(slots.data(), static_cast<uint32_t>(groups.size()),
                             &keys_and_states[keys_.size() + i]);
  }
}

uint32_t GroupTable::num_groups() const {
  if (keys_.empty()) return 1;
  return keys_.size() == 1 ? keys_[0].values->size() : keys_.back().with_earlier.size();
}

size_t GroupTable::memory_bytes() const {
  size_t bytes = 0;
  for (const Key& key : keys_) {
    bytes += key.values->memory_bytes() + key.with_earlier.memory_bytes();
  }
  for (const auto& accumulator : accumulators_) bytes += accumulator->memory_bytes();
  return bytes;
}

}  // namespace carbonlake::exec
