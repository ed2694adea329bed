#include "core/table/maintain/rewrite.h"

#include <algorithm>
#include <random>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/table/maintain/compaction_plan.h"
#include "core/table/row_reader.h"
#include "core/table/write/pending_rows.h"

namespace carbonlake {
namespace {

constexpr uint64_t kOriginsPerRead = 32'768;
constexpr uint64_t kRowsPerReport = 4096;

void Report(int64_t* counter, int64_t amount) {
  if (counter != nullptr) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

// Calls visit() with consecutive parts of the `count` numbers at `offset_bytes`.
template <typename Visit>
void ReadOrigins(const SpillFile& file, uint64_t offset_bytes, uint64_t count, Visit&& visit) {
  std::vector<uint64_t> part;
  for (uint64_t done = 0; done < count; done += part.size()) {
    CheckCancel();
    part.resize(std::min(count - done, kOriginsPerRead));
    const std::span bytes(reinterpret_cast<char*>(part.data()), part.size() * sizeof(uint64_t));
    file.ReadAt(offset_bytes + done * sizeof(uint64_t), bytes);
    visit(part);
  }
}

bool SharesCell(const Partition& a, const Partition& b) {
  return a.tags == b.tags && std::ranges::equal(a.columns, b.columns, {}, &Partition::Column::text,
                                                &Partition::Column::text);
}

}  // namespace

Rewrite::Rewrite(const DeltaSnapshot& snapshot, FileGroup files, const WriteOptions& options,
                 std::shared_ptr<SpillFile> origins, const RewriteProgress& progress)
    : origins_(std::move(origins)),
      origins_offset_bytes_(origins_->size_bytes()),
      run_(Cat(LayoutId(*snapshot.schema(), options), std::random_device()())),
      file_size_bytes_(options.file_size_bytes) {
  std::ranges::sort(files, {}, &FileFacts::index);
  for (const FileFacts& file : files) {
    inputs_.push_back(
        {(*snapshot.state().files)[file.index], snapshot.DeletedPositions(file.index)});
  }
  Write(snapshot, files, options, progress);
  for (size_t i = 0; i + 1 < outputs_.size(); ++i) {
    outputs_[i].full = SharesCell(outputs_[i].file->partition, outputs_[i + 1].file->partition);
  }
}

void Rewrite::Write(const DeltaSnapshot& snapshot, const FileGroup& files,
                    const WriteOptions& options, const RewriteProgress& progress) {
  std::vector<DeltaSnapshot::Part> parts;
  for (const FileFacts& file : files) parts.push_back({file.index});
  size_t num_done = 0;
  const auto finish_before = [&](size_t end) {
    for (; num_done < end; ++num_done) {
      Report(progress.files, 1);
      Report(progress.bytes, inputs_[num_done].file->size_bytes);
    }
  };

  PendingRows rows(*snapshot.schema(), options);
  int64_t last_id = -1;
  ForEachWholeRow(snapshot.Subset(parts), [&](int64_t row_id, const Cell* row) {
    // A row's number must follow from its position, or deletions would hit other rows.
    if (row_id <= std::exchange(last_id, row_id)) {
      throw Error(ErrorCode::kInternal, "a compaction read rows out of order");
    }
    Input& input = inputs_[FileOfRow(row_id)];
    if (input.num_rows++ == 0) {
      input.first_row = rows.next_arrival();
      finish_before(FileOfRow(row_id));
    }
    rows.Append(row);
    if (rows.next_arrival() % kRowsPerReport == 0) Report(progress.rows, kRowsPerReport);
  });
  finish_before(inputs_.size());
  for (size_t i = 0; i < files.size(); ++i) {
    const Input& input = inputs_[i];
    if (input.num_rows + input.skipped->count() < snapshot.CountRows(files[i].index)) {
      throw Error(ErrorCode::kCorrupt, Cat("cannot rewrite data file \"", input.file->path,
                                           "\": it gave fewer rows than the log says it has"));
    }
  }
  Report(progress.rows, static_cast<int64_t>(rows.next_arrival() % kRowsPerReport));

  // The numbers are copied, so that the sort's far larger file can go.
  for (const auto& filed : rows.FinishLogged()) {
    for (const auto& file : filed->files) outputs_.push_back({file});
    ReadOrigins(*filed->arrival_log, filed->arrival_log_offset_bytes, filed->num_rows,
                [&](std::span<const uint64_t> part) {
                  origins_->Append({reinterpret_cast<const char*>(part.data()), part.size_bytes()});
                });
  }
}

// Sets the numbers of the rows that were read and that `newest` lacks. False if it has a row that
// was not read, as after a restore.
bool Rewrite::FindDeleted(const DeltaSnapshot& newest, RowMask* deleted) const {
  for (const Input& input : inputs_) {
    CheckCancel();
    std::unique_ptr<delta::Positions> now;
    if (input.file) {
      now = newest.DeletedPositions(newest.Find(*input.file).value());
      delta::Positions revived(*input.skipped);
      revived.Remove(*now);
      if (revived.count() > 0) return false;
      if (now->count() == input.skipped->count()) continue;
    }
    for (uint64_t position = 0, row = 0; row < input.num_rows; ++position) {
      if (input.skipped->Contains(position)) continue;
      if (!now || now->Contains(position)) deleted->Add(input.first_row + row);
      ++row;
    }
  }
  return true;
}

void Rewrite::DeleteFromOutputs(const RowMask& deleted) {
  uint64_t offset_bytes = origins_offset_bytes_;
  for (Output& output : outputs_) {
    const auto positions = std::make_shared<delta::Positions>();
    uint64_t position = 0;
    ReadOrigins(*origins_, offset_bytes, output.file->num_rows,
                [&](std::span<const uint64_t> part) {
                  for (const uint64_t origin : part) {
                    if (deleted.Contains(origin)) positions->Add(position);
                    ++position;
                  }
                });
    output.deleted = positions;
    offset_bytes += output.file->num_rows * sizeof(uint64_t);
  }
}

bool Rewrite::CatchUp(const DeltaSnapshot& newest, bool use_vectors) {
  bool changed = false;
  for (Input& input : inputs_) {
    if (!input.file) continue;
    const std::optional<size_t> index = newest.Find(*input.file);
    changed = changed || !index || newest.At(*index).VectorId() != input.file->VectorId();
    input.file = index ? (*newest.state().files)[*index] : nullptr;
  }
  if (!changed) return true;
  RowMask deleted;
  if (!use_vectors || OldFiles().empty() || !FindDeleted(newest, &deleted)) return false;
  DeleteFromOutputs(deleted);
  return true;
}

delta::FileList Rewrite::OldFiles() const {
  delta::FileList files;
  for (const Input& input : inputs_) {
    if (input.file) files.push_back(input.file);
  }
  return files;
}

delta::AddFile Rewrite::Describe(const Output& output) const {
  const DataFile& file = *output.file;
  delta::AddFile add{.path = PercentEncode(file.name),
                     .size_bytes = static_cast<int64_t>(file.object.size_bytes),
                     .modified_millis = FloorDiv(file.object.modified_micros, 1000),
                     .stats = file.stats_json,
                     .num_records = static_cast<int64_t>(file.num_rows)};
  for (const Partition::Column& column : file.partition.columns) {
    add.partition_values.Add(column.physical_name, column.text);
  }
  for (const auto& [name, value] : file.tags) add.tags.Add(name, value);
  add.tags.Add(kRunTag, run_);
  if (output.full) add.tags.Add(kFullTag, Cat(file_size_bytes_));
  return add;
}

void Rewrite::AddTo(ChangeRequest* request, std::vector<std::shared_ptr<DataFile>>* added) const {
  for (const auto& file : OldFiles()) request->swapped_out.push_back(file);
  for (const Output& output : outputs_) {
    if (output.deleted && output.deleted->count() == output.file->num_rows) continue;
    request->commit.adds.push_back(Describe(output));
    request->added_deletions.push_back(output.deleted);
    added->push_back(output.file);
  }
}

}  // namespace carbonlake
