#include "core/table/write/row_buffer.h"

#include <sys/mman.h>

#include <algorithm>

#include "core/base/radix_sort.h"

namespace carbonlake {
namespace {

// Blocks double from here, so that a small insert allocates little.
constexpr size_t kFirstBlockBytes = 2048;

constexpr size_t kHugePageBytes = size_t{2} << 20;

// A multiple of every system's page size.
constexpr size_t kMappingUnitBytes = size_t{64} << 10;

// Large blocks come straight from the system. Huge pages then spare the thread that appends most of
// its page faults, and the memory goes back as soon as the rows are spilled.
char* AllocateBlock(size_t size_bytes) {
  if (size_bytes < kHugePageBytes) return new char[size_bytes];
  // Older kernels do not align a mapping by themselves.
  const size_t mapped_bytes = size_bytes + kHugePageBytes;
  void* mapping =
      mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const size_t lead_bytes = -reinterpret_cast<uintptr_t>(mapping) % kHugePageBytes;
  char* block = static_cast<char*>(mapping) + lead_bytes;
  if (lead_bytes > 0) munmap(mapping, lead_bytes);
  munmap(block + size_bytes, kHugePageBytes - lead_bytes);
#ifdef MADV_HUGEPAGE
  madvise(block, size_bytes, MADV_HUGEPAGE);
#endif
  return block;
}

}  // namespace

RowBlock::RowBlock(uint64_t first_arrival, size_t size_bytes)
    : first_arrival_(first_arrival),
      capacity_bytes_(size_bytes - Buffer::kPaddingBytes),
      memory_(AllocateBlock(size_bytes)) {
  reservation_.Resize(size_bytes);
}

RowBlock::~RowBlock() {
  const size_t size_bytes = capacity_bytes_ + Buffer::kPaddingBytes;
  if (size_bytes < kHugePageBytes) {
    delete[] memory_;
  } else {
    munmap(memory_, size_bytes);
  }
}

void RowBlock::Add() {
  const auto offset = static_cast<uint32_t>(used_bytes_);
  std::memcpy(OffsetSlot(num_rows_), &offset, sizeof(offset));
  used_bytes_ += RecordSize(free_space());
  ++num_rows_;
}

RowBuffer::RowBuffer(std::shared_ptr<const WritePlan> plan, uint64_t first_arrival)
    : plan_(std::move(plan)), arrivals_{first_arrival, first_arrival} {}

void RowBuffer::Append(const Cell* row, size_t record_bytes) {
  plan_->partitioning.CheckRow(row);
  if (!HasRoom(record_bytes)) {
    size_t size_bytes = std::max(std::clamp(block_bytes_, kFirstBlockBytes, RowBlockBytes()),
                                 RowBlock::BytesFor(record_bytes));
    if (size_bytes >= kHugePageBytes) size_bytes += -size_bytes % kMappingUnitBytes;
    blocks_.push_back(std::make_shared<RowBlock>(arrivals_.end, size_bytes));
    block_bytes_ += size_bytes;
  }
  RowBlock& block = *blocks_.back();
  plan_->layout.Write(row, arrivals_.end, record_bytes, block.free_space());
  block.Add();
  key_bytes_ += plan_->layout.KeyBytes(row, plan_->key_fields);
  if (plan_->options.partitions.num_buckets > 0) key_bytes_ += 1 + sizeof(int64_t);
  ++arrivals_.end;
}

const char* RowBuffer::Find(uint64_t arrival) const {
  const auto starts_by = [&](const auto& block) { return block->first_arrival() <= arrival; };
  const RowBlock& block = **(std::partition_point(blocks_.begin(), blocks_.end(), starts_by) - 1);
  return block.record(arrival - block.first_arrival());
}

size_t RowBuffer::SortBytes() const {
  const size_t sorting_bytes = plan_->options.sort_scope == SortScope::kNone
                                   ? 0
                                   : sizeof(std::string_view) + kSortBytesPerKey;
  return key_bytes_ + arrivals_.size() * (2 * sizeof(const char*) + sorting_bytes);
}

std::vector<const char*> RowBuffer::SortedRecords(const std::function<void()>& poll) const {
  MemoryReservation reservation;
  reservation.Resize(SortBytes());
  std::vector<const char*> records;
  records.reserve(arrivals_.size());
  for (const std::shared_ptr<RowBlock>& block : blocks_) {
    for (uint32_t row = 0; row < block->num_rows(); ++row) records.push_back(block->record(row));
  }
  if (plan_->options.sort_scope == SortScope::kNone) return records;

  Arena arena;
  std::vector<std::string_view> keys(records.size());
  KeyBuilder key;
  for (size_t i = 0; i < records.size(); ++i) {
    if (i % kBatchRows == 0) poll();
    if (i + kPrefetchRecords < records.size()) PrefetchRecord(records[i + kPrefetchRecords]);
    plan_->MakeKey(records[i], &key);
    keys[i] = arena.Copy(key.key());
  }
  const std::vector<uint32_t> order = SortedOrder(keys, poll);
  std::vector<const char*> sorted(records.size());
  for (size_t i = 0; i < sorted.size(); ++i) sorted[i] = records[order[i]];
  return sorted;
}

}  // namespace carbonlake
