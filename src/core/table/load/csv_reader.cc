#include "core/table/load/csv_reader.h"

#include <algorithm>

#include "core/base/threads.h"

namespace carbonlake {
namespace {

constexpr size_t kPiecesPerThread = 4;

// The text of a window is this share of the memory limit at most. Its rows take a few times more.
constexpr size_t kWindowShare = 128;

size_t WindowPieces() {
  return std::clamp<size_t>(MemoryLimit() / kWindowShare / kCsvPieceBytes, 1,
                            kPiecesPerThread * MaxThreads());
}

}  // namespace

CsvReader::CsvReader(std::shared_ptr<ObjectStore> store, std::vector<ObjectInfo> objects,
                     CsvOptions options)
    : store_(std::move(store)), objects_(std::move(objects)), options_(std::move(options)) {
  CheckEncoding(options_.encoding);
  for (Window& window : windows_) window.pieces.resize(WindowPieces());
}

CsvReader::~CsvReader() {
  for (const Window& window : windows_) {
    if (window.parsed.valid()) window.parsed.wait();
  }
}

CsvReader::Step CsvReader::Next() {
  while (piece_ == nullptr || next_row_ == piece_->batch.rows().size()) {
    line_ = 0;
    if (piece_ != nullptr) {
      piece_line_ += piece_->batch.num_line_ends();
      num_empty_rows_ += piece_->batch.num_empty_rows();
    }
    if (!NextPiece()) return Step::kEnd;
    file_ = piece_->file;
    if (piece_->starts_file) piece_line_ = piece_->layout ? piece_->layout->first_line : 0;
    if (piece_->failure) {
      line_ = piece_line_;
      std::rethrow_exception(piece_->failure);
    }
    if (piece_->starts_file) return Step::kFile;
  }
  line_ = piece_line_ + piece_->batch.rows()[next_row_++].lines_before;
  return Step::kRow;
}

bool CsvReader::NextPiece() {
  piece_ = nullptr;
  next_row_ = 0;
  if (next_piece_ == windows_[current_].size) {
    Window& spent = windows_[current_];
    Window& next = windows_[1 - current_];
    if (!next.parsed.valid()) Start(&next);
    Start(&spent);
    current_ = 1 - current_;
    next_piece_ = 0;
    if (next.size == 0) return false;
    next.parsed.get();

    size_t size_bytes = 0;
    for (const Piece& piece : next.pieces) {
      size_bytes += piece.buffer.capacity_bytes() + piece.batch.memory_bytes();
    }
    reservation_.Resize(std::size(windows_) * size_bytes);
  }
  piece_ = &windows_[current_].pieces[next_piece_++];
  return true;
}

void CsvReader::Start(Window* window) {
  window->size = 0;
  for (size_t size_bytes = 0; window->size < window->pieces.size() &&
                              size_bytes < window->pieces.size() * kCsvPieceBytes &&
                              (open_file_ || next_file_ < objects_.size());) {
    Piece& piece = window->pieces[window->size++];
    Read(&piece);
    size_bytes += piece.text.size();
  }
  // Their buffers may have grown for long records.
  for (size_t i = window->size; i < window->pieces.size(); ++i) window->pieces[i] = Piece();
  if (window->size == 0) return;
  window->parsed = RunInBackground([this, window] {
    ParallelFor(window->size, MaxThreads() - 1, [&](size_t i, int) {
      Piece& piece = window->pieces[i];
      if (!piece.failure) piece.batch.Parse(piece.text, *piece.layout, options_);
    });
  });
}

void CsvReader::Read(Piece* piece) {
  piece->starts_file = !open_file_;
  if (piece->starts_file) ++next_file_;
  piece->file = next_file_ - 1;
  piece->layout = nullptr;
  piece->text = {};
  try {
    if (piece->starts_file) {
      open_file_.emplace(OpenText(*store_, objects_[piece->file], options_.encoding, &read_bytes_),
                         options_);
    }
    piece->layout = open_file_->layout();
    piece->text = open_file_->NextPiece(&piece->buffer);
    if (open_file_->at_end()) open_file_.reset();
  } catch (const Error&) {
    piece->failure = std::current_exception();
    open_file_.reset();
    next_file_ = objects_.size();
  }
}

}  // namespace carbonlake
