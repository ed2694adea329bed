#include "core/parquet/flat_column.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "core/parquet/chunk.h"
#include "core/parquet/statistics.h"

namespace carbonlake::parquet {
namespace {

using Form = Page::Form;

bool IsCoded(const PageRun& run) { return run.page->form == Form::kCodes; }

class FlatReader final : public ColumnReader {
 public:
  FlatReader(std::shared_ptr<const LeafColumn> column, int row_group, bool sparse,
             ReadCounters* counters)
      : chunk_(std::move(column), row_group, sparse, counters) {}

  void Read(const Selection& rows, Vector* out) override {
    SplitByPage(rows);
    chunk_.Attach(indexes_, runs_);
    ReadRuns(runs_, rows.size, out);
  }

  std::shared_ptr<const Dictionary> CompleteDictionary() override {
    if (!chunk_.AllCoded() || !chunk_.dictionary().unfit.empty()) return nullptr;
    return chunk_.dictionary().values;
  }

  void LimitCaching(cache::Allowance& allowance) noexcept override {
    chunk_.LimitCaching(allowance);
  }

 private:
  // Takes offsets of any size, which row queries rely on.
  void SplitByPage(const Selection& rows) {
    const std::vector<uint32_t>& first_rows = chunk_.directory().first_rows;
    if (rows.row(rows.size - 1) >= first_rows.back()) {
      throw Error(ErrorCode::kInternal, "row is past its row group");
    }
    runs_.clear();
    indexes_.clear();
    for (uint32_t done = 0; done < rows.size; done += runs_.back().count) {
      const auto next = std::upper_bound(first_rows.begin(), first_rows.end(), rows.row(done));
      indexes_.push_back(next - first_rows.begin() - 1);
      const uint32_t first = rows.first - next[-1];
      const uint32_t limit = *next - rows.first;
      if (rows.offsets == nullptr) {
        runs_.push_back({nullptr, first + done, std::min(limit, rows.size) - done});
        continue;
      }
      const uint32_t* begin = rows.offsets + done;
      const uint32_t* end = rows.offsets + rows.size;
      if (end[-1] >= limit) end = std::lower_bound(begin, end, limit);
      runs_.push_back({nullptr, first, static_cast<uint32_t>(end - begin), begin});
    }
  }

  void ReadRuns(std::span<const PageRun> runs, uint32_t size, Vector* out) {
    for (const PageRun& run : runs) {
      if (!run.page->unfit.empty()) CheckFit(run);
    }
    if (std::all_of(runs.begin(), runs.end(), IsCoded)) return ReadCodes(runs, size, out);
    DispatchKind(chunk_.column().converter()->kind(), [&]<typename T>(T) {
      if (runs.size() == 1 && runs[0].offsets == nullptr) return ReadDense<T>(runs[0], out);
      ReadValues<T>(runs, size, out);
    });
  }

  void CheckFit(const PageRun& run) const {
    const std::vector<uint32_t>& unfit = run.page->unfit;
    for (uint32_t i = 0; i < run.count; ++i) {
      if (std::binary_search(unfit.begin(), unfit.end(), run.slot(i))) chunk_.ThrowUnfit();
    }
  }

  void ReadCodes(std::span<const PageRun> runs, uint32_t size, Vector* out) {
    uint32_t* codes = out->MakeCoded(size, chunk_.dictionary().values);
    const PageRun& first = runs[0];
    if (runs.size() == 1 && first.offsets == nullptr && first.page->width_bytes == sizeof(*codes)) {
      out->codes = first.page->slots.data<uint32_t>() + first.first;
      return;
    }
    for (const PageRun& run : runs) {
      CopyCodes(run, codes);
      codes += run.count;
    }
  }

  // Consecutive rows of one page, whose arrays can be lent.
  template <typename T>
  static void ReadDense(const PageRun& run, Vector* out) {
    const Page& page = *run.page;
    T* values = out->MakeFlat<T>(run.count);
    if (page.form == Form::kPlain) {
      out->values = page.slots.data<T>() + run.first;
    } else {
      CopyValues(run, values);
    }
    out->adjacent = KindOf<T>() == Kind::kBytes;
    if (page.form == Form::kNulls) CopyValidity(run, out->MakeValid());
    if (page.valid() != nullptr) out->valid = page.valid() + run.first;
    DropNeedlessValidity(out);
  }

  template <typename T>
  void ReadValues(std::span<const PageRun> runs, uint32_t size, Vector* out) {
    const bool may_have_null = std::any_of(runs.begin(), runs.end(), [](const PageRun& run) {
      return run.page->valid() != nullptr || run.page->form == Form::kNulls || IsCoded(run);
    });
    T* values = out->MakeFlat<T>(size);
    uint8_t* valid = may_have_null ? out->MakeValid() : nullptr;
    for (const PageRun& run : runs) {
      if (IsCoded(run)) {
        LookUp(run, values, valid);
      } else {
        CopyValues(run, values);
        if (valid != nullptr) CopyValidity(run, valid);
      }
      values += run.count;
      if (valid != nullptr) valid += run.count;
    }
    DropNeedlessValidity(out);
  }

  // For the one batch in which a chunk leaves its dictionary.
  template <typename T>
  void LookUp(const PageRun& run, T* values, uint8_t* valid) {
    const Vector& entries = chunk_.dictionary().values->entries;
    for (uint32_t i = 0; i < run.count; ++i) {
      const int64_t code = run.page->IntegerAt(run.slot(i));
      values[i] = entries.data<T>()[code];
      if (valid != nullptr) valid[i] = entries.IsValid(code);
    }
  }

  static void DropNeedlessValidity(Vector* out) {
    if (out->valid != nullptr && std::memchr(out->valid, 0, out->size) == nullptr) {
      out->valid = nullptr;
    }
  }

  ChunkHandle chunk_;
  std::vector<PageRun> runs_;
  std::vector<size_t> indexes_;  // Of the runs' pages.
};

class FlatColumn final : public FileColumn {
 public:
  explicit FlatColumn(std::shared_ptr<const LeafColumn> column) : column_(std::move(column)) {}

  Bounds ChunkBounds(int row_group) const override { return BoundsOfChunk(*column_, row_group); }

  ChunkSummary Summary(int row_group) const override { return SummarizeChunk(*column_, row_group); }

  std::shared_ptr<const std::vector<PageBounds>> Pages(int row_group,
                                                       ReadCounters* counters) const override {
    const ColumnChunk& chunk = column_->chunk(row_group);
    if (!chunk.column_index_offset || !chunk.offset_index_offset) return nullptr;
    return ChunkHandle(column_, row_group, /*sparse=*/true, counters).page_bounds();
  }

  uint32_t PageCount(int row_group) const override { return CountPages(column_->chunk(row_group)); }

  bool MayContain(int row_group, const Value& value, ReadCounters* counters) const override {
    const auto& metadata = column_->chunk(row_group).meta_data;
    if (!metadata || !metadata->bloom_filter_offset) return true;
    ChunkHandle chunk(column_, row_group, /*sparse=*/true, counters);
    const auto probe = [&](const Value& wanted) {
      const std::optional<std::string> stored = column_->converter()->ToStored(wanted);
      return !stored || chunk.MayContain(*stored);
    };
    // The two zeros are equal, but hash differently.
    const auto* real = std::get_if<double>(&value);
    return probe(value) || (real != nullptr && *real == 0 && probe(-*real));
  }

  void ListIndexes(int row_group, bool with_bounds, std::vector<ByteRange>* out) const override {
    ChunkHandle(column_, row_group, /*sparse=*/true, nullptr).ListIndexes(with_bounds, out);
  }

  void ListPages(int row_group, std::span<const RowSpan> rows, std::vector<ByteRange>* out,
                 ReadCounters* counters) const override {
    ChunkHandle(column_, row_group, /*sparse=*/true, counters).ListPages(rows, out);
  }

  std::unique_ptr<ColumnReader> Open(int row_group, bool sparse,
                                     ReadCounters* counters) const override {
    return std::make_unique<FlatReader>(column_, row_group, sparse, counters);
  }

 private:
  std::shared_ptr<const LeafColumn> column_;
};

}  // namespace

std::unique_ptr<FileColumn> MakeFlatColumn(std::shared_ptr<const LeafColumn> column) {
  return std::make_unique<FlatColumn>(std::move(column));
}

uint32_t CountPages(const ColumnChunk& chunk) {
  if (!chunk.meta_data) return 1;
  int64_t count = 0;
  for (const PageEncodingStats& pages : chunk.meta_data->encoding_stats) {
    if (pages.page_type != PageType::kDictionaryPage) count += pages.count;
  }
  return std::clamp<int64_t>(count, 1, INT32_MAX);
}

}  // namespace carbonlake::parquet
