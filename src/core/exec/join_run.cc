#include "core/exec/join_run.h"

#include <algorithm>
#include <utility>

#include "core/base/threads.h"
#include "core/exec/join_buckets.h"

namespace carbonlake::exec {
namespace {

// Whether bounds and indexes can tell anything about a key.
bool IsScanColumn(const Expr& key) {
  const Expr& input = key.op == Op::kCast && !key.fallible ? *key.args[0] : key;
  return input.op == Op::kColumn && input.column < kRowIdColumn &&
         key.type.precision <= kMaxDecimalDigits;
}

}  // namespace

JoinRun::JoinRun(const PipelineSpec& spec, size_t first_wave)
    : work_{spec, spec.scan, std::vector<JoinStage>(spec.joins.size())},
      wave_size_(first_wave),
      workers_(MaxThreads()) {
  FindCarriedColumns();
  for (size_t i = 0; i < spec.joins.size(); ++i) {
    if (spec.joins[i].buckets != nullptr) bucketed_join_ = i;
    SetStage(i, spec.joins[i].build);
  }
  StartScan();
}

void JoinRun::StartScan() {
  if (bucketed_join_) {
    const JoinSpec& join = work_.spec.joins[*bucketed_join_];
    for (size_t i = 0; i < *bucketed_join_; ++i) SetStage(i, work_.spec.joins[i].build);
    join.buckets->Confine(round_, &work_.scan);
    SetStage(*bucketed_join_, join.buckets->Build(round_));
    join.counters->build_rows += work_.stages[*bucketed_join_].build->num_rows();
    ++join.counters->bucket_rounds;
    for (const auto& worker : workers_) {
      if (worker != nullptr) worker->ForgetFilter();
    }
  }
  join_ = 0;
  if (AddRuntimeFilters()) {
    blocklets_.emplace(work_.scan, &counters_);
  } else {
    RecountSkippedFiles(work_.scan.source, &counters_);
  }
}

void JoinRun::FindCarriedColumns() {
  std::vector<int> needed = work_.spec.outputs;
  for (size_t i = work_.stages.size(); i-- > 0;) {
    const JoinSpec& join = work_.spec.joins[i];
    for (const ExprPtr& key : join.keys) CollectColumns(*key, &needed);
    for (const ExprPtr& test : {join.condition, join.filter}) {
      if (test != nullptr) CollectColumns(*test, &needed);
    }
    std::erase_if(needed, [&](int column) { return column >= join.first_column; });
    work_.stages[i].carried = needed;
  }
}

// False if the scan's rows make no difference at all.
bool JoinRun::AddRuntimeFilters() {
  work_.scan.prune_by = work_.spec.scan.prune_by;
  for (size_t number = 0; number < work_.stages.size(); ++number) {
    const JoinSpec& join = work_.spec.joins[number];
    const JoinBuild& build = *work_.stages[number].build;
    const JoinKind kind = build.layout().kind;
    if (!ReturnsUnmatchedProbeRows(kind)) {
      if (!build.can_match()) return false;
      for (size_t i = 0; i < join.keys.size(); ++i) {
        if (!IsScanColumn(*join.keys[i])) continue;
        const ExprPtr filter =
            build.KeyFilter(static_cast<int>(i), join.keys[i], join.max_listed_keys);
        join.counters->listed_keys += filter->list.size();
        join.counters->key_ranges += filter->list.empty() ? 1 : 0;
        work_.scan.prune_by.push_back(filter);
      }
    }
    // A row that a later join drops still decides what this one returns.
    if (MarksBuildRows(kind)) break;
  }
  return true;
}

void JoinRun::SetStage(size_t join, std::shared_ptr<const JoinBuild> build) {
  JoinStage& stage = work_.stages[join];
  stage.build = std::move(build);
  const JoinTable* table = stage.build != nullptr ? stage.build->table() : nullptr;
  const bool marks = table != nullptr && MarksBuildRows(stage.build->layout().kind);
  stage.marks = std::vector<std::atomic<uint8_t>>(marks ? table->num_rows() : 0);
  stage.spilled = nullptr;
  uint64_t& most_bytes = work_.spec.joins[join].counters->memory_bytes;
  if (table != nullptr) most_bytes = std::max<uint64_t>(most_bytes, table->memory_bytes());
  if (stage.build != nullptr && table == nullptr) {
    std::vector<Kind> kinds;
    for (const int column : stage.carried) kinds.push_back(ColumnKind(work_.spec, column));
    stage.spilled =
        std::make_shared<JoinPartitions>(std::move(kinds), stage.build->partitions()->level());
  }
  for (const auto& worker : workers_) {
    if (worker != nullptr) worker->Attach(join);
  }
}

bool JoinRun::NextWave() {
  tasks_ = std::exchange(work_.heavy, {});
  work_.heavy_bytes = 0;
  next_task_ = 0;
  while (tasks_.empty() && !ListBlocklets()) {
    if (join_ == work_.stages.size()) return false;
    stage_finished_ = !stage_finished_;
    if (stage_finished_) {
      FinishStage();
    } else {
      NextStage();
    }
  }
  return true;
}

void JoinRun::NextStage() {
  SetStage(join_, nullptr);
  if (!partitions_.empty()) {
    OpenPartition();
  } else if (join_ == bucketed_join_ && ++round_ < work_.spec.joins[join_].buckets->num_rounds()) {
    StartScan();
  } else {
    ++join_;
  }
}

bool JoinRun::ListBlocklets() {
  if (!blocklets_) return false;
  for (BlockletRef& ref : blocklets_->Next(wave_size_)) tasks_.push_back({0, std::move(ref)});
  wave_size_ = std::min(wave_size_ * 2, kBlockletsPerWave);
  if (tasks_.empty()) blocklets_.reset();
  return !tasks_.empty();
}

// The present join has had all of its input.
void JoinRun::FinishStage() {
  const JoinStage& stage = work_.stages[join_];
  for (size_t first = 0; first < stage.marks.size(); first += kBatchRows) {
    tasks_.push_back({join_, LeftoverRows{static_cast<uint32_t>(first)}});
  }
  if (stage.spilled == nullptr) return;
  stage.spilled->Finish();
  const JoinPartitions& built = *stage.build->partitions();
  work_.spec.joins[join_].counters->spilled_bytes +=
      built.size_bytes() + stage.spilled->size_bytes();
  const JoinKind kind = stage.build->layout().kind;
  for (int i = 0; i < JoinPartitions::kCount; ++i) {
    if ((built.blocks(i).empty() && !ReturnsUnmatchedProbeRows(kind)) ||
        (stage.spilled->blocks(i).empty() && !ReturnsUnmatchedBuildRows(kind))) {
      continue;
    }
    partitions_.push_back({stage.build, stage.spilled, i});
  }
}

void JoinRun::OpenPartition() {
  const Partition partition = std::move(partitions_.back());
  partitions_.pop_back();
  reading_ = partition.probe;
  SetStage(join_, partition.build->Load(partition.number));
  for (const JoinPartitions::Block& block : reading_->blocks(partition.number)) {
    tasks_.push_back({join_, SpilledRows{reading_.get(), block}});
  }
}

bool JoinRun::Advance(const Sink& sink) {
  size_t count = 0;
  for (size_t i = 0; i < workers_.size(); ++i) {
    if (workers_[i] != nullptr && workers_[i]->busy()) count = i + 1;
  }
  if (count == 0 && next_task_ >= tasks_.size() && !NextWave()) return false;
  count = std::min(count + tasks_.size() - std::min<size_t>(next_task_, tasks_.size()),
                   workers_.size());
  ParallelFor(count, MaxThreads(), [&](size_t number, int) {
    try {
      Work(number, sink);
    } catch (...) {
      failed_ = true;
      throw;
    }
  });
  return true;
}

void JoinRun::Work(size_t number, const Sink& sink) {
  std::unique_ptr<JoinWorker>& worker = workers_[number];
  while (!failed_) {
    if (worker == nullptr || !worker->busy()) {
      const size_t task = next_task_++;
      if (task >= tasks_.size()) return;
      if (worker == nullptr) worker = std::make_unique<JoinWorker>(work_);
      worker->Begin(tasks_[task]);
    }
    Selection rows;
    Columns* columns = worker->Next(&rows);
    if (columns != nullptr && !sink(static_cast<int>(number), *columns, rows)) return;
  }
}

ScanCounters JoinRun::counters() const {
  ScanCounters total = counters_;
  for (const auto& worker : workers_) {
    if (worker != nullptr) total.Add(worker->counters());
  }
  if (bucketed_join_) RecountSkippedFiles(work_.scan.source, &total);
  return total;
}

}  // namespace carbonlake::exec
