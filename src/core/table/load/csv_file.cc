#include "core/table/load/csv_file.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/memory.h"

namespace carbonlake {
namespace {

constexpr size_t kMinTextReadBytes = 64;

// Beyond those that are skipped. Fewer would be too few to find a header in.
constexpr size_t kHeadLines = 4;

// Slowly, since what is read past a long record is held too.
size_t Grown(size_t size_bytes) { return size_bytes + size_bytes / 4; }

size_t CountLines(std::string_view text) {
  return std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
}

size_t FirstRecordBytes(std::string_view text, const CsvDialect& dialect) {
  Arena arena;
  CsvScanner scanner(text, dialect, &arena);
  scanner.Next();
  return scanner.position() - text.data();
}

}  // namespace

// PostgreSQL holds no value of a gigabyte.
size_t MaxCsvRecordBytes() {
  return std::clamp(MemoryLimit() / 8, size_t{16} << 20, size_t{512} << 20);
}

CsvFile::CsvFile(std::unique_ptr<ByteStream> text, const CsvOptions& options)
    : text_(std::move(text)) {
  Buffer buffer;
  std::string_view head = Fill(kCsvPieceBytes, &buffer);
  while (!at_end() && CountLines(head) < options.skip_lines + kHeadLines &&
         head.size() < MaxCsvRecordBytes()) {
    Carry(head);
    head = Fill(Grown(head.size()), &buffer);
  }
  if (!at_end() && options.skip_lines > 0 && CountLines(head) <= options.skip_lines) {
    throw Error(
        ErrorCode::kLimitExceeded,
        Cat("the lines of option \"skip_lines\" are longer than ", MaxCsvRecordBytes(), " bytes"),
        "", "Raise carbonlake.memory_limit.");
  }
  const size_t lines_bytes =
      at_end() ? head.size() : WholeRecordsBytes(head, {.quote = CsvDialect::kNoQuote});
  layout_ = std::make_shared<CsvLayout>(RecognizeLayout(head.substr(0, lines_bytes), options));
  Carry(head.substr(layout_->data_offset_bytes));
}

std::string_view CsvFile::Fill(size_t wanted_bytes, Buffer* buffer) {
  if (buffer->capacity_bytes() > 2 * wanted_bytes) *buffer = Buffer();  // It held a huge record.
  char* bytes = buffer->Reserve<char>(wanted_bytes);
  size_t size_bytes = carried_.copy(bytes, wanted_bytes, taken_bytes_);
  taken_bytes_ += size_bytes;
  if (taken_bytes_ < carried_.size()) return {bytes, size_bytes};
  std::string().swap(carried_);
  taken_bytes_ = 0;
  while (!ended_ && size_bytes + kMinTextReadBytes <= wanted_bytes) {
    const size_t added = text_->Read({bytes + size_bytes, wanted_bytes - size_bytes});
    size_bytes += added;
    ended_ = added == 0;
  }
  return {bytes, size_bytes};
}

void CsvFile::Carry(std::string_view text) {
  if (carried_.empty()) {
    carried_ = text;
  } else {
    taken_bytes_ -= text.size();  // All of it came from there.
  }
}

std::string_view CsvFile::NextPiece(Buffer* buffer) {
  for (size_t wanted_bytes = kCsvPieceBytes;;) {
    const std::string_view text = Fill(wanted_bytes, buffer);
    const bool is_last = at_end();
    size_t whole_bytes = is_last ? text.size() : WholeRecordsBytes(text, layout_->dialect);
    // Megabytes of short records may follow a long one, and would take far more as rows.
    if (whole_bytes > kCsvPieceBytes) {
      whole_bytes = FirstRecordBytes(text.substr(0, whole_bytes), layout_->dialect);
    }
    Carry(text.substr(whole_bytes));
    if (whole_bytes > 0 || is_last) return text.substr(0, whole_bytes);
    if (text.size() > MaxCsvRecordBytes()) {
      throw Error(ErrorCode::kLimitExceeded,
                  Cat("row is longer than ", MaxCsvRecordBytes(), " bytes"),
                  "A quote that is never closed makes the rest of a file one row.",
                  "Check options \"quote\" and \"escape\", or raise carbonlake.memory_limit.");
    }
    wanted_bytes = std::min(Grown(text.size()), MaxCsvRecordBytes() + 2 * kMinTextReadBytes);
  }
}

}  // namespace carbonlake
