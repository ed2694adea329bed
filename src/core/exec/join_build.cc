#include "core/exec/join_build.h"

#include <algorithm>
#include <array>

#include "core/base/threads.h"
#include "core/exec/kernels.h"
#include "core/exec/order.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {
namespace {

// By then a partition is large because of a few keys, and dividing it again does not help.
constexpr int kMaxSpillLevels = 4;

// Partitions take about this much themselves.
constexpr size_t kMinSpillBytes = size_t{512} << 10;

// What a row takes beyond its values while the table is made: its place, and its share of an index.
constexpr size_t kRowOverheadBytes = 8;

constexpr size_t kFewKeys = 1024;

// Of the values at `positions`, of which there is at least one.
Range FindRange(const Vector& key, const uint32_t* positions, uint32_t count) {
  if (key.kind == Kind::kInt64 && count == key.size) {
    const Extent extent = FindExtent(key.data<int64_t>(), count);
    return {Int128{extent.min}, Int128{extent.max}};
  }
  return DispatchKind(key.kind, [&]<typename T>(T) {
    const T* values = key.data<T>();
    const auto [low, high] =
        std::minmax_element(positions, positions + count,
                            [=](uint32_t a, uint32_t b) { return Less(values[a], values[b]); });
    return Range{key.Get(*low), key.Get(*high)};
  });
}

void Extend(Range& range, const Range& other) {
  if (IsNull(range.low) || Compare(other.low, range.low) < 0) range.low = other.low;
  if (IsNull(range.high) || Compare(other.high, range.high) > 0) range.high = other.high;
}

// Whether a long list of keys would rule out little that their range does not.
bool MostlyFill(size_t count, const Range& range) {
  const auto* low = std::get_if<Int128>(&range.low);
  return low != nullptr && count > kFewKeys &&
         std::get<Int128>(range.high) < *low + Int128{2} * count;
}

}  // namespace

JoinBuild::JoinBuild(BuildLayout layout, int level)
    : layout_(std::move(layout)), level_(level), ranges_(layout_.keys.size()) {}

void JoinBuild::Add(OwnedBatch batch) {
  const std::vector<const Vector*> keys = LeadingColumns(batch, layout_.keys.size());
  std::array<uint32_t, kBatchRows> positions;
  const uint32_t count =
      DropNullKeys(keys, positions.data(), SelectAll(batch.size, positions.data()));
  std::vector<Range> ranges;
  for (size_t i = 0; i < keys.size() && count > 0; ++i) {
    ranges.push_back(FindRange(*keys[i], positions.data(), count));
  }
  if (count < batch.size && !ReturnsUnmatchedBuildRows(layout_.kind)) {
    batch.Keep(positions.data(), count);
  }
  if (batch.size == 0) return;

  std::vector<OwnedBatch> to_spill;
  {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < ranges.size(); ++i) Extend(ranges_[i], ranges[i]);
    num_rows_ += batch.size;
    reservation_.Resize(reservation_.size_bytes() + batch.memory_bytes() +
                        batch.size * kRowOverheadBytes);
    batches_.push_back(std::move(batch));
    if (partitions_ == nullptr && !ShouldSpill()) return;
    if (partitions_ == nullptr) {
      partitions_ = std::make_unique<JoinPartitions>(layout_.Kinds(), level_);
    }
    to_spill.swap(batches_);
    reservation_.Resize(0);
  }
  for (const OwnedBatch& waiting : to_spill) Spill(waiting);
}

// Making the table may double the memory, and later joins and the aggregate need theirs.
bool JoinBuild::ShouldSpill() const {
  const size_t own_bytes = reservation_.size_bytes();
  const size_t others_bytes = ReservedMemory() - own_bytes;
  const size_t free_bytes = MemoryLimit() - std::min(MemoryLimit(), others_bytes);
  const bool one_key = std::ranges::all_of(ranges_, [](const Range& range) {
    return IsNull(range.low) || Compare(range.low, range.high) == 0;
  });
  return own_bytes > std::max(kMinSpillBytes, free_bytes / 3) && level_ < kMaxSpillLevels &&
         !one_key;
}

void JoinBuild::Spill(const OwnedBatch& batch) {
  CheckCancel();
  std::array<uint64_t, kBatchRows> hashes;
  HashJoinKeys(LeadingColumns(batch, layout_.keys.size()), hashes.data());
  partitions_->Add(batch, hashes.data());
}

void JoinBuild::Finish() {
  if (partitions_ != nullptr) return partitions_->Finish();
  table_ = std::make_unique<JoinTable>(layout_, std::move(batches_));
  reservation_.Resize(table_->memory_bytes());
}

std::unique_ptr<JoinBuild> JoinBuild::Load(int partition) const {
  std::unique_ptr<JoinBuild> part(new JoinBuild(layout_, level_ + 1));
  const std::vector<JoinPartitions::Block>& blocks = partitions_->blocks(partition);
  ParallelFor(blocks.size(), MaxThreads(),
              [&](size_t i, int) { part->Add(partitions_->Read(blocks[i])); });
  part->Finish();
  return part;
}

ExprPtr JoinBuild::KeyFilter(int key, const ExprPtr& input, uint64_t max_listed) const {
  if (table_ != nullptr && table_->index().size() <= max_listed) {
    std::vector<Value> list = table_->index().List(key);
    if (!list.empty() && !MostlyFill(list.size(), ranges_[key]))
      return MakeIn(input, std::move(list));
  }
  return MakeRange(input, ranges_[key]);
}

}  // namespace carbonlake::exec
