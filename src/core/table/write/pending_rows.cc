#include "core/table/write/pending_rows.h"

#include <algorithm>
#include <chrono>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/threads.h"

namespace carbonlake {
namespace {

// A load with less than a blocklet of rows is written at once only if it has this many bytes.
constexpr uint64_t kLargeLoadBytes = uint64_t{64} << 20;

// Writing this many rows leaves enough free memory behind to be worth the time to return it.
constexpr uint64_t kTrimRows = 100'000;

}  // namespace

std::list<PendingRows*>& PendingRows::Instances() {
  static auto& instances = *new std::list<PendingRows*>;
  return instances;
}

PendingRows::PendingRows(const Schema& schema, WriteOptions options)
    : plan_(std::make_shared<WritePlan>(schema, std::move(options))),
      registration_(Instances().insert(Instances().end(), this)) {}

PendingRows::PendingRows(const PendingRows& model, WriteOptions destination)
    : plan_(model.plan_),
      destination_(std::move(destination)),
      registration_(Instances().insert(Instances().end(), this)) {}

// Copying a plan is slow too, so it waits until a file is written.
void PendingRows::ApplyDestination() {
  if (!destination_) return;
  const auto own = std::make_shared<WritePlan>(*plan_);
  own->options.store = destination_->store;
  own->options.location = destination_->location;
  own->options.file_prefix = destination_->file_prefix;
  plan_ = own;
  destination_.reset();
}

PendingRows::~PendingRows() {
  AbandonSpill();
  Instances().erase(registration_);
}

void PendingRows::Append(const Cell* row) {
  const size_t record_bytes = plan_->layout.SizeBytes(row);
  discarded_.MakeRoom();
  if (!last_is_open_ || !segments_.back().buffer->HasRoom(record_bytes)) MakeRoom(record_bytes);
  segments_.back().buffer->Append(row, record_bytes);
  ++next_arrival_;
}

void PendingRows::MakeRoom(size_t record_bytes) {
  CollectSpill(/*wait=*/false);
  const bool has_rows = last_is_open_ && segments_.back().arrivals().size() > 0;
  if (has_rows && segments_.back().buffer->memory_bytes() + record_bytes > RowBufferBytes()) {
    SpillBefore(segments_.size() - 1);
    StartSpill(segments_.size() - 1);
  }
  RelieveMemoryPressure();
  if (!last_is_open_) {
    segments_.push_back({.buffer = std::make_shared<RowBuffer>(plan_, next_arrival_)});
    last_is_open_ = true;
  }
}

// Spills the tables that hold most, whether or not they are still being loaded.
void PendingRows::RelieveMemoryPressure() {
  while (ReservedMemory() > MemoryLimit() / 8 * 5) {
    PendingRows* largest = nullptr;
    size_t largest_bytes = 0;
    size_t total_bytes = 0;
    for (PendingRows* instance : Instances()) {
      const size_t size_bytes = instance->BufferedBytes();
      total_bytes += size_bytes;
      if (size_bytes <= largest_bytes) continue;
      largest = instance;
      largest_bytes = size_bytes;
    }
    // When the memory is someone else's, tiny runs would slow the load and free nothing.
    if (largest == nullptr || total_bytes < RowBufferBytes() / 2) return;
    largest->SpillBefore(largest->segments_.size());
  }
}

size_t PendingRows::BufferedBytes() const {
  size_t size_bytes = 0;
  for (size_t i = first_buffered_; i < segments_.size(); ++i) {
    if (segments_[i].buffer) size_bytes += segments_[i].buffer->memory_bytes();
  }
  return size_bytes;
}

const std::shared_ptr<SpillFile>& PendingRows::OpenSpillFile() {
  if (!spill_file_) spill_file_ = std::make_shared<SpillFile>();
  return spill_file_;
}

void PendingRows::StartSpill(size_t segment) {
  spill_.segment = segment;
  spill_.abandoned = false;
  // The segment owns the buffer until the spill is collected.
  spill_.done =
      RunInBackground([this, buffer = segments_[segment].buffer.get(), file = OpenSpillFile()] {
        spill_.run = std::make_shared<SpilledRun>(*buffer, file, [this] {
          CheckCancel();
          if (spill_.abandoned) throw Error(ErrorCode::kCancelled, "spill was abandoned");
        });
      });
  last_is_open_ = false;
  CollectSpill(/*wait=*/false);
}

// A failure is not reported: it may belong to a statement that has ended. The rows stay in memory,
// and SpillBefore() tries again on behalf of whoever next needs the room.
void PendingRows::CollectSpill(bool wait) noexcept {
  if (!spill_.done.valid()) return;
  if (!wait && spill_.done.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  spill_.done.wait();
  spill_.done = {};
  if (spill_.run) segments_[spill_.segment] = {.run = std::move(spill_.run)};
}

void PendingRows::AbandonSpill() noexcept {
  spill_.abandoned = true;
  CollectSpill(/*wait=*/true);
}

void PendingRows::SpillBefore(size_t end_segment) {
  CollectSpill(/*wait=*/true);
  for (; first_buffered_ < end_segment; ++first_buffered_) {
    Segment& segment = segments_[first_buffered_];
    if (!segment.buffer) continue;
    segment = {.run = std::make_shared<SpilledRun>(*segment.buffer, OpenSpillFile(), CheckCancel)};
    if (&segment == &segments_.back()) last_is_open_ = false;
  }
}

void PendingRows::DiscardFrom(uint64_t first) noexcept {
  if (first >= next_arrival_) return;
  // Append() made room for one range, and later calls only widen that one.
  discarded_.Add({first, next_arrival_});

  // Files are never edited. Their other rows will be written again, from the segments.
  while (!filed_.empty() && filed_.back()->arrivals.end > first) filed_.pop_back();

  while (!segments_.empty() && segments_.back().arrivals().begin >= first) {
    if (spill_.segment == segments_.size() - 1) AbandonSpill();
    segments_.pop_back();
    last_is_open_ = false;
  }
  first_buffered_ = std::min(first_buffered_, segments_.size());
}

void PendingRows::KeepOnly(const ArrivalSet& kept) {
  ArrivalSet all;
  all.Add({0, next_arrival_});
  ArrivalSet discarded = all.Without(kept.Without(discarded_));
  discarded.MakeRoom();
  discarded_ = std::move(discarded);

  const auto has_lost_rows = [&](const std::shared_ptr<const FiledRows>& filed) {
    return filed->arrivals.size() - discarded_.Count(filed->arrivals) < filed->num_rows;
  };
  filed_.erase(std::find_if(filed_.begin(), filed_.end(), has_lost_rows), filed_.end());
}

size_t PendingRows::SegmentAt(uint64_t arrival) const {
  const auto ends_by = [&](const Segment& segment) { return segment.arrivals().end <= arrival; };
  return std::partition_point(segments_.begin(), segments_.end(), ends_by) - segments_.begin();
}

void PendingRows::Fetch(uint64_t arrival, Cell* row) {
  const size_t index = SegmentAt(arrival);
  if (index == segments_.size() || arrival < segments_[index].arrivals().begin) {
    throw Error(ErrorCode::kNotFound, Cat("pending row ", arrival, " does not exist"));
  }
  const Segment& segment = segments_[index];
  if (segment.run) {
    fetcher_.Fetch(*segment.run, arrival, &fetched_);
  } else {
    // Copied, because an append to another table may spill this buffer.
    const char* record = segment.buffer->Find(arrival);
    std::memcpy(fetched_.Reserve<char>(RecordSize(record)), record, RecordSize(record));
  }
  plan_->layout.Read(fetched_.data<char>(), row);
}

void PendingRows::AddTo(Source* source, const ArrivalSet& visible) const {
  const auto view =
      std::make_shared<const PendingView>(PendingView{plan_, visible.Without(discarded_)});
  uint64_t filed_end = 0;
  for (const std::shared_ptr<const FiledRows>& filed : filed_) {
    if (!filed->arrival_log) break;
    AddToSource(view, filed, source);
    filed_end = filed->arrivals.end;
  }
  for (const Segment& segment : std::span(segments_).subspan(SegmentAt(filed_end))) {
    if (segment.buffer) {
      AddToSource(view, *segment.buffer, source);
    } else {
      AddToSource(view, *segment.run, source);
    }
  }
}

ArrivalRange PendingRows::Unfiled() const {
  return {filed_.empty() ? 0 : filed_.back()->arrivals.end, next_arrival_};
}

void PendingRows::EndLoad() {
  const ArrivalRange unfiled = Unfiled();
  const uint64_t num_rows = unfiled.size() - discarded_.Count(unfiled);
  uint64_t size_bytes = 0;
  for (const Segment& segment : std::span(segments_).subspan(SegmentAt(unfiled.begin))) {
    const ArrivalRange arrivals = segment.arrivals();
    if (arrivals.size() == 0) continue;
    const uint64_t all_bytes =
        segment.buffer ? segment.buffer->memory_bytes() : segment.run->records().size_bytes;
    size_bytes += all_bytes / arrivals.size() * (arrivals.size() - discarded_.Count(arrivals));
  }
  if (num_rows >= plan_->options.blocklet_rows || size_bytes >= kLargeLoadBytes) {
    WriteUnfiled(/*log_arrivals=*/true);
  }
}

std::vector<std::shared_ptr<const DataFile>> PendingRows::Finish() {
  WriteUnfiled(/*log_arrivals=*/false);
  std::vector<std::shared_ptr<const DataFile>> files;
  for (const std::shared_ptr<const FiledRows>& filed : filed_) {
    files.insert(files.end(), filed->files.begin(), filed->files.end());
  }
  return files;
}

std::vector<std::shared_ptr<const FiledRows>> PendingRows::FinishLogged() {
  WriteUnfiled(/*log_arrivals=*/true);
  return filed_;
}

void PendingRows::WriteUnfiled(bool log_arrivals) {
  auto filed = std::make_shared<FiledRows>();
  filed->arrivals = Unfiled();
  filed->num_rows = filed->arrivals.size() - discarded_.Count(filed->arrivals);
  if (filed->num_rows == 0) return;
  ApplyDestination();
  CollectSpill(/*wait=*/true);
  RelieveMemoryPressure();
  if (log_arrivals) {
    filed->arrival_log = OpenSpillFile();
    filed->arrival_log_offset_bytes = spill_file_->size_bytes();
  }

  DataFileWriter writer(*plan_, log_arrivals ? spill_file_.get() : nullptr);
  WriteSegments(*plan_, std::span(segments_).subspan(SegmentAt(filed->arrivals.begin)), discarded_,
                &writer);
  filed->files = writer.Finish();
  if (filed->num_rows >= kTrimRows) ReturnFreeMemory();
  filed_.push_back(std::move(filed));
  last_is_open_ = false;
}

void PendingRows::KeepFiles() noexcept {
  for (const std::shared_ptr<const FiledRows>& filed : filed_) {
    for (const std::shared_ptr<DataFile>& file : filed->files) file->keep = true;
  }
}

}  // namespace carbonlake
