#include "core/exec/blocklet_list.h"

#include <algorithm>
#include <atomic>

#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/exec/blocklet_pruning.h"
#include "core/exec/fetch_plan.h"
#include "core/store/overlap.h"

namespace carbonlake::exec {
namespace {

// Bounds the footers that are held in the search for the best blocklet.
constexpr size_t kMaxWaitingBlocklets = 1024;

// Of processes that share a scan, only one opens a file smaller than this.
constexpr uint64_t kMinSharedFileBytes = uint64_t{4} << 20;

// Names a piece of a shared scan, alike in every process and ascending in the table's order. Piece
// 0 of a file is the counting of what is skipped in it; ticket 0, that of the skipped files.
uint64_t Ticket(uint64_t file_ordinal, uint64_t piece) { return (file_ordinal + 1) << 32 | piece; }

constexpr uint64_t kMemoryOrdinal = UINT32_MAX - 1;

// A remote blocklet counts for at least this much of one.
constexpr double kMinShare = 1.0 / 64;

// Each takes a few megabytes while it is being opened.
size_t MaxRemoteFilesAtOnce() { return std::clamp<size_t>(MemoryLimit() >> 24, 4, 64); }

bool EndsRowGroup(const BlockletRef& ref) {
  return ref.file != nullptr && ref.end == ref.file->reader->num_rows(ref.row_group);
}

uint32_t WantedRows(const BlockletRef& ref) {
  return ref.plan != nullptr ? ref.plan->num_rows : ref.end - ref.begin;
}

}  // namespace

BlockletList::BlockletList(const ScanSpec& spec, ScanCounters* counters, const TopFilter* top,
                           Outputs outputs)
    : spec_(spec),
      conditions_(spec),
      counters_(counters),
      top_(top),
      best_first_(top != nullptr && spec.shared == nullptr) {
  for (const auto& set : spec.source.files) {
    if (prefetcher_ != nullptr || !set->store()->remote()) continue;
    hold_ = set->store()->Hold("");
    prefetcher_ = std::make_shared<Prefetcher>(
        spec, outputs, top != nullptr ? std::optional(top->column()) : std::nullopt);
  }
}

// The shared word is the lowest ticket that nobody has taken or passed. A process passes only what
// it has proved useless.
bool BlockletList::Claim(uint64_t ticket) const {
  if (spec_.shared == nullptr) return true;
  const std::atomic_ref<uint64_t> next(*spec_.shared);
  for (uint64_t seen = next.load(); seen <= ticket;) {
    if (next.compare_exchange_weak(seen, ticket + 1)) return true;
  }
  return false;
}

void BlockletList::ListFiles() {
  if (std::exchange(listed_, true)) return;
  uint64_t skipped = 0;
  std::optional<LogBounds> bounds;
  for (const FileRef& ref : PruneFiles(spec_, conditions_, &skipped)) {
    PendingFile& file = files_.emplace_back(PendingFile{ref});
    if (top_ == nullptr) continue;
    if (!bounds || &bounds->set() != ref.set) bounds.emplace(spec_, *ref.set, top_->column());
    file.best_key = top_->BestKey(bounds->Of(ref.number));
  }
  if (Claim(0)) counters_->files_skipped += skipped;
  if (best_first_) std::ranges::stable_sort(files_, {}, &PendingFile::best_key);
}

std::vector<uint64_t> BlockletList::TakeWholeFiles() {
  ListFiles();
  std::vector<uint64_t> numbers;
  std::erase_if(files_, [&](const PendingFile& file) {
    const bool whole = file.ref.all_pass && file.ref.set == spec_.source.files[0].get();
    if (whole) numbers.push_back(file.ref.number);
    return whole;
  });
  return numbers;
}

std::vector<BlockletRef> BlockletList::Next(size_t limit, uint64_t enough_rows) {
  ListFiles();
  std::vector<BlockletRef> next;
  double shares = 0;
  for (uint64_t rows = 0; shares < static_cast<double>(limit) && rows < enough_rows;) {
    if (next.size() < limit ? !Refill(limit - next.size()) : ready_.empty()) break;
    PendingBlocklet pending = std::move(ready_.front());
    ready_.pop_front();
    if (pending.ticket && !Claim(*pending.ticket)) continue;
    if (top_ != nullptr && top_->Excludes(pending.best_key)) {
      counters_->blocklets_skipped += pending.ref.begin == 0 ? 1 : 0;
      continue;
    }
    BlockletRef& ref = next.emplace_back(std::move(pending.ref));
    // The slices of a row group share its entries in the cache.
    if (EndsRowGroup(ref)) ref.allowance = allowance_;
    rows += WantedRows(ref);
    const bool partial = ref.plan != nullptr && top_ == nullptr;
    shares += partial ? std::max(kMinShare, double(WantedRows(ref)) / (ref.end - ref.begin)) : 1;
    Enqueue(ref);
  }
  if (prefetcher_ != nullptr && spec_.shared == nullptr) EnqueueAhead();
  num_given_ += next.size();
  return next;
}

void BlockletList::Enqueue(BlockletRef& ref) {
  if (ref.file == nullptr || !ref.file->remote || ref.prefetcher != nullptr) return;
  ref.turn = prefetcher_->Add(ref);
  ref.prefetcher = prefetcher_;
}

// Looks as far ahead as the scan has come, so that one that stops early has wasted little.
void BlockletList::EnqueueAhead() {
  const size_t count = 2 * num_given_ + (Searches() ? 2 : 0);
  for (size_t i = 0; i < std::min(count, ready_.size()); ++i) {
    if (top_ == nullptr || !top_->Excludes(ready_[i].best_key)) Enqueue(ready_[i].ref);
  }
}

// Puts the blocklet whose turn it is at the front. False at the end.
bool BlockletList::Refill(size_t wanted) {
  const auto file_comes_first = [this] {
    return ready_.empty() || (best_first_ && ready_.size() < kMaxWaitingBlocklets &&
                              files_.front().best_key < ready_.front().best_key);
  };
  // Opens more files each time, as many small ones may yield few blocklets. Tickets are taken in
  // order, so a shared scan opens one at a time.
  const size_t most = spec_.shared != nullptr ? 1 : wanted;
  for (size_t count = MaxThreads(); !files_.empty() && file_comes_first(); count *= 2) {
    count = prefetcher_ != nullptr ? CountRemoteFilesToOpen(most) : std::min(count, most);
    OpenFiles(std::min(count, files_.size()));
  }
  if (ready_.empty() && next_memory_ < spec_.source.memory.size()) {
    const MemoryRows* rows = spec_.source.memory[next_memory_].get();
    ready_.push_back({.ref = {.memory = rows, .end = rows->num_rows()},
                      .ticket = Ticket(kMemoryOrdinal, next_memory_++)});
  }
  return !ready_.empty();
}

size_t BlockletList::CountRemoteFilesToOpen(size_t wanted) const {
  if (spec_.shared != nullptr) return 1;
  return std::min(Searches() ? SIZE_MAX : std::max(wanted, num_opened_), MaxRemoteFilesAtOnce());
}

// For the next `count` files, and about as many after them as were opened before.
void BlockletList::PrefetchFooters(size_t count) {
  const size_t end = std::min(count + std::min(num_opened_, MaxRemoteFilesAtOnce()), files_.size());
  for (; num_footers_asked_ < num_opened_ + end; ++num_footers_asked_) {
    const auto& [ref, best_key] = files_[num_footers_asked_ - num_opened_];
    if (top_ != nullptr && top_->Excludes(best_key)) continue;
    LookAhead(
        [&, &file = ref] { ScanFile::PrefetchFooter(*file.set, file.number, &counters_->reads); });
  }
  num_opened_ += count;
}

void BlockletList::PlanFetches(std::span<std::vector<PendingBlocklet>> found) {
  std::vector<BlockletRef*> refs;
  for (std::vector<PendingBlocklet>& of_file : found) {
    for (PendingBlocklet& pending : of_file) {
      if (pending.ref.file->remote) refs.push_back(&pending.ref);
    }
  }
  std::vector<ScanCounters> counters(refs.size());
  OverlapFor(refs.size(), [&](size_t i) {
    refs[i]->plan = PlanFetch(spec_, conditions_, *refs[i], &counters[i]);
  });
  for (const ScanCounters& one : counters) counters_->Add(one);
}

void BlockletList::OpenFiles(size_t count) {
  std::vector<std::vector<PendingBlocklet>> found(count);
  std::vector<ScanCounters> counters(count);
  const auto open = [&](size_t i) {
    const auto& [ref, best_key] = files_[i];
    if (top_ != nullptr && top_->Excludes(best_key)) {
      counters[i].files_skipped += Claim(Ticket(ref.ordinal, 0)) ? 1 : 0;
    } else if (!spec_.wants_file || spec_.wants_file(*ref.set, ref.number)) {
      found[i] = OpenFile(ref, &counters[i]);
    }
  };
  const bool remote = prefetcher_ != nullptr;
  if (remote) PrefetchFooters(count);
  // To answer for a whole file may take scanning it, which is no work for many threads at once.
  if (remote && !spec_.wants_file) {
    OverlapFor(count, open);
  } else {
    ParallelFor(count, MaxThreads(), [&](size_t i, int) { open(i); });
  }
  if (remote && !conditions_.all.empty()) PlanFetches(found);
  for (size_t i = 0; i < count; ++i) {
    for (PendingBlocklet& blocklet : found[i]) {
      const auto place = best_first_ ? std::ranges::upper_bound(ready_, blocklet.best_key, {},
                                                                &PendingBlocklet::best_key)
                                     : ready_.end();
      ready_.insert(place, std::move(blocklet));
    }
    counters_->Add(counters[i]);
    files_.pop_front();
  }
}

std::vector<BlockletList::PendingBlocklet> BlockletList::OpenFile(const FileRef& ref,
                                                                  ScanCounters* counters) const {
  const bool first = Claim(Ticket(ref.ordinal, 0));
  const bool divided =
      spec_.shared != nullptr && ref.set->Locate(ref.number).size_bytes >= kMinSharedFileBytes;
  if (!first && !divided) return {};
  ScanCounters counted_elsewhere;
  if (!first) counters = &counted_elsewhere;

  const auto file = ScanFile::Open(spec_, *ref.set, ref.number, &counters->reads);
  ++counters->files_read;
  std::vector<BlockletRef> open = PruneBlocklets(spec_, conditions_, file, counters);
  if (file->remote) PrefetchPageIndexes(spec_, conditions_, open, &counters->reads);
  std::vector<PendingBlocklet> blocklets;
  for (BlockletRef& blocklet : open) {
    PendingBlocklet& pending = blocklets.emplace_back();
    if (top_ != nullptr) {
      pending.best_key = top_->BestKey(file->ChunkBounds(top_->column(), blocklet.row_group));
    }
    // Unique, as a row group's slices start at least this far apart.
    const uint64_t piece = (blocklet.base_row + blocklet.begin) / kBatchRows + blocklet.row_group;
    if (divided) pending.ticket = Ticket(ref.ordinal, piece + 1);
    pending.ref = std::move(blocklet);
  }
  return blocklets;
}

}  // namespace carbonlake::exec
