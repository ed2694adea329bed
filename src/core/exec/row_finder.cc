#include "core/exec/row_finder.h"

#include <algorithm>

#include "core/base/memory.h"
#include "core/exec/fetch_plan.h"

namespace carbonlake::exec {
namespace {

constexpr size_t kMaxOpenBlocklets = 128;

// A remote blocklet that is asked for rows more often than this is fetched whole.
constexpr int kMaxPartialPrefetches = 2;

}  // namespace

std::optional<RowFinder::Found> RowFinder::Find(int64_t row_id) {
  const auto number = static_cast<size_t>(row_id >> kRowIdPositionBits);
  const uint64_t position = RowIdPosition(row_id);
  const auto known = std::ranges::find_if(open_, [&](const auto& blocklet) {
    const BlockletRef& ref = blocklet->ref();
    return ref.file->number == number && position - ref.base_row < ref.end;
  });
  if (known != open_.end()) {
    open_.splice(open_.begin(), open_, known);
  } else {
    std::unique_ptr<Blocklet> blocklet = Open(number, position);
    if (blocklet == nullptr) return std::nullopt;
    open_.push_front(std::move(blocklet));
  }

  // An open blocklet keeps its pages, which costs nothing only while the cache has room for them.
  const bool roomy = open_.size() > 1 && cache::SizeBytes() + ReservedMemory() < MemoryLimit() / 2;
  for (; open_.size() > (roomy ? kMaxOpenBlocklets : 1); open_.pop_back()) {
    counters_->Add(open_.back()->counters());
    prefetches_.erase(open_.back().get());
  }
  Blocklet* blocklet = open_.front().get();
  return Found{blocklet, static_cast<uint32_t>(position - blocklet->ref().base_row)};
}

void RowFinder::Prefetch(const Selection& rows, std::span<const int> columns) {
  Blocklet& blocklet = *open_.front();
  int& count = prefetches_[&blocklet];
  if (count > kMaxPartialPrefetches) return;
  std::vector<parquet::RowSpan> spans;
  if (count++ < kMaxPartialPrefetches) {
    AddSpans(rows, &spans);
  } else {
    spans.push_back({0, blocklet.ref().end});
  }
  blocklet.Expect(std::move(spans));
  blocklet.Prefetch(columns);
}

std::unique_ptr<Blocklet> RowFinder::Open(size_t number, uint64_t position) {
  const auto& sets = spec_.source.files;
  if (sets.empty() || number >= sets[0]->size()) return nullptr;
  const auto sibling = std::ranges::find_if(
      open_, [&](const auto& blocklet) { return blocklet->ref().file->number == number; });
  const std::shared_ptr<const ScanFile> file =
      sibling != open_.end() ? (*sibling)->ref().file
                             : ScanFile::Open(spec_, *sets[0], number, &counters_->reads);
  uint64_t base = 0;
  for (int group = 0; group < file->reader->num_row_groups(); ++group) {
    const uint32_t rows = file->reader->num_rows(group);
    if (position - base < rows) {
      auto blocklet =
          std::make_unique<Blocklet>(spec_, BlockletRef{file, nullptr, group, base, 0, rows});
      blocklet->set_sparse(true);
      return blocklet;
    }
    base += rows;
  }
  return nullptr;
}

void RowFinder::CountOpen(ScanCounters* total) const {
  for (const auto& blocklet : open_) total->Add(blocklet->counters());
}

}  // namespace carbonlake::exec
