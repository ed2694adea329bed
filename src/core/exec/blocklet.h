#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/exec/evaluator.h"
#include "core/exec/scan_file.h"

namespace carbonlake::exec {

class IndexSearch;
class Prefetcher;
struct FetchPlan;

// A unit of work: a row group, a slice of a very large one, or rows in memory. Cheap to copy.
struct BlockletRef {
  std::shared_ptr<const ScanFile> file;  // Null for rows in memory.
  const MemoryRows* memory = nullptr;
  int row_group = 0;
  uint64_t base_row = 0;  // The row group's first position in the file.
  uint32_t begin = 0;     // The rows to scan, within the row group.
  uint32_t end = 0;
  std::shared_ptr<const IndexSearch> search;    // What the file's indexes found. May be null.
  std::shared_ptr<cache::Allowance> allowance;  // The scan's. May be null.

  // For a remote file. Each may be null.
  std::shared_ptr<const FetchPlan> plan;
  std::shared_ptr<Prefetcher> prefetcher;
  size_t turn = 0;  // In the prefetcher's queue.
};

// The readers of a blocklet, each opened when it is first needed. One thread uses it at a time,
// except that several may open and read different columns, those of row-major copies aside.
class Blocklet final : public Columns {
 public:
  // `spec` outlives the blocklet.
  Blocklet(const ScanSpec& spec, BlockletRef ref);
  Blocklet(const Blocklet&) = delete;
  Blocklet& operator=(const Blocklet&) = delete;
  ~Blocklet() override;

  ColumnReader& reader(int column) override;

  const BlockletRef& ref() const { return ref_; }
  const RowMask* deleted() const { return deleted_.get(); }  // By base_row plus row.
  void RowIds(const Selection& rows, int64_t* out) const;

  // Tells readers that are opened from now on whether few of their pages will be wanted.
  void set_sparse(bool sparse) { sparse_ = sparse; }

  // Says that `rows` are all that is left to read, and opens row-major copies for the columns for
  // which that is cheaper than their pages.
  void ChooseGroups(std::span<const uint32_t> rows);
  bool from_group(int column) const { return slots_[column].from_group; }

  bool remote() const { return ref_.file != nullptr && ref_.file->remote; }

  // For a remote blocklet. Says that only these rows will be read, rather than those of its plan.
  void Expect(std::vector<parquet::RowSpan> spans) { expected_ = std::move(spans); }

  // Starts fetching the expected rows of some columns, and returns the size of what memory lacks.
  uint64_t Prefetch(std::span<const int> columns);

  // Up to date as of this call.
  ScanCounters& counters();

 private:
  struct Slot {
    std::unique_ptr<ColumnReader> reader;
    parquet::ReadCounters reads;
    bool from_group = false;
  };

  std::unique_ptr<ColumnReader> Open(int column);
  void ListPages(std::span<const int> columns, std::vector<ByteRange>* ranges,
                 parquet::ReadCounters* counters) const;
  void PrefetchOnOpen(int column);

  const ScanSpec& spec_;
  const BlockletRef ref_;
  const std::shared_ptr<const RowMask> deleted_;
  bool sparse_ = false;
  std::optional<std::vector<parquet::RowSpan>> expected_;
  std::vector<uint32_t> group_rows_;  // Those for which `groups_` were opened, if remote.
  ScanCounters counters_;
  std::vector<std::unique_ptr<GroupRows>> groups_;  // Outlast their readers.
  std::vector<Slot> slots_;                         // By column.
};

}  // namespace carbonlake::exec
