#include "core/exec/blocklet.h"

#include <algorithm>

#include "core/exec/fetch_plan.h"
#include "core/exec/prefetcher.h"

namespace carbonlake::exec {
namespace {

// To fetch a few values from a page costs about this many blocks of a row-major copy.
constexpr double kBlocksPerPage = 0.6;

// The number of stretches of `stride` rows that hold any of the ascending `rows`.
size_t CountStretches(std::span<const uint32_t> rows, uint32_t stride) {
  size_t count = 0;
  uint64_t end = 0;
  for (const uint32_t row : rows) {
    if (row < end) continue;
    end = (uint64_t{row} / stride + 1) * stride;
    ++count;
  }
  return count;
}

class ConstantReader final : public ColumnReader {
 public:
  ConstantReader(const Value& value, Kind kind) : dictionary_(MakeConstant(value, kind)) {}

  void Read(const Selection& rows, Vector* out) override {
    std::fill_n(out->MakeCoded(rows.size, dictionary_), rows.size, 0);
  }

  std::shared_ptr<const Dictionary> CompleteDictionary() override { return dictionary_; }

 private:
  std::shared_ptr<const Dictionary> dictionary_;
};

}  // namespace

Blocklet::Blocklet(const ScanSpec& spec, BlockletRef ref)
    : spec_(spec),
      ref_(std::move(ref)),
      deleted_(ref_.file != nullptr ? ref_.file->deleted : ref_.memory->Deleted()),
      slots_(spec.columns.size()) {
  if (ref_.prefetcher != nullptr) ref_.prefetcher->Reach(ref_.turn, &counters_);
}

Blocklet::~Blocklet() {
  if (ref_.allowance == nullptr) return;
  for (const Slot& slot : slots_) {
    if (slot.reader != nullptr) slot.reader->LimitCaching(*ref_.allowance);
  }
}

ColumnReader& Blocklet::reader(int column) {
  std::unique_ptr<ColumnReader>& reader = slots_[column].reader;
  if (reader == nullptr) reader = Open(column);
  return *reader;
}

void Blocklet::ChooseGroups(std::span<const uint32_t> rows) {
  if (rows.empty() || ref_.file == nullptr || ref_.file->index == nullptr) return;
  const auto& groups = ref_.file->index->column_groups();
  if (groups.empty()) return;
  std::vector<std::vector<std::pair<int, size_t>>> members(groups.size());
  for (int column = 0; column < std::ssize(slots_); ++column) {
    if (slots_[column].reader != nullptr) continue;
    if (const auto place = ref_.file->FindInGroup(column)) {
      members[place->group].emplace_back(column, place->column);
    }
  }

  const size_t pages = CountStretches(rows, kBatchRows);
  bool chose = false;
  for (size_t i = 0; i < groups.size(); ++i) {
    const size_t blocks = CountStretches(rows, std::max(groups[i]->block_rows(ref_.row_group), 1U));
    const auto page_cost = static_cast<double>(pages * members[i].size()) * kBlocksPerPage;
    if (static_cast<double>(blocks) > page_cost) continue;
    GroupRows& copy = *groups_.emplace_back(groups[i]->Open(ref_.row_group, &counters_.reads));
    for (const auto& [column, place] : members[i]) {
      slots_[column].reader = copy.Open(place, [this, number = column] { return Open(number); });
      slots_[column].from_group = true;
    }
    chose = true;
  }
  if (!chose) return;
  counters_.column_group_rows += rows.size();
  if (remote()) group_rows_.assign(rows.begin(), rows.end());
}

void Blocklet::ListPages(std::span<const int> columns, std::vector<ByteRange>* ranges,
                         parquet::ReadCounters* counters) const {
  const parquet::RowSpan whole{ref_.begin, ref_.end};
  std::span<const parquet::RowSpan> spans(&whole, 1);
  if (ref_.plan != nullptr) spans = ref_.plan->spans;
  if (expected_) spans = *expected_;
  if (spans.empty()) return;

  std::vector<const parquet::FileColumn*> paged;
  std::vector<ByteRange> indexes;
  for (const int column : columns) {
    LookAhead([&] {
      const parquet::FileColumn* stored = ref_.file->column(column).stored.get();
      if (stored == nullptr) return;
      stored->ListIndexes(ref_.row_group, /*with_bounds=*/false, &indexes);
      paged.push_back(stored);
    });
  }
  ref_.file->Prefetch(indexes, counters);

  // A reader of most pages does not skip the others. But it reads none if memory has those that it
  // wants, which is quick to tell once the indexes are there.
  const bool most = CountPagedRows(spans) >= (whole.end - whole.begin) / 2;
  for (const parquet::FileColumn* stored : paged) {
    const auto list = [&](std::span<const parquet::RowSpan> rows, std::vector<ByteRange>* out) {
      LookAhead([&] { stored->ListPages(ref_.row_group, rows, out, counters); });
    };
    if (most && indexes.empty()) {
      std::vector<ByteRange> lacking;
      list(spans, &lacking);
      if (lacking.empty()) continue;
    }
    list(most ? std::span(&whole, 1) : spans, ranges);
  }
}

uint64_t Blocklet::Prefetch(std::span<const int> columns) {
  std::vector<int> paged;
  std::ranges::copy_if(columns, std::back_inserter(paged),
                       [this](int column) { return !from_group(column); });
  std::vector<ByteRange> ranges;
  for (const auto& group : groups_) group->ListBlocks(group_rows_, &ranges);
  ListPages(paged, &ranges, &counters_.reads);
  ref_.file->Prefetch(ranges, &counters_.reads);
  uint64_t size_bytes = 0;
  for (const ByteRange& range : ranges) size_bytes += range.size_bytes;
  return size_bytes;
}

// Nobody may have foreseen the column, and its pages would then come one by one.
void Blocklet::PrefetchOnOpen(int column) {
  parquet::ReadCounters* counters = &slots_[column].reads;
  std::vector<ByteRange> ranges;
  ListPages({&column, 1}, &ranges, counters);
  ref_.file->Prefetch(ranges, counters);
  const bool tested = ref_.plan != nullptr && std::ranges::count(ref_.plan->tested, column) > 0;
  if (ref_.prefetcher != nullptr && !tested) ref_.prefetcher->Notice(column, counters);
}

ScanCounters& Blocklet::counters() {
  for (Slot& slot : slots_) counters_.AddReads(std::exchange(slot.reads, {}));
  return counters_;
}

std::unique_ptr<ColumnReader> Blocklet::Open(int column) {
  const auto& [field, type] = spec_.columns[column];
  if (ref_.memory != nullptr) return ref_.memory->Open(field);
  const auto& [stored, constant] = ref_.file->column(column);
  if (stored == nullptr) return std::make_unique<ConstantReader>(constant, type.kind());
  if (remote()) PrefetchOnOpen(column);
  return stored->Open(ref_.row_group, sparse_, &slots_[column].reads);
}

void Blocklet::RowIds(const Selection& rows, int64_t* out) const {
  if (ref_.memory != nullptr) {
    ref_.memory->RowIds(rows, out);
  } else {
    ref_.file->set->RowIds(ref_.file->number, ref_.base_row, rows, out);
  }
}

}  // namespace carbonlake::exec
