#include "core/exec/join_partitions.h"

namespace carbonlake::exec {
namespace {

constexpr size_t kSpillBlockBytes = size_t{16} << 10;

}  // namespace

JoinPartitions::JoinPartitions(std::vector<Kind> kinds, int level)
    : kinds_(std::move(kinds)), level_(level) {
  reservation_.Resize(kCount * kSpillBlockBytes);
}

void JoinPartitions::Add(const OwnedBatch& batch, const uint64_t* hashes) {
  std::string bytes;
  std::vector<size_t> starts(batch.size + 1);
  for (uint32_t row = 0; row < batch.size; ++row) {
    EncodeRow(batch, row, &bytes);
    starts[row + 1] = bytes.size();
  }
  const int shift = 64 - kBits * (level_ + 1);
  const std::lock_guard lock(mutex_);
  for (uint32_t row = 0; row < batch.size; ++row) {
    Partition& partition = partitions_[hashes[row] >> shift & (kCount - 1)];
    partition.waiting.append(bytes, starts[row], starts[row + 1] - starts[row]);
    if (++partition.waiting_rows == kBatchRows || partition.waiting.size() >= kSpillBlockBytes) {
      Flush(partition);
    }
  }
}

void JoinPartitions::Flush(Partition& partition) {
  if (partition.waiting_rows == 0) return;
  partition.blocks.push_back(
      {file_.Append(partition.waiting), partition.waiting.size(), partition.waiting_rows});
  partition.waiting.clear();
  partition.waiting_rows = 0;
}

void JoinPartitions::Finish() {
  for (Partition& partition : partitions_) {
    Flush(partition);
    partition.waiting.shrink_to_fit();
  }
  reservation_.Resize(0);
}

OwnedBatch JoinPartitions::Read(const Block& block) const {
  std::string bytes(block.size_bytes, '\0');
  file_.ReadAt(block.offset_bytes, bytes);
  return DecodeRows(bytes, block.num_rows, kinds_);
}

}  // namespace carbonlake::exec
