#include "core/exec/group_partitions.h"

#include <algorithm>

#include "core/base/threads.h"
#include "core/exec/batch_codec.h"

namespace carbonlake::exec {
namespace {

// Each partition passes over a stretch of groups, so that should stay in the processor's cache.
constexpr uint32_t kStretchGroups = 16 * kBatchRows;

}  // namespace

auto GroupPartitions::Divide(const GroupTable& table, uint32_t begin, uint32_t end) const
    -> std::array<std::vector<uint32_t>, kCount> {
  std::array<std::vector<uint32_t>, kCount> members;
  std::vector<Vector> keys(layout_.keys.size());
  std::vector<uint32_t> groups(kBatchRows);
  std::vector<uint64_t> hashes;
  const int shift = 64 - kBits * (level_ + 1);
  for (uint32_t first = begin; first < end; first += kBatchRows) {
    const uint32_t count =
        table.ListGroups(first, std::min(first + kBatchRows, end), groups.data());
    table.OutputKeys({groups.data(), count}, keys);
    hashes.assign(count, 0);
    for (const Vector& key : keys) MixHashes(key, hashes.data());
    for (uint32_t i = 0; i < count; ++i)
      members[(hashes[i] >> shift) % kCount].push_back(groups[i]);
  }
  return members;
}

uint64_t GroupPartitions::Write(const GroupTable& table, bool to_file) {
  std::vector<Vector> columns(layout_.width());
  std::string bytes;
  uint64_t total_bytes = 0;
  for (uint32_t first = 0; first < table.num_groups(); first += kStretchGroups) {
    const auto members = Divide(table, first, std::min(first + kStretchGroups, table.num_groups()));
    for (size_t partition = 0; partition < kCount; ++partition) {
      for (std::span rest(members[partition]); !rest.empty();) {
        CheckCancel();
        const auto count = static_cast<uint32_t>(std::min<size_t>(rest.size(), kBatchRows));
        table.OutputStates(rest.first(count), columns);
        bytes.clear();
        EncodeBatch(columns, count, &bytes);
        Store(partition, bytes, to_file);
        total_bytes += bytes.size();
        rest = rest.subspan(count);
      }
    }
  }
  return total_bytes;
}

SpillFile& GroupPartitions::file() {
  const std::lock_guard lock(mutex_);
  if (file_ == nullptr) file_ = std::make_unique<SpillFile>();
  return *file_;
}

void GroupPartitions::Store(size_t partition, const std::string& bytes, bool to_file) {
  Block block = to_file ? Block{{}, file().Append(bytes), bytes.size()} : Block{bytes};
  const std::lock_guard lock(mutex_);
  if (!to_file) reservation_.Resize(reservation_.size_bytes() + bytes.size());
  blocks_[partition].push_back(std::move(block));
}

void GroupPartitions::Read(size_t partition, const GroupSink& consume) {
  std::vector<Vector> columns(layout_.width());
  for (Block& stored : std::exchange(blocks_[partition], {})) {
    CheckCancel();
    Block block = std::move(stored);
    if (block.bytes.empty()) {
      block.bytes.resize(block.size_bytes);
      file_->ReadAt(block.offset_bytes, block.bytes);
    } else {
      const std::lock_guard lock(mutex_);
      reservation_.Resize(reservation_.size_bytes() - block.bytes.size());
    }
    std::string_view bytes = block.bytes;
    const uint32_t rows = DecodeBatch(&bytes, columns);
    consume(GroupBatch::OfStates(columns, layout_.keys.size(), rows));
  }
}

}  // namespace carbonlake::exec
