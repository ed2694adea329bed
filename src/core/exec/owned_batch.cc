#include "core/exec/owned_batch.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/exec/vector_reader.h"

namespace carbonlake::exec {
namespace {

class BatchColumns final : public Columns {
 public:
  BatchColumns(const OwnedBatch& batch, const std::vector<int>& numbers)
      : numbers_(numbers), readers_(batch.columns.begin(), batch.columns.end()) {}

  ColumnReader& reader(int column) override {
    return readers_.at(std::ranges::find(numbers_, column) - numbers_.begin());
  }

 private:
  const std::vector<int>& numbers_;
  std::vector<VectorReader> readers_;
};

class RowDecoder {
 public:
  explicit RowDecoder(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  void Decode(uint32_t row, Vector& column) {
    const bool valid = Take(1)[0] != 0;
    column.valid_buffer.data<uint8_t>()[row] = valid ? 1 : 0;
    T& value = column.value_buffer.data<T>()[row] = T{};
    if (!valid) return;
    if constexpr (KindOf<T>() == Kind::kBytes) {
      value = column.arena.Copy(Take(LoadUnaligned<size_t>(Take(sizeof(size_t)).data())));
    } else {
      value = LoadUnaligned<T>(Take(sizeof(T)).data());
    }
  }

 private:
  std::string_view Take(size_t size_bytes) {
    if (size_bytes > rest_.size()) throw Error(ErrorCode::kCorrupt, "a temporary file is damaged");
    const std::string_view taken = rest_.substr(0, size_bytes);
    rest_.remove_prefix(size_bytes);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace

void DropValidityIfFull(Vector& column) {
  if (column.valid != nullptr && std::memchr(column.valid, 0, column.size) == nullptr) {
    column.valid = nullptr;
  }
}

void OwnedBatch::Add(const Vector& values, uint32_t max_entries) {
  Vector& column = columns.emplace_back();
  if (!values.coded() || values.dictionary->entries.size <= max_entries) {
    CopyOwned(values, &column);
  } else if (values.kind != Kind::kBytes) {
    Flatten(values, &column);
  } else {
    Vector flat;
    CopyOwned(Flatten(values, &flat), &column);
  }
}

void OwnedBatch::Keep(const uint32_t* positions, uint32_t count) {
  for (Vector& column : columns) {
    Vector kept;
    Gather(column, positions, count, &kept);
    kept.arena = std::move(column.arena);
    DropValidityIfFull(kept);
    column = std::move(kept);
  }
  size = count;
}

size_t OwnedBatch::memory_bytes() const {
  size_t total = sizeof(*this);
  for (const Vector& column : columns) {
    total += sizeof(column) + Buffer::kPaddingBytes + column.value_buffer.capacity_bytes() +
             column.valid_buffer.capacity_bytes() + column.arena.size_bytes();
  }
  return total;
}

OwnedBatch Capture(Columns& from, const Selection& rows, const std::vector<int>& numbers,
                   uint32_t max_entries) {
  OwnedBatch batch{.size = rows.size};
  batch.columns.reserve(numbers.size());
  Vector values;
  for (const int number : numbers) {
    from.reader(number).Read(rows, &values);
    batch.Add(values, max_entries);
  }
  return batch;
}

std::unique_ptr<Columns> ReadBatch(const OwnedBatch& batch, const std::vector<int>& numbers) {
  return std::make_unique<BatchColumns>(batch, numbers);
}

void EncodeRow(const OwnedBatch& batch, uint32_t row, std::string* out) {
  for (const Vector& column : batch.columns) {
    const Vector& values = column.coded() ? column.dictionary->entries : column;
    const uint32_t at = column.coded() ? column.codes[row] : row;
    if (values.IsValid(at)) {
      DispatchKind(values.kind, [&]<typename T>(T) { EncodeValue(values.data<T>()[at], out); });
    } else {
      EncodeNull(out);
    }
  }
}

OwnedBatch DecodeRows(std::string_view bytes, uint32_t count, const std::vector<Kind>& kinds) {
  OwnedBatch batch{.size = count, .columns = std::vector<Vector>(kinds.size())};
  for (size_t i = 0; i < kinds.size(); ++i) {
    DispatchKind(kinds[i], [&]<typename T>(T) { batch.columns[i].MakeFlat<T>(count); });
    batch.columns[i].MakeValid();
  }
  RowDecoder decoder(bytes);
  for (uint32_t row = 0; row < count; ++row) {
    for (Vector& column : batch.columns) {
      DispatchKind(column.kind, [&]<typename T>(T) { decoder.Decode<T>(row, column); });
    }
  }
  for (Vector& column : batch.columns) DropValidityIfFull(column);
  return batch;
}

}  // namespace carbonlake::exec
