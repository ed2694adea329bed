// One CSV file, cut into pieces that can be parsed apart.
#pragma once

#include <memory>
#include <string>

#include "core/table/load/csv_layout.h"
#include "core/table/load/text_input.h"

namespace carbonlake {

// A piece ends with the last record that starts and ends in about this much text.
inline constexpr size_t kCsvPieceBytes = size_t{128} << 10;

// The most that one record may have.
size_t MaxCsvRecordBytes();

// Not thread-safe.
class CsvFile {
 public:
  // Reads enough to recognize the layout.
  CsvFile(std::unique_ptr<ByteStream> text, const CsvOptions& options);

  const std::shared_ptr<const CsvLayout>& layout() const { return layout_; }
  bool at_end() const { return ended_ && taken_bytes_ == carried_.size(); }

  // The next whole records, in `buffer`. Throws kLimitExceeded if the first is too long.
  std::string_view NextPiece(Buffer* buffer);

 private:
  // Takes the next `wanted_bytes` into `buffer`, or nearly so many, or all that are left.
  std::string_view Fill(size_t wanted_bytes, Buffer* buffer);

  // Puts back the end of what Fill() last gave.
  void Carry(std::string_view text);

  const std::unique_ptr<ByteStream> text_;
  bool ended_ = false;
  std::string carried_;  // Read, but in no piece yet, after the first `taken_bytes_`.
  size_t taken_bytes_ = 0;
  std::shared_ptr<const CsvLayout> layout_;
};

}  // namespace carbonlake
