#pragma once

#include <memory>
#include <vector>

#include "core/parquet/chunk.h"
#include "core/parquet/packed_writer.h"

namespace carbonlake::parquet {

// Steps through the slots of one leaf of a nested column. Not thread-safe.
class LeafCursor {
 public:
  // `column` keeps levels.
  LeafCursor(std::shared_ptr<const LeafColumn> column, int row_group, bool sparse,
             ReadCounters* counters)
      : kind_(column->converter() != nullptr ? column->converter()->kind() : Kind::kBytes),
        chunk_(std::move(column), row_group, sparse, counters) {}

  ChunkHandle& chunk() { return chunk_; }

  // Moves to the row's first slot.
  void Seek(uint32_t row);

  // The rest throw kCorrupt if the row has no slot left.

  uint8_t definition() const {
    if (slot_ >= end_) ThrowMisaligned();
    return definitions_ != nullptr ? definitions_[slot_] : 0;
  }

  // The current slot's repetition level, or 0 once the row has ended.
  uint8_t repetition() const { return slot_ < end_ && repetitions_ ? repetitions_[slot_] : 0; }

  void Advance() {
    if (slot_ >= end_) ThrowMisaligned();
    if (++slot_ == page_->size && rows_span_pages_) ContinueOnNextPage();
  }

  // Appends the current value, which is not NULL, and advances.
  void TakeValue(PackedWriter& out) {
    if (!page_->unfit.empty()) CheckFit();
    DispatchKind(kind_, [&]<typename T>(T) { out.Append(CurrentValue<T>()); });
    Advance();
  }

  // Throws kCorrupt unless the row has been consumed.
  void CheckRowEnded() const {
    if (slot_ < end_) ThrowMisaligned();
  }

 private:
  [[noreturn]] static void ThrowMisaligned();

  template <typename T>
  T CurrentValue() const {
    if (page_->form == Page::Form::kCodes) return entries_->data<T>()[page_->IntegerAt(slot_)];
    if constexpr (KindOf<T>() == Kind::kBytes) {
      return page_->BytesAt(slot_);
    } else {
      const bool narrowed = page_->form == Page::Form::kNarrowed;
      return narrowed ? static_cast<T>(page_->IntegerAt(slot_)) : page_->slots.data<T>()[slot_];
    }
  }

  void CheckFit() const;
  void FindPage(uint32_t row);
  void Enter(size_t page_index);
  void ContinueOnNextPage();

  Kind kind_;
  ChunkHandle chunk_;
  const Vector* entries_ = nullptr;  // Of the dictionary.
  bool rows_span_pages_ = false;
  std::vector<uint32_t> counted_rows_{0};  // If they do: the rows that start before each page.

  const Page* page_ = nullptr;
  size_t page_index_ = 0;
  uint32_t begin_row_ = 0;  // The rows that start in the page.
  uint32_t end_row_ = 0;
  const uint8_t* definitions_ = nullptr;
  const uint8_t* repetitions_ = nullptr;
  uint32_t slot_ = 0;
  uint32_t end_ = 0;  // Of the row's slots in the page.
};

}  // namespace carbonlake::parquet
