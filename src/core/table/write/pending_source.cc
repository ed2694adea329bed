#include "core/table/write/pending_source.h"

#include <mutex>

#include "core/base/threads.h"

namespace carbonlake {
namespace {

using View = std::shared_ptr<const PendingView>;

int64_t RowId(uint64_t arrival) { return kPendingRowBit | static_cast<int64_t>(arrival); }

// Block is a type with record(row).
template <typename Block>
class RecordColumnReader final : public ColumnReader {
 public:
  RecordColumnReader(View view, std::shared_ptr<const Block> block, int field)
      : view_(std::move(view)), block_(std::move(block)), field_(field) {}

  void Read(const Selection& rows, Vector* out) override {
    records_.resize(rows.size);
    for (uint32_t i = 0; i < rows.size; ++i) records_[i] = block_->record(rows.row(i));
    view_->plan->layout.ReadColumn(records_, field_, out);
  }

 private:
  const View view_;
  const std::shared_ptr<const Block> block_;
  const int field_;
  std::vector<const char*> records_;
};

// Rows whose records are found in a Block, which Load() provides.
template <typename Block>
class RecordRows : public MemoryRows {
 public:
  RecordRows(View view, uint32_t num_rows, bool all_visible)
      : view_(std::move(view)), num_rows_(num_rows), all_visible_(all_visible) {}

  uint32_t num_rows() const final { return num_rows_; }

  std::shared_ptr<const RowMask> Deleted() const final {
    if (all_visible_) return nullptr;
    const std::shared_ptr<const Block> block = Load();
    auto mask = std::make_shared<RowMask>();
    for (uint32_t row = 0; row < num_rows_; ++row) {
      if (!view_->visible.Contains(RecordArrival(block->record(row)))) mask->Add(row);
    }
    return mask;
  }

  std::unique_ptr<ColumnReader> Open(int field) const final {
    return std::make_unique<RecordColumnReader<Block>>(view_, Load(), field);
  }

  void RowIds(const Selection& rows, int64_t* out) const final {
    const std::shared_ptr<const Block> block = Load();
    for (uint32_t i = 0; i < rows.size; ++i) {
      out[i] = RowId(RecordArrival(block->record(rows.row(i))));
    }
  }

 private:
  virtual std::shared_ptr<const Block> Load() const = 0;

  const View view_;
  const uint32_t num_rows_;
  const bool all_visible_;
};

class BufferedRows final : public RecordRows<RowBlock> {
 public:
  BufferedRows(View view, std::shared_ptr<const RowBlock> block, bool all_visible)
      : RecordRows(std::move(view), block->num_rows(), all_visible), block_(std::move(block)) {}

 private:
  std::shared_ptr<const RowBlock> Load() const override { return block_; }

  const std::shared_ptr<const RowBlock> block_;
};

// A block of a run, read back into memory.
class LoadedBlock {
 public:
  explicit LoadedBlock(const SpilledRun::Block& block) : records_(block.num_rows) {
    const RecordExtent& extent = block.extent;
    reservation_.Resize(extent.size_bytes + records_.size() * sizeof(const char*));
    char* next = memory_.Reserve<char>(extent.size_bytes);
    extent.file->ReadAt(extent.offset_bytes, {next, extent.size_bytes});
    for (const char*& record : records_) {
      record = next;
      next += RecordSize(record);
    }
  }

  const char* record(uint32_t row) const { return records_[row]; }

 private:
  MemoryReservation reservation_;
  Buffer memory_;
  std::vector<const char*> records_;
};

class SpilledRows final : public RecordRows<LoadedBlock> {
 public:
  SpilledRows(View view, const SpilledRun::Block& block, bool all_visible)
      : RecordRows(std::move(view), block.num_rows, all_visible), block_(block) {}

 private:
  // The readers of the columns share one copy, which goes with the last of them.
  std::shared_ptr<const LoadedBlock> Load() const override {
    std::lock_guard lock(mutex_);
    std::shared_ptr<const LoadedBlock> block = loaded_.lock();
    if (!block) loaded_ = block = std::make_shared<LoadedBlock>(block_);
    return block;
  }

  const SpilledRun::Block block_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const LoadedBlock> loaded_;
};

class FiledSet final : public FileSet {
 public:
  FiledSet(View view, std::shared_ptr<const FiledRows> filed, bool all_visible)
      : view_(std::move(view)), filed_(std::move(filed)), all_visible_(all_visible) {
    uint64_t first_row = 0;
    for (const std::shared_ptr<DataFile>& file : filed_->files) {
      first_rows_.push_back(first_row);
      first_row += file->num_rows;
    }
  }

  size_t size() const override { return filed_->files.size(); }
  parquet::Matching matching() const override { return parquet::Matching::kByName; }
  std::shared_ptr<ObjectStore> store() const override { return view_->plan->options.store; }
  ObjectInfo Locate(size_t file) const override { return filed_->files[file]->object; }

  std::shared_ptr<const std::vector<Bounds>> FileBounds(const ColumnPath&) const override {
    return nullptr;
  }
  std::optional<Value> PartitionValue(size_t file, int field) const override {
    return filed_->files[file]->partition.ValueOf(field);
  }

  std::shared_ptr<const RowMask> Deleted(size_t file, uint64_t num_rows) const override {
    if (all_visible_) return nullptr;
    auto mask = std::make_shared<RowMask>();
    for (uint64_t first = 0; first < num_rows; first += kBatchRows) {
      CheckCancel();
      const std::vector<uint64_t> arrivals =
          Arrivals(file, first, std::min<uint64_t>(kBatchRows, num_rows - first));
      for (size_t i = 0; i < arrivals.size(); ++i) {
        if (!view_->visible.Contains(arrivals[i])) mask->Add(first + i);
      }
    }
    return mask;
  }

  void RowIds(size_t file, uint64_t base_row, const Selection& rows, int64_t* out) const override {
    if (rows.size == 0) return;
    const uint32_t first = rows.row(0);
    const std::vector<uint64_t> arrivals =
        Arrivals(file, base_row + first, rows.row(rows.size - 1) - first + 1);
    for (uint32_t i = 0; i < rows.size; ++i) out[i] = RowId(arrivals[rows.row(i) - first]);
  }

 private:
  std::vector<uint64_t> Arrivals(size_t file, uint64_t first_row, size_t count) const {
    std::vector<uint64_t> arrivals(count);
    filed_->arrival_log->ReadAt(
        filed_->arrival_log_offset_bytes + (first_rows_[file] + first_row) * sizeof(uint64_t),
        {reinterpret_cast<char*>(arrivals.data()), count * sizeof(uint64_t)});
    return arrivals;
  }

  const View view_;
  const std::shared_ptr<const FiledRows> filed_;
  const bool all_visible_;
  std::vector<uint64_t> first_rows_;  // Of each file, among the rows of all.
};

}  // namespace

void AddToSource(const View& view, const RowBuffer& buffer, Source* source) {
  for (const std::shared_ptr<RowBlock>& block : buffer.blocks()) {
    const uint64_t count =
        view->visible.Count({block->first_arrival(), block->first_arrival() + block->num_rows()});
    if (count == 0) continue;
    source->memory.push_back(
        std::make_shared<BufferedRows>(view, block, count == block->num_rows()));
  }
}

void AddToSource(const View& view, const SpilledRun& run, Source* source) {
  const uint64_t count = view->visible.Count(run.arrivals());
  if (count == 0) return;
  for (const SpilledRun::Block& block : run.blocks()) {
    source->memory.push_back(
        std::make_shared<SpilledRows>(view, block, count == run.arrivals().size()));
  }
}

void AddToSource(const View& view, const std::shared_ptr<const FiledRows>& filed, Source* source) {
  const uint64_t count = view->visible.Count(filed->arrivals);
  if (count == 0) return;
  source->files.push_back(std::make_shared<FiledSet>(view, filed, count == filed->num_rows));
}

}  // namespace carbonlake
