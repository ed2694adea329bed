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
  bool at_end() const { return ended_ && carried_.empty(); }

  // The next whole records, in `buffer`. Throws kLimitExceeded if the first is too long.
  std::string_view NextPiece(Buffer* buffer);

 private:
  // Moves what is carried into `buffer`, and reads until that has `wanted_bytes`, or nearly.
  std::string_view Fill(size_t wanted_bytes, Buffer* buffer);

  const std::unique_ptr<ByteStream> text_;
  bool ended_ = false;
  std::string carried_;  // Read, but in no piece yet.
  std::shared_ptr<const CsvLayout> layout_;
};

}  // namespace carbonlake
