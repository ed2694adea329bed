#include "core/exec/join_worker.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/threads.h"

namespace carbonlake::exec {
namespace {

// The matches in a slice of work that is given to other threads.
constexpr uint64_t kPairsPerSlice = 16 * kBatchRows;

// The rows that wait for other threads take up to this share of the memory limit.
constexpr size_t kHeavyShare = 16;

class BlockletWithIds final : public Columns, private ColumnReader {
 public:
  explicit BlockletWithIds(Blocklet& blocklet) : blocklet_(blocklet) {}

  ColumnReader& reader(int column) override {
    return column == kRowIdColumn ? *this : blocklet_.reader(column);
  }

 private:
  void Read(const Selection& rows, Vector* out) override {
    blocklet_.RowIds(rows, out->MakeFlat<int64_t>(rows.size));
  }

  Blocklet& blocklet_;
};

class NullColumns final : public Columns {
 public:
  explicit NullColumns(const PipelineSpec& spec) : spec_(spec) {}

  ColumnReader& reader(int column) override {
    const Kind kind = ColumnKind(spec_, column);
    Reader& reader = readers_[static_cast<size_t>(kind)];
    if (reader.null == nullptr) reader.null = MakeConstant({}, kind);
    return reader;
  }

 private:
  struct Reader final : ColumnReader {
    void Read(const Selection& rows, Vector* out) override {
      std::fill_n(out->MakeCoded(rows.size, null), rows.size, 0);
    }

    std::shared_ptr<const Dictionary> null;
  };

  const PipelineSpec& spec_;
  std::array<Reader, static_cast<size_t>(Kind::kBytes) + 1> readers_;
};

}  // namespace

Kind ColumnKind(const PipelineSpec& spec, int column) {
  if (column < kRowIdColumn) return spec.scan.columns[column].type.kind();
  for (auto join = spec.joins.rbegin(); join != spec.joins.rend(); ++join) {
    if (column < join->first_column) continue;
    return join->build->layout().columns[column - join->first_column].kind();
  }
  return Kind::kInt64;
}

JoinWorker::JoinWorker(JoinWork& work) : work_(work) {
  for (const JoinSpec& join : work.spec.joins) {
    steps_.push_back(std::make_unique<JoinStep>(join));
    Attach(steps_.size() - 1);
  }
}

JoinWorker::~JoinWorker() = default;

void JoinWorker::Attach(size_t join) {
  JoinStage& stage = work_.stages[join];
  steps_[join]->Attach(stage.build != nullptr ? stage.build->table() : nullptr,
                       stage.marks.empty() ? nullptr : stage.marks.data());
}

void JoinWorker::Begin(const JoinTask& task) {
  first_join_ = task.join;
  was_shared_ = std::holds_alternative<HeavyRows>(task.rows);
  if (const auto* ref = std::get_if<BlockletRef>(&task.rows)) {
    BeginBlocklet(*ref);
  } else if (const auto* spilled = std::get_if<SpilledRows>(&task.rows)) {
    BeginBatch(std::make_shared<OwnedBatch>(spilled->file->Read(spilled->block)),
               {0, spilled->block.num_rows});
  } else if (const auto* heavy = std::get_if<HeavyRows>(&task.rows)) {
    BeginBatch(heavy->batch, heavy->rows);
  } else {
    input_ = std::make_unique<NullColumns>(work_.spec);
    steps_[task.join]->StartLeftovers(*input_, std::get<LeftoverRows>(task.rows).first);
    open_.push_back(task.join);
  }
}

// Filters all of it first, so that the worker can pause between any two batches.
void JoinWorker::BeginBlocklet(const BlockletRef& ref) {
  if (filter_ == nullptr) filter_ = std::make_unique<Filter>(work_.scan);
  blocklet_ = std::make_unique<Blocklet>(work_.scan, ref);
  input_ = std::make_unique<BlockletWithIds>(*blocklet_);
  size_t num_offsets = 0;
  offsets_.resize(std::max<size_t>(offsets_.size(), ref.end - ref.begin + Buffer::kPaddingBytes));
  filter_->Run(*blocklet_, [&](Selection rows) {
    if (rows.offsets != nullptr) {
      std::copy_n(rows.offsets, rows.size, &offsets_[num_offsets]);
      rows.offsets = &offsets_[std::exchange(num_offsets, num_offsets + rows.size)];
    }
    selections_.push_back(rows);
  });
  std::ranges::reverse(selections_);
}

void JoinWorker::BeginBatch(std::shared_ptr<const OwnedBatch> batch, const Selection& rows) {
  batch_ = std::move(batch);
  input_ = ReadBatch(*batch_, work_.stages[first_join_].carried);
  selections_.push_back(rows);
}

void JoinWorker::EndTask() {
  if (blocklet_ != nullptr) counters_.Add(blocklet_->counters());
  input_.reset();
  blocklet_.reset();
  batch_.reset();
}

Columns* JoinWorker::Next(Selection* rows) {
  while (!open_.empty() || !selections_.empty()) {
    if (open_.empty()) {
      const Selection input = selections_.back();
      selections_.pop_back();
      Enter(first_join_, *input_, input);
      continue;
    }
    const size_t join = open_.back();
    JoinStep& step = *steps_[join];
    if (!step.Next(rows)) {
      open_.pop_back();
      continue;
    }
    work_.spec.joins[join].counters->rows_out += rows->size;
    if (join + 1 == steps_.size()) return &step;
    Enter(join + 1, step, *rows);
  }
  EndTask();
  return nullptr;
}

void JoinWorker::Enter(size_t join, Columns& columns, const Selection& rows) {
  const JoinStage& stage = work_.stages[join];
  if (stage.spilled != nullptr) {
    CheckCancel();
    std::array<uint64_t, kBatchRows> hashes;
    steps_[join]->HashKeys(columns, rows, hashes.data());
    return stage.spilled->Add(Capture(columns, rows, stage.carried, UINT32_MAX), hashes.data());
  }
  steps_[join]->Start(columns, rows);
  if (!(was_shared_ && join == first_join_) && Share(join, columns, rows)) return;
  work_.spec.joins[join].counters->rows_in += rows.size;
  open_.push_back(join);
}

// A key with very many matches would otherwise keep one thread busy long after the others.
bool JoinWorker::Share(size_t join, Columns& columns, const Selection& rows) {
  if (MaxThreads() == 1) return false;
  const std::vector<uint32_t> ends = steps_[join]->Slice(kPairsPerSlice);
  if (ends.empty()) return false;
  const auto batch =
      std::make_shared<const OwnedBatch>(Capture(columns, rows, work_.stages[join].carried));

  const std::lock_guard lock(work_.mutex);
  if (work_.heavy_bytes > MemoryLimit() / kHeavyShare) return false;
  work_.heavy_bytes += batch->memory_bytes() + ends.size() * sizeof(JoinTask);
  uint32_t first = 0;
  for (const uint32_t end : ends) {
    work_.heavy.push_back({join, HeavyRows{batch, {first, end - first}}});
    first = end;
  }
  work_.spec.joins[join].counters->shared_tasks += ends.size();
  return true;
}

ScanCounters JoinWorker::counters() const {
  ScanCounters total = counters_;
  if (blocklet_ != nullptr) total.Add(blocklet_->counters());
  return total;
}

}  // namespace carbonlake::exec
