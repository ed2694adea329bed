#include "core/table/write/row_buffer.h"

#include <algorithm>

#include "core/base/radix_sort.h"
#include "core/base/threads.h"

namespace carbonlake {
namespace {

// Blocks double from here, so that a small insert allocates little.
constexpr size_t kFirstBlockBytes = 2048;

}  // namespace

RowBlock::RowBlock(uint64_t first_arrival, size_t capacity_bytes)
    : first_arrival_(first_arrival), capacity_bytes_(capacity_bytes) {
  reservation_.Resize(capacity_bytes);
  memory_.Reserve<char>(capacity_bytes);
}

void RowBlock::Add() {
  const auto offset = static_cast<uint32_t>(used_bytes_);
  std::memcpy(OffsetSlot(num_rows_), &offset, sizeof(offset));
  used_bytes_ += RecordSize(free_space());
  ++num_rows_;
}

RowBuffer::RowBuffer(std::shared_ptr<const WritePlan> plan, uint64_t first_arrival)
    : plan_(std::move(plan)), arrivals_{first_arrival, first_arrival} {}

void RowBuffer::Append(const cl_value* row, size_t record_bytes) {
  if (!HasRoom(record_bytes)) {
    const size_t capacity_bytes =
        std::max(std::clamp(block_bytes_, kFirstBlockBytes, RowBlockBytes()),
                 RowBlock::BytesFor(record_bytes));
    blocks_.push_back(std::make_shared<RowBlock>(arrivals_.end, capacity_bytes));
    block_bytes_ += capacity_bytes;
  }
  RowBlock& block = *blocks_.back();
  plan_->layout.Write(row, arrivals_.end, record_bytes, block.free_space());
  block.Add();
  key_bytes_ += plan_->layout.KeyBytes(row, plan_->options.sort_columns);
  ++arrivals_.end;
}

const char* RowBuffer::Find(uint64_t arrival) const {
  const auto starts_by = [&](const auto& block) { return block->first_arrival() <= arrival; };
  const RowBlock& block = **(std::partition_point(blocks_.begin(), blocks_.end(), starts_by) - 1);
  return block.record(arrival - block.first_arrival());
}

size_t RowBuffer::SortBytes() const {
  const size_t sorting_bytes =
      plan_->options.sort_columns.empty() ? 0 : sizeof(std::string_view) + kSortBytesPerKey;
  return key_bytes_ + arrivals_.size() * (2 * sizeof(const char*) + sorting_bytes);
}

std::vector<const char*> RowBuffer::SortedRecords() const {
  MemoryReservation reservation;
  reservation.Resize(SortBytes());
  std::vector<const char*> records;
  records.reserve(arrivals_.size());
  for (const std::shared_ptr<RowBlock>& block : blocks_) {
    for (uint32_t row = 0; row < block->num_rows(); ++row) records.push_back(block->record(row));
  }
  if (plan_->options.sort_columns.empty()) return records;

  Arena arena;
  std::vector<std::string_view> keys(records.size());
  std::string key;
  for (size_t i = 0; i < records.size(); ++i) {
    if (i % kBatchRows == 0) CheckCancel();
    if (i + kPrefetchRecords < records.size()) PrefetchRecord(records[i + kPrefetchRecords]);
    key.clear();
    plan_->layout.AppendKey(records[i], plan_->options.sort_columns, &key);
    keys[i] = arena.Copy(key);
  }
  const std::vector<uint32_t> order = SortedOrder(keys);
  std::vector<const char*> sorted(records.size());
  for (size_t i = 0; i < sorted.size(); ++i) sorted[i] = records[order[i]];
  return sorted;
}

}  // namespace carbonlake
