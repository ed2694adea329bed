#include "core/exec/read_ahead.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "core/base/error.h"
#include "core/base/threads.h"

namespace carbonlake::exec {
namespace {

// These bound the memory of what waits to be taken.
constexpr uint64_t kMaxValuesAhead = uint64_t{1} << 18;
constexpr size_t kMaxCells = 2048;

// Fewer are not worth waking a thread.
constexpr size_t kMinParallelCells = 8;

}  // namespace

ReadAhead::ReadAhead(const ScanSpec& spec) : positions_(spec.columns.size(), -1) {
  for (const int column : spec.will_read) {
    if (static_cast<size_t>(column) >= positions_.size() || positions_[column] >= 0) continue;
    positions_[column] = static_cast<int>(columns_.size());
    columns_.push_back(column);
  }
}

bool ReadAhead::WantsMore(size_t num_batches, uint64_t num_rows) const {
  return num_rows < wanted_rows_ && num_rows * columns_.size() < kMaxValuesAhead &&
         num_batches * columns_.size() < kMaxCells;
}

void ReadAhead::Read(std::span<const Batch> batches) {
  wanted_rows_ = std::min(wanted_rows_ * 2, kMaxValuesAhead);
  const size_t num_cells = batches.size() * columns_.size();
  for (size_t i = 0; i < num_cells_; ++i) cells_[i].read = false;
  num_cells_ = 0;
  if (num_cells < kMinParallelCells || MaxThreads() == 1) return;

  std::vector<size_t> all(columns_.size());
  std::iota(all.begin(), all.end(), 0);
  std::deque<std::vector<size_t>> grouped;
  std::vector<Task> tasks;
  for (size_t first = 0, end = 0; first < batches.size(); first = end) {
    const Blocklet* blocklet = batches[first].blocklet;
    while (end < batches.size() && batches[end].blocklet == blocklet) ++end;
    // The readers of row-major copies share their state, and so a task.
    std::vector<size_t>& together = grouped.emplace_back();
    for (const size_t& position : all) {
      if (blocklet->from_group(columns_[position])) {
        together.push_back(position);
      } else {
        tasks.push_back({first, end, {&position, 1}});
      }
    }
    if (!together.empty()) tasks.push_back({first, end, together});
  }
  if (tasks.size() == 1) return;
  if (cells_.size() < num_cells) cells_.resize(num_cells);
  num_cells_ = num_cells;
  ParallelFor(tasks.size(), MaxThreads(), [&](size_t i, int) { Run(tasks[i], batches); });
}

void ReadAhead::Run(const Task& task, std::span<const Batch> batches) {
  try {
    for (size_t batch = task.first_batch; batch < task.end_batch; ++batch) {
      for (const size_t position : task.positions) {
        Cell& cell = cells_[batch * columns_.size() + position];
        batches[batch].blocklet->reader(columns_[position]).Read(batches[batch].rows, &cell.values);
        cell.read = true;
      }
    }
  } catch (const Error&) {
    CheckCancel();
  }
}

const Vector* ReadAhead::Find(size_t batch, int column) const {
  if (positions_[column] < 0) return nullptr;
  const size_t cell = batch * columns_.size() + positions_[column];
  return cell < num_cells_ && cells_[cell].read ? &cells_[cell].values : nullptr;
}

}  // namespace carbonlake::exec
