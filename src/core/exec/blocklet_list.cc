#include "core/exec/blocklet_list.h"

#include "core/base/threads.h"
#include "core/exec/prune.h"

namespace carbonlake::exec {
namespace {

// Larger row groups are shared among threads.
constexpr uint64_t kMaxSliceRows = 64 * kBatchRows;

constexpr int64_t kPositionMask = (int64_t{1} << kRowIdPositionBits) - 1;

}  // namespace

BlockletList::BlockletList(const ScanSpec& spec, ScanCounters* counters)
    : spec_(spec), counters_(counters) {
  if (spec.filter != nullptr) CollectColumns(*spec.filter, &filter_columns_);
  if (spec.only_row) {
    const auto number = static_cast<size_t>(*spec.only_row >> kRowIdPositionBits);
    const auto& sets = spec.source.files;
    if (!sets.empty() && number < sets[0]->size()) files_.push_back({sets[0].get(), number});
    next_memory_ = spec.source.memory.size();
    return;
  }
  for (const auto& set : spec.source.files) ListFiles(*set);
}

void BlockletList::ListFiles(const FileSet& set) {
  struct Known {
    int column;
    std::shared_ptr<const std::vector<Bounds>> files;
    const Type* stored_type;  // Null if the scan reads the column as it is.
    Bounds widened;
  };
  std::vector<Known> known;
  for (const int column : filter_columns_) {
    const auto& [field, type] = spec_.columns[column];
    const Type& stored = (*spec_.source.schema)[field].type;
    if (auto files = type.nested() ? nullptr : set.FileBounds({field})) {
      known.push_back({column, std::move(files), stored == type ? nullptr : &stored});
    }
  }

  std::vector<Interval> intervals(spec_.columns.size());
  const size_t count = set.size();
  for (size_t number = 0; number < count; ++number) {
    if (number % kBatchRows == 0) CheckCancel();
    for (auto& [column, files, stored_type, widened] : known) {
      const Bounds& bounds = (*files)[number];
      if (stored_type != nullptr) widened = Widen(bounds, *stored_type, spec_.columns[column].type);
      intervals[column] = Interval(stored_type != nullptr ? widened : bounds);
    }
    if (spec_.filter == nullptr || Predict(*spec_.filter, intervals).may_be_true) {
      files_.push_back({&set, number});
    } else {
      ++counters_->files_skipped;
    }
  }
}

std::vector<BlockletRef> BlockletList::Next(size_t limit) {
  // Opens more files each time, as many small ones may yield few blocklets.
  for (size_t count = MaxThreads(); ready_.size() < limit && !files_.empty(); count *= 2) {
    OpenFiles(std::min({count, limit, files_.size()}));
    count = std::min(count, limit);
  }
  while (ready_.size() < limit && next_memory_ < spec_.source.memory.size()) {
    const MemoryRows* rows = spec_.source.memory[next_memory_++].get();
    ready_.push_back({.memory = rows, .end = rows->num_rows()});
  }
  const auto end = ready_.begin() + static_cast<ptrdiff_t>(std::min(limit, ready_.size()));
  std::vector<BlockletRef> next(ready_.begin(), end);
  ready_.erase(ready_.begin(), end);
  return next;
}

void BlockletList::OpenFiles(size_t count) {
  std::vector<std::vector<BlockletRef>> found(count);
  std::vector<ScanCounters> counters(count);
  ParallelFor(count, MaxThreads(),
              [&](size_t i, int) { found[i] = ListRowGroups(files_[i], &counters[i]); });
  for (size_t i = 0; i < count; ++i) {
    ready_.insert(ready_.end(), found[i].begin(), found[i].end());
    counters_->Add(counters[i]);
    files_.pop_front();
  }
}

std::vector<BlockletRef> BlockletList::ListRowGroups(const FileRef& ref,
                                                     ScanCounters* counters) const {
  if (spec_.wants_file && !spec_.wants_file(*ref.set, ref.number)) return {};
  const auto file = ScanFile::Open(spec_, *ref.set, ref.number, &counters->reads);
  ++counters->files_read;
  std::vector<BlockletRef> blocklets;
  uint64_t next_base = 0;
  for (int group = 0; group < file->reader->num_row_groups(); ++group) {
    const uint64_t base = std::exchange(next_base, next_base + file->reader->num_rows(group));
    uint64_t begin = base;
    uint64_t end = next_base;
    if (spec_.only_row) {
      const auto position = static_cast<uint64_t>(*spec_.only_row & kPositionMask);
      begin = std::max(begin, position);
      end = std::min(end, position + 1);
    }
    for (const ScanFile::Column& column : file->columns) {
      if (spec_.count_pages && column.stored)
        counters->pages_total += column.stored->PageCount(group);
    }
    if (begin >= end || !MayMatch(*file, group, &counters->reads)) {
      ++counters->blocklets_skipped;
      continue;
    }
    for (; begin < end; begin += kMaxSliceRows) {
      blocklets.push_back({file, nullptr, group, base, static_cast<uint32_t>(begin - base),
                           static_cast<uint32_t>(std::min(end, begin + kMaxSliceRows) - base)});
    }
  }
  return blocklets;
}

bool BlockletList::MayMatch(const ScanFile& file, int row_group,
                            parquet::ReadCounters* counters) const {
  if (spec_.filter == nullptr) return true;
  std::vector<Bounds> bounds;
  bounds.reserve(filter_columns_.size());
  std::vector<Interval> intervals(spec_.columns.size());
  for (const int column : filter_columns_) {
    intervals[column] = Interval(bounds.emplace_back(file.ChunkBounds(column, row_group)));
  }
  if (!Predict(*spec_.filter, intervals).may_be_true) return false;
  const KeyRange* keys =
      file.key_columns.empty() ? nullptr : file.index->BlockletKeys(row_group, counters);
  return keys == nullptr ||
         MayMatchKeys(*spec_.filter, file.key_columns, keys->start, keys->end, intervals);
}

}  // namespace carbonlake::exec
