// The rows of some CSV files, in order. The caller's thread reads and decompresses, while others
// parse what it has read.
#pragma once

#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/memory.h"
#include "core/table/load/csv_batch.h"
#include "core/table/load/csv_file.h"

namespace carbonlake {

// One thread uses it. After an exception it can only say where that was, and be destroyed.
class CsvReader {
 public:
  enum class Step { kFile, kRow, kEnd };

  CsvReader(std::shared_ptr<ObjectStore> store, std::vector<ObjectInfo> objects,
            CsvOptions options);
  CsvReader(const CsvReader&) = delete;
  CsvReader& operator=(const CsvReader&) = delete;
  ~CsvReader();

  // Each file gives kFile, and then kRow for each row, faulty or not.
  Step Next();

  // What the latest step concerns. All lasts until the next.
  size_t file() const { return file_; }
  uint64_t line() const { return line_; }  // 0 if it is no line in particular.
  const CsvLayout& layout() const { return *piece_->layout; }
  CsvBatch& batch() { return piece_->batch; }
  const CsvBatch::Row& row() const { return piece_->batch.rows()[next_row_ - 1]; }

  uint64_t read_bytes() const { return read_bytes_; }
  uint64_t num_empty_rows() const { return num_empty_rows_; }

 private:
  struct Piece {
    size_t file = 0;
    bool starts_file = false;
    std::shared_ptr<const CsvLayout> layout;
    Buffer buffer;
    std::string_view text;
    CsvBatch batch;
    std::exception_ptr failure;  // To read it. This waits its turn, when its line is known.
  };

  // Pieces that are parsed together.
  struct Window {
    std::vector<Piece> pieces;
    size_t size = 0;
    std::future<void> parsed;
  };

  bool NextPiece();
  void Start(Window* window);
  void Read(Piece* piece);

  const std::shared_ptr<ObjectStore> store_;
  const std::vector<ObjectInfo> objects_;
  const CsvOptions options_;

  size_t next_file_ = 0;
  std::optional<CsvFile> open_file_;
  uint64_t read_bytes_ = 0;

  // One is parsed while the caller takes the rows of the other.
  Window windows_[2];
  int current_ = 0;
  size_t next_piece_ = 0;
  MemoryReservation reservation_;

  Piece* piece_ = nullptr;
  size_t next_row_ = 0;
  size_t file_ = 0;
  uint64_t piece_line_ = 0;
  uint64_t line_ = 0;
  uint64_t num_empty_rows_ = 0;
};

}  // namespace carbonlake
