#include "core/table/tail/tail_block.h"

#include <array>
#include <cstring>

namespace carbonlake {
namespace {

// Only whole blocks are cached, so every query fetches about half a block again.
constexpr uint32_t kTailBlockRows = 512;
constexpr size_t kTailBlockBytes = size_t{512} << 10;

// Where a NULL string points, as kernels read past the end of every string.
constexpr std::array<char, Buffer::kPaddingBytes> kNoBytes = {};

size_t SlotBytes(Kind kind) {
  return DispatchKind(kind, []<typename T>(T) { return sizeof(T); });
}

void StoreCell(const Cell& cell, uint32_t row, Vector* column) {
  column->valid_buffer.data<uint8_t>()[row] = cell.is_null ? 0 : 1;
  if (column->kind == Kind::kBytes) {
    column->value_buffer.data<std::string_view>()[row] = {
        cell.is_null ? kNoBytes.data() : cell.bytes.data, cell.bytes.size};
  } else if (column->kind == Kind::kInt128) {
    column->value_buffer.data<Int128>()[row] = cell.int128;
  } else {
    std::memcpy(column->value_buffer.data<int64_t>() + row, &cell.int64, sizeof(int64_t));
  }
}

class TailColumnReader final : public ColumnReader {
 public:
  explicit TailColumnReader(std::shared_ptr<const Vector> column) : column_(std::move(column)) {}

  void Read(const Selection& rows, Vector* out) override {
    if (rows.size == column_->size) {
      out->View(*column_);
      return;
    }
    positions_.resize(rows.size);
    for (uint32_t i = 0; i < rows.size; ++i) positions_[i] = rows.row(i);
    Gather(*column_, positions_.data(), rows.size, out);
  }

 private:
  const std::shared_ptr<const Vector> column_;
  std::vector<uint32_t> positions_;
};

}  // namespace

struct TailBlock::Decoded {
  std::vector<Vector> columns;  // Their strings are in the block's bytes, or in `loaded`.
  Buffer loaded;
  MemoryReservation reservation;
};

void TailBlock::Append(int64_t position, uint64_t id, std::string_view stored) {
  bytes_.append(stored);
  ends_.push_back(bytes_.size());
  ids_.push_back(id);
  last_position_ = position;
}

bool TailBlock::full() const {
  return num_rows() == kTailBlockRows || ends_.back() >= kTailBlockBytes;
}

void TailBlock::Seal(bool cached) {
  bytes_.append(Buffer::kPaddingBytes, '\0');
  if (cached) {
    bytes_.shrink_to_fit();
  } else {
    reservation_.Resize(memory_bytes());
  }
}

void TailBlock::Spill(std::shared_ptr<SpillFile> file) {
  offset_bytes_ = file->Append(bytes_);
  file_ = std::move(file);
  std::string().swap(bytes_);
}

size_t TailBlock::memory_bytes() const {
  size_t size_bytes = ends_.back() + num_rows() * (sizeof(uint64_t) + sizeof(size_t));
  for (const Kind kind : columns_->kinds) {
    size_bytes += sizeof(Vector) + num_rows() * (SlotBytes(kind) + 1);
  }
  return size_bytes;
}

std::shared_ptr<const TailBlock::Decoded> TailBlock::Decode() const {
  const StoredRowFormat format{columns_->fields, columns_->kinds};
  const auto decoded = std::make_shared<Decoded>();
  const char* bytes = bytes_.data();
  if (file_ != nullptr) {
    decoded->reservation.Resize(memory_bytes());
    char* loaded = decoded->loaded.Reserve<char>(ends_.back());
    file_->ReadAt(offset_bytes_, {loaded, ends_.back()});
    bytes = loaded;
  }

  std::vector<Vector>& columns = decoded->columns;
  columns.resize(format.kinds.size());
  for (size_t field = 0; field < columns.size(); ++field) {
    DispatchKind(format.kinds[field],
                 [&]<typename T>(T) { columns[field].MakeFlat<T>(num_rows()); });
    columns[field].MakeValid();
  }
  std::vector<Cell> cells(columns.size());
  for (uint32_t row = 0; row < num_rows(); ++row) {
    format.Decode({bytes + ends_[row], ends_[row + 1] - ends_[row]}, cells.data());
    for (size_t field = 0; field < columns.size(); ++field) {
      StoreCell(cells[field], row, &columns[field]);
    }
  }
  for (Vector& column : columns) {
    if (std::memchr(column.valid, 0, column.size) == nullptr) column.valid = nullptr;
  }
  return decoded;
}

std::unique_ptr<ColumnReader> TailBlock::Open(int field) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Decoded> decoded = decoded_.lock();
  if (decoded == nullptr) decoded_ = decoded = Decode();
  if (file_ == nullptr) kept_ = decoded;
  return std::make_unique<TailColumnReader>(
      std::shared_ptr<const Vector>(decoded, &decoded->columns[field]));
}

void TailBlock::RowIds(const Selection& rows, int64_t* out) const {
  for (uint32_t i = 0; i < rows.size; ++i) {
    out[i] = kPendingRowBit | static_cast<int64_t>(ids_[rows.row(i)]);
  }
}

}  // namespace carbonlake
