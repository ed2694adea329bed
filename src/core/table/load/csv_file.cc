#include "core/table/load/csv_file.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/memory.h"

namespace carbonlake {
namespace {

constexpr size_t kMinTextReadBytes = 64;

// Beyond those that are skipped. Fewer would be too few to find a header in.
constexpr size_t kHeadLines = 4;

// Slowly, since what is read past a long record joins its piece, and may take far more as rows.
size_t Grown(size_t size_bytes) { return size_bytes + size_bytes / 4; }

size_t CountLines(std::string_view text) {
  return std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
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
  while (!ended_ && CountLines(head) < options.skip_lines + kHeadLines &&
         head.size() < MaxCsvRecordBytes()) {
    carried_ = head;
    head = Fill(Grown(head.size()), &buffer);
  }
  if (!ended_ && options.skip_lines > 0 && CountLines(head) <= options.skip_lines) {
    throw Error(ErrorCode::kLimitExceeded, "the lines of option \"skip_lines\" are too long");
  }
  const size_t lines_bytes =
      ended_ ? head.size() : WholeRecordsBytes(head, {.quote = CsvDialect::kNoQuote});
  layout_ = std::make_shared<CsvLayout>(RecognizeLayout(head.substr(0, lines_bytes), options));
  carried_ = head.substr(layout_->data_offset_bytes);
}

std::string_view CsvFile::Fill(size_t wanted_bytes, Buffer* buffer) {
  wanted_bytes = std::max(wanted_bytes, carried_.size());
  if (buffer->capacity_bytes() > 2 * wanted_bytes) *buffer = Buffer();  // It held a huge record.
  char* bytes = buffer->Reserve<char>(wanted_bytes);
  size_t size_bytes = carried_.copy(bytes, carried_.size());
  carried_ = std::string();
  while (!ended_ && size_bytes + kMinTextReadBytes <= wanted_bytes) {
    const size_t added = text_->Read({bytes + size_bytes, wanted_bytes - size_bytes});
    size_bytes += added;
    ended_ = added == 0;
  }
  return {bytes, size_bytes};
}

std::string_view CsvFile::NextPiece(Buffer* buffer) {
  for (size_t wanted_bytes = kCsvPieceBytes;;) {
    const std::string_view text = Fill(wanted_bytes, buffer);
    const size_t whole_bytes = ended_ ? text.size() : WholeRecordsBytes(text, layout_->dialect);
    carried_ = text.substr(whole_bytes);
    if (whole_bytes > 0 || ended_) return text.substr(0, whole_bytes);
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
