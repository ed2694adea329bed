#include "core/parquet/leaf_cursor.h"

#include <algorithm>

#include "core/parquet/byte_reader.h"

namespace carbonlake::parquet {

void LeafCursor::ThrowMisaligned() { ThrowCorrupt("the levels of a nested column do not add up"); }

void LeafCursor::Seek(uint32_t row) {
  if (row < begin_row_ || row >= end_row_) FindPage(row);
  const uint32_t index = row - begin_row_;
  if (repetitions_ == nullptr) {
    slot_ = index;
    end_ = index + 1;
  } else {
    slot_ = page_->row_starts[index];
    end_ = row + 1 < end_row_ ? page_->row_starts[index + 1] : page_->size;
  }
}

void LeafCursor::FindPage(uint32_t row) {
  const PageDirectory& directory = chunk_.directory();
  rows_span_pages_ = directory.first_rows.empty();
  // Without an offset index, only decoding a page tells how many rows it has.
  while (rows_span_pages_ && counted_rows_.back() <= row &&
         counted_rows_.size() <= directory.pages.size()) {
    Enter(counted_rows_.size() - 1);
  }
  const std::vector<uint32_t>& first_rows = rows_span_pages_ ? counted_rows_ : directory.first_rows;
  if (row >= first_rows.back()) ThrowCorrupt("a column chunk has too few rows");
  Enter(std::upper_bound(first_rows.begin(), first_rows.end(), row) - first_rows.begin() - 1);
}

void LeafCursor::Enter(size_t page_index) {
  const Page& page = chunk_.page(page_index);
  if (rows_span_pages_ && page_index + 1 == counted_rows_.size()) {
    if (page_index == 0 && page.repetition_levels.data<uint8_t>()[0] != 0) ThrowMisaligned();
    counted_rows_.push_back(counted_rows_.back() + page.row_starts.size());
  }
  const auto& first_rows = rows_span_pages_ ? counted_rows_ : chunk_.directory().first_rows;
  if (page.form == Page::Form::kCodes) entries_ = &chunk_.dictionary().values->entries;
  page_ = &page;
  page_index_ = page_index;
  begin_row_ = first_rows[page_index];
  end_row_ = first_rows[page_index + 1];
  definitions_ = page.definition_levels.data<uint8_t>();
  repetitions_ = page.repetition_levels.data<uint8_t>();
}

void LeafCursor::ContinueOnNextPage() {
  if (page_index_ + 1 == chunk_.directory().pages.size()) return;
  Enter(page_index_ + 1);
  slot_ = 0;
  end_ = page_->row_starts.empty() ? page_->size : page_->row_starts[0];
}

void LeafCursor::CheckFit() const {
  if (std::binary_search(page_->unfit.begin(), page_->unfit.end(), slot_)) chunk_.ThrowUnfit();
}

}  // namespace carbonlake::parquet
