// Threads filter a few blocklets at a time. The surviving rows' columns are read ahead on threads,
// or when the caller asks for them.
#include "core/exec/row_query.h"

#include <deque>
#include <optional>

#include "core/base/threads.h"
#include "core/exec/blocklet_list.h"
#include "core/exec/fetch_plan.h"
#include "core/exec/filter.h"
#include "core/exec/read_ahead.h"
#include "core/exec/row_finder.h"

namespace carbonlake::exec {
namespace {

// These bound the pages that waiting blocklets keep out of the cache's reach. Small blocklets make
// up a wave by their number.
constexpr uint64_t kWaveRowsPerThread = 100 * kBatchRows;
constexpr size_t kMaxWaveBlocklets = 64;

// Batches of no more rows than this are merged, so that a dictionary is searched once for them all.
constexpr uint32_t kScatteredRows = 128;

// The rows of a blocklet that passed.
struct Filtered {
  struct Batch {
    uint32_t first;
    uint32_t size;
    std::vector<uint32_t> offsets;  // None if the rows are consecutive.

    Selection rows() const { return {first, size, offsets.empty() ? nullptr : offsets.data()}; }

    void Append(const Selection& more) {
      offsets.resize(size + more.size);
      for (uint32_t i = 0; i < more.size; ++i) offsets[size++] = more.row(i) - first;
    }
  };

  // With `merge`, few rows join the batch before them. Only a file's readers allow that.
  // The batches are read even if this throws, so it never leaves one half made.
  void Add(const Selection& rows, bool merge) {
    ++num_pages;
    if (merge && rows.size <= kScatteredRows && blocklet->ref().file != nullptr) {
      if (batches.empty() || batches.back().offsets.empty() ||
          batches.back().size + rows.size > kBatchRows) {
        Batch batch{rows.first, 0};
        batch.Append(rows);
        batches.push_back(std::move(batch));
      } else {
        batches.back().Append(rows);
      }
      return;
    }
    Batch batch{rows.first, rows.size};
    if (rows.offsets != nullptr) batch.offsets.assign(rows.offsets, rows.offsets + rows.size);
    batches.push_back(std::move(batch));
  }

  // After the last Add().
  void PlanReads() {
    const BlockletRef& ref = blocklet->ref();
    const uint32_t num_rows = ref.end - ref.begin;
    blocklet->set_sparse(num_pages * kBatchRows * 2 < num_rows);
    if (blocklet->remote()) {
      std::vector<parquet::RowSpan> spans;
      for (const Batch& batch : batches) AddSpans(batch.rows(), &spans);
      blocklet->Expect(std::move(spans));
    }
    std::vector<uint32_t> rows;
    for (const Batch& batch : batches) {
      if (rows.size() + batch.size > kBatchRows) return;
      for (uint32_t i = 0; i < batch.size; ++i) rows.push_back(batch.rows().row(i));
    }
    blocklet->ChooseGroups(rows);
  }

  std::unique_ptr<Blocklet> blocklet;
  std::vector<Batch> batches;
  size_t num_pages = 0;        // The batches before merging.
  std::exception_ptr failure;  // Follows the batches, and matters only if the caller gets there.
  std::optional<uint64_t> asked_bytes;  // Once a remote store has been asked for its outputs.
};

class ScanningRowQuery final : public RowQuery {
 public:
  explicit ScanningRowQuery(ScanSpec spec)
      : spec_(std::move(spec)),
        top_(TopFilter::Suits(spec_) ? std::make_unique<TopFilter>(spec_) : nullptr),
        list_(spec_, &counters_, top_.get(), Outputs::kAfterFilter),
        finder_(spec_, &counters_),
        filters_(MaxThreads()),
        ahead_(spec_),
        outputs_(spec_.columns.size() + 1) {}

  uint32_t Next() override {
    if (++position_ >= window_.size() && !NextWindow()) return 0;
    ++batch_number_;
    return window_[position_].rows.size;
  }

  const Vector& Output(int index) override {
    const bool ids = static_cast<size_t>(index) == spec_.columns.size();
    if (const Vector* read = ids ? nullptr : ahead_.Find(position_, index)) return *read;
    auto& [values, batch_number] = outputs_[index];
    if (batch_number == batch_number_) return values;
    const auto& [blocklet, rows] = window_[position_];
    if (ids) {
      blocklet->RowIds(rows, values.MakeFlat<int64_t>(rows.size));
    } else {
      blocklet->reader(index).Read(rows, &values);
    }
    batch_number = batch_number_;
    return values;
  }

  std::span<const uint64_t> TakeWholeFiles() override {
    return whole_files_ = list_.TakeWholeFiles();
  }

  uint32_t Fetch(std::span<const int64_t> row_ids) override {
    const int64_t row_id = row_ids.front();
    const std::optional<RowFinder::Found> found = finder_.Find(row_id);
    if (!found) return 0;
    const int64_t end_id = row_id - found->row + found->blocklet->ref().end;
    fetched_offsets_.assign(1, 0);
    for (size_t i = 1; i < std::min<size_t>(row_ids.size(), kBatchRows); ++i) {
      if (row_ids[i] <= row_ids[i - 1] || row_ids[i] >= end_id) break;
      fetched_offsets_.push_back(row_ids[i] - row_id);
    }
    const auto count = static_cast<uint32_t>(fetched_offsets_.size());
    window_.assign(
        1, {found->blocklet, {found->row, count, count > 1 ? fetched_offsets_.data() : nullptr}});
    position_ = 0;
    ++batch_number_;
    // The first fetch from a page picks a row out of it, and the second decodes it.
    const int64_t page = row_id - found->row % kBatchRows;
    fetches_ = page == std::exchange(fetched_page_, page) ? fetches_ + 1 : 1;
    if (found->blocklet->remote() && (count > 1 || fetches_ == 1)) {
      finder_.Prefetch(window_[0].rows, Likely());
    }
    ahead_.Read(std::span(window_).first(count > 1 || fetches_ <= 2 ? 1 : 0));
    return count;
  }

  ScanCounters counters() const override {
    ScanCounters total = counters_;
    finder_.CountOpen(&total);
    for (const Filtered& waiting : ready_) {
      if (waiting.blocklet != nullptr) total.Add(waiting.blocklet->counters());
    }
    return total;
  }

 private:
  struct CachedOutput {
    Vector values;
    uint64_t batch_number = 0;
  };

  // Moves on to the next few batches. False at the end.
  bool NextWindow() {
    window_.clear();
    position_ = 0;
    if (!DropFinished()) return false;
    if (ready_.front().blocklet->remote()) PrefetchOutputs();
    uint64_t num_rows = 0;
    for (Filtered& filtered : ready_) {
      size_t taken = 0;
      for (; taken < filtered.batches.size(); ++taken) {
        if (!window_.empty() && !ahead_.WantsMore(window_.size(), num_rows)) break;
        window_.push_back({filtered.blocklet.get(), filtered.batches[taken].rows()});
        num_rows += filtered.batches[taken].size;
      }
      const auto end = filtered.batches.begin() + static_cast<ptrdiff_t>(taken);
      std::move(filtered.batches.begin(), end, std::back_inserter(in_window_));
      filtered.batches.erase(filtered.batches.begin(), end);
      if (!filtered.batches.empty() || filtered.failure) break;
    }
    ahead_.Read(window_);
    return true;
  }

  std::span<const int> Likely() {
    if (!likely_outputs_) likely_outputs_ = LikelyOutputs(spec_);
    return *likely_outputs_;
  }

  void PrefetchOutputs() {
    uint64_t total_bytes = 0;
    for (Filtered& filtered : ready_) {
      if (total_bytes > PrefetchWindowBytes()) return;
      if (!filtered.blocklet->remote()) continue;
      if (!filtered.asked_bytes) filtered.asked_bytes = filtered.blocklet->Prefetch(Likely());
      total_bytes += *filtered.asked_bytes;
    }
  }

  // Leaves a blocklet with batches at the front. False at the end.
  bool DropFinished() {
    in_window_.clear();
    while (!ready_.empty() || (top_ != nullptr ? FilterTop() : FilterMore())) {
      if (ready_.empty()) continue;
      Filtered& front = ready_.front();
      if (!front.batches.empty()) return true;
      if (front.failure) std::rethrow_exception(front.failure);
      counters_.Add(front.blocklet->counters());
      ready_.pop_front();
    }
    return false;
  }

  // Starts small, so that a LIMIT pays for little that it does not use. A shared scan stays small,
  // so that its processes end together.
  std::vector<BlockletRef> NextWave(size_t most) {
    if (spec_.shared != nullptr) most = filters_.size();
    const size_t size = std::min(wave_size_, most);
    wave_size_ = size * 2;
    return list_.Next(size, kWaveRowsPerThread * filters_.size());
  }

  Filter& FilterOf(int worker) {
    if (filters_[worker] == nullptr) filters_[worker] = std::make_unique<Filter>(spec_, top_.get());
    return *filters_[worker];
  }

  bool FilterMore() {
    const std::vector<BlockletRef> refs = NextWave(kMaxWaveBlocklets);
    ready_.resize(refs.size());
    const bool filters = spec_.filter != nullptr || !spec_.prune_by.empty();
    ParallelFor(refs.size(), filters ? static_cast<int>(filters_.size()) : 1,
                [&](size_t i, int worker) { Collect(FilterOf(worker), refs[i], ready_[i]); });
    return !refs.empty();
  }

  void Collect(Filter& filter, const BlockletRef& ref, Filtered& out) const {
    out.blocklet = std::make_unique<Blocklet>(spec_, ref);
    try {
      filter.Run(*out.blocklet,
                 [&](const Selection& rows) { out.Add(rows, !spec_.will_read.empty()); });
    } catch (...) {
      CheckCancel();
      out.failure = std::current_exception();
    }
    out.PlanReads();
  }

  // Reads no other column until the whole table has shown which rows matter.
  bool FilterTop() {
    std::vector<BlockletRef> seen;
    for (std::vector<BlockletRef> refs; !top_->full() && seen.size() < kMaxTopBlocklets &&
                                        !(refs = NextWave(filters_.size())).empty();) {
      std::vector<ScanCounters> counters(refs.size());
      ParallelFor(refs.size(), static_cast<int>(filters_.size()), [&](size_t i, int worker) {
        Blocklet blocklet(spec_, refs[i]);
        const auto id = static_cast<uint32_t>(seen.size() + i);
        FilterOf(worker).Run(blocklet,
                             [&](const Selection& rows) { top_->Offer(blocklet, id, rows); });
        counters[i] = blocklet.counters();
      });
      for (const ScanCounters& one : counters) counters_.Add(one);
      seen.insert(seen.end(), refs.begin(), refs.end());
    }
    Enqueue(top_->Take(), seen);
    return !seen.empty();
  }

  void Enqueue(const std::vector<TopFilter::Place>& places, const std::vector<BlockletRef>& refs) {
    std::vector<uint32_t> offsets;
    for (size_t next = 0; next < places.size();) {
      const uint32_t id = places[next].id;
      Filtered& out = ready_.emplace_back(Filtered{std::make_unique<Blocklet>(spec_, refs[id])});
      while (next < places.size() && places[next].id == id) {
        const uint32_t first = places[next].row / kBatchRows * kBatchRows;
        const TopFilter::Place end{id, first + kBatchRows};
        for (offsets.clear(); next < places.size() && places[next] < end; ++next) {
          offsets.push_back(places[next].row - first);
        }
        out.Add({first, static_cast<uint32_t>(offsets.size()), offsets.data()}, /*merge=*/true);
      }
      out.PlanReads();
    }
  }

  // Bounds the footers that a top holds at once.
  static constexpr size_t kMaxTopBlocklets = 4096;

  const ScanSpec spec_;
  ScanCounters counters_;
  const std::unique_ptr<TopFilter> top_;
  BlockletList list_;
  RowFinder finder_;
  std::vector<uint32_t> fetched_offsets_;
  int64_t fetched_page_ = -1;  // The id of its first row.
  uint64_t fetches_ = 0;       // In a row, from that page.
  std::vector<uint64_t> whole_files_;
  std::vector<std::unique_ptr<Filter>> filters_;  // By worker.
  size_t wave_size_ = 1;
  std::deque<Filtered> ready_;
  std::optional<std::vector<int>> likely_outputs_;

  std::vector<ReadAhead::Batch> window_;
  std::vector<Filtered::Batch> in_window_;  // Owns the window's offsets.
  size_t position_ = 0;                     // Of the present batch in the window.
  uint64_t batch_number_ = 0;
  ReadAhead ahead_;
  std::vector<CachedOutput> outputs_;
};

}  // namespace

std::unique_ptr<RowQuery> MakeRowQuery(ScanSpec spec) {
  return std::make_unique<ScanningRowQuery>(std::move(spec));
}

}  // namespace carbonlake::exec
