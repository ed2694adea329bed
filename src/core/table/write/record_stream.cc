#include "core/table/write/record_stream.h"

#include <algorithm>

#include "core/base/threads.h"

namespace carbonlake {
namespace {

constexpr size_t kFlushBytes = size_t{256} << 10;

class BufferStream final : public RecordStream {
 public:
  explicit BufferStream(std::shared_ptr<const RowBuffer> buffer) : buffer_(std::move(buffer)) {}

  const char* Next() override {
    if (!sorted_) {
      records_ = buffer_->SortedRecords(CheckCancel);
      reservation_.Resize(records_.size() * sizeof(const char*));
      sorted_ = true;
    }
    if (next_ >= records_.size()) {
      records_ = std::vector<const char*>();
      reservation_.Resize(0);
      return nullptr;
    }
    if (next_ + kPrefetchRecords < records_.size()) {
      PrefetchRecord(records_[next_ + kPrefetchRecords]);
    }
    return records_[next_++];
  }

 private:
  const std::shared_ptr<const RowBuffer> buffer_;
  bool sorted_ = false;
  std::vector<const char*> records_;
  MemoryReservation reservation_;
  size_t next_ = 0;
};

class ExtentStream final : public RecordStream {
 public:
  ExtentStream(RecordExtent extent, size_t buffer_bytes)
      : unread_(std::move(extent)), buffer_bytes_(buffer_bytes) {}

  const char* Next() override {
    if (held_.size() < sizeof(uint32_t) || held_.size() < RecordSize(held_.data())) {
      if (unread_.size_bytes == 0) {
        buffer_ = Buffer();
        reservation_.Resize(0);
        return nullptr;
      }
      Refill(buffer_bytes_);
      if (held_.size() < RecordSize(held_.data())) Refill(RecordSize(held_.data()));
    }
    const char* record = held_.data();
    held_.remove_prefix(RecordSize(record));
    return record;
  }

 private:
  // Reads again from the start of the next record, which is simpler than moving its first part.
  void Refill(size_t wanted_bytes) {
    CheckCancel();
    const uint64_t offset_bytes = unread_.offset_bytes - held_.size();
    const uint64_t remaining_bytes = unread_.size_bytes + held_.size();
    const size_t size_bytes = std::min<uint64_t>(wanted_bytes, remaining_bytes);
    if (buffer_.capacity_bytes() > buffer_bytes_) buffer_ = Buffer();  // It held a huge record.
    char* bytes = buffer_.Reserve<char>(size_bytes);
    reservation_.Resize(buffer_.capacity_bytes());
    unread_.file->ReadAt(offset_bytes, {bytes, size_bytes});
    held_ = {bytes, size_bytes};
    unread_.offset_bytes = offset_bytes + size_bytes;
    unread_.size_bytes = remaining_bytes - size_bytes;
  }

  RecordExtent unread_;
  const size_t buffer_bytes_;
  Buffer buffer_;
  MemoryReservation reservation_;
  std::string_view held_;
};

class FilteredStream final : public RecordStream {
 public:
  FilteredStream(std::unique_ptr<RecordStream> input, const ArrivalSet* unwanted)
      : input_(std::move(input)), unwanted_(*unwanted) {}

  const char* Next() override {
    for (size_t skipped = 1;; ++skipped) {
      const char* record = input_->Next();
      if (record == nullptr || !unwanted_.Contains(RecordArrival(record))) return record;
      if (skipped % kBatchRows == 0) CheckCancel();
    }
  }

 private:
  const std::unique_ptr<RecordStream> input_;
  const ArrivalSet& unwanted_;
};

class ConcatenatedStream final : public RecordStream {
 public:
  explicit ConcatenatedStream(std::vector<std::unique_ptr<RecordStream>> inputs)
      : inputs_(std::move(inputs)) {}

  const char* Next() override {
    for (; current_ < inputs_.size(); ++current_) {
      if (const char* record = inputs_[current_]->Next()) return record;
    }
    return nullptr;
  }

 private:
  const std::vector<std::unique_ptr<RecordStream>> inputs_;
  size_t current_ = 0;
};

class MergedStream final : public RecordStream {
 public:
  MergedStream(const WritePlan& plan, std::vector<std::unique_ptr<RecordStream>> inputs)
      : plan_(plan) {
    for (std::unique_ptr<RecordStream>& input : inputs) cursors_.push_back({std::move(input)});
  }

  const char* Next() override {
    if (!started_) {
      Start();
    } else if (!heap_.empty()) {
      if (!Advance(heap_.front())) {
        heap_.front() = heap_.back();
        heap_.pop_back();
      }
      SiftDown();
    }
    return heap_.empty() ? nullptr : heap_.front()->record;
  }

 private:
  struct Cursor {
    std::unique_ptr<RecordStream> input;
    const char* record = nullptr;
    KeyBuilder key;
  };

  static bool Before(const Cursor* a, const Cursor* b) {
    const int order = a->key.key().compare(b->key.key());
    return order != 0 ? order < 0 : a < b;
  }

  void Start() {
    for (Cursor& cursor : cursors_) {
      if (Advance(&cursor)) heap_.push_back(&cursor);
    }
    std::sort(heap_.begin(), heap_.end(), Before);
    started_ = true;
  }

  bool Advance(Cursor* cursor) const {
    cursor->record = cursor->input->Next();
    if (cursor->record == nullptr) return false;
    plan_.MakeKey(cursor->record, &cursor->key);
    return true;
  }

  // Stops at once if the top stays, as it does for as long as a stream repeats a key.
  void SiftDown() {
    for (size_t parent = 0, child = 1; child < heap_.size(); child = 2 * parent + 1) {
      if (child + 1 < heap_.size() && Before(heap_[child + 1], heap_[child])) ++child;
      if (Before(heap_[parent], heap_[child])) return;
      std::swap(heap_[parent], heap_[child]);
      parent = child;
    }
  }

  const WritePlan& plan_;
  std::vector<Cursor> cursors_;
  std::vector<Cursor*> heap_;  // The least is first.
  bool started_ = false;
};

}  // namespace

std::unique_ptr<RecordStream> StreamBuffer(std::shared_ptr<const RowBuffer> buffer) {
  return std::make_unique<BufferStream>(std::move(buffer));
}

std::unique_ptr<RecordStream> StreamExtent(RecordExtent extent, size_t buffer_bytes) {
  return std::make_unique<ExtentStream>(std::move(extent), buffer_bytes);
}

std::unique_ptr<RecordStream> StreamWithout(std::unique_ptr<RecordStream> input,
                                            const ArrivalSet* arrivals) {
  return std::make_unique<FilteredStream>(std::move(input), arrivals);
}

std::unique_ptr<RecordStream> Concatenate(std::vector<std::unique_ptr<RecordStream>> inputs) {
  return std::make_unique<ConcatenatedStream>(std::move(inputs));
}

std::unique_ptr<RecordStream> Merge(const WritePlan& plan,
                                    std::vector<std::unique_ptr<RecordStream>> inputs) {
  if (inputs.size() == 1) return std::move(inputs.front());
  return std::make_unique<MergedStream>(plan, std::move(inputs));
}

void ExtentWriter::Append(const char* record) {
  const std::string_view bytes(record, RecordSize(record));
  if (unflushed_.size() + bytes.size() > kFlushBytes) Flush();
  if (bytes.size() > kFlushBytes) {
    file_->Append(bytes);
  } else {
    unflushed_ += bytes;
  }
  size_bytes_ += bytes.size();
}

RecordExtent ExtentWriter::Finish() {
  Flush();
  return {file_, offset_bytes_, size_bytes_};
}

void ExtentWriter::Flush() {
  file_->Append(unflushed_);
  unflushed_.clear();
}

}  // namespace carbonlake
