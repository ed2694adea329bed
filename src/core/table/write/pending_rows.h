// The rows that one transaction has added to one table. README.md gives the design.
#pragma once

#include <atomic>
#include <future>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "core/table/write/pending_source.h"
#include "core/table/write/segment.h"

namespace carbonlake {

// A call that fails or is cancelled loses no row. All instances are used by one thread, because an
// append to one may spill another.
class PendingRows {
 public:
  PendingRows(const Schema& schema, WriteOptions options);

  // Shares the plan of `model`. Of `destination` only the store, location and prefix count.
  PendingRows(const PendingRows& model, WriteOptions destination);

  PendingRows(const PendingRows&) = delete;
  PendingRows& operator=(const PendingRows&) = delete;

  // Files go, unless kept, as soon as no source reads them.
  ~PendingRows();

  uint64_t next_arrival() const { return next_arrival_; }

  void Append(const Cell* row);
  void DiscardFrom(uint64_t first) noexcept;

  // Discards all other rows. Files that hold one are dropped, to be written again.
  void KeepOnly(const ArrivalSet& kept);

  // Strings last until the next call of this function.
  void Fetch(uint64_t arrival, Cell* row);

  void AddTo(Source* source, const ArrivalSet& visible) const;

  // Writes the rows that are in no file yet, if they are many.
  void EndLoad();

  // Writes them however few, and returns every file.
  std::vector<std::shared_ptr<const DataFile>> Finish();

  // The same, with a log of which row went where.
  std::vector<std::shared_ptr<const FiledRows>> FinishLogged();

  void KeepFiles() noexcept;

 private:
  struct Spill {
    size_t segment = 0;
    std::atomic<bool> abandoned = false;
    std::shared_ptr<const SpilledRun> run;  // Set by the worker.
    std::future<void> done;                 // Valid while a spill is outstanding.
  };

  static std::list<PendingRows*>& Instances();
  static void RelieveMemoryPressure();

  void MakeRoom(size_t record_bytes);
  size_t BufferedBytes() const;
  void StartSpill(size_t segment);
  void CollectSpill(bool wait) noexcept;
  void AbandonSpill() noexcept;
  void SpillBefore(size_t end_segment);
  const std::shared_ptr<SpillFile>& OpenSpillFile();

  // The first segment that ends after `arrival`.
  size_t SegmentAt(uint64_t arrival) const;
  ArrivalRange Unfiled() const;
  void WriteUnfiled(bool log_arrivals);

  void ApplyDestination();

  std::shared_ptr<const WritePlan> plan_;
  std::optional<WriteOptions> destination_;  // Set while `plan_` is a model's.
  std::list<PendingRows*>::iterator registration_;
  uint64_t next_arrival_ = 0;
  ArrivalSet discarded_;

  // Every row that is not discarded is in a segment, even once it is in a file too.
  std::vector<Segment> segments_;
  size_t first_buffered_ = 0;  // Segments before this one are all spilled.
  bool last_is_open_ = false;  // Whether appends go to the last segment.
  std::shared_ptr<SpillFile> spill_file_;
  Spill spill_;

  // Consecutive ranges of arrivals, from 0. Each ends between two segments.
  std::vector<std::shared_ptr<const FiledRows>> filed_;

  RunFetcher fetcher_;
  Buffer fetched_;
};

}  // namespace carbonlake
