#include "core/table/write/row_layout.h"

#include <algorithm>

#include "core/base/error.h"

namespace carbonlake {
namespace {

// A Parquet page holds under 2 GB, and a row's values share theirs with other rows.
constexpr size_t kMaxRecordBytes = size_t{1900} << 20;

template <typename T>
void Store(char* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

bool IsNullField(const char* record, uint32_t field) {
  return ((record[kRecordHeaderBytes + field / 8] >> (field % 8)) & 1) != 0;
}

// Reads a slot of type Stored, as the type that holds its kind.
template <typename Stored>
auto Load(const char* record, uint32_t offset_bytes) {
  if constexpr (std::is_same_v<Stored, std::string_view>) {
    const auto begin = LoadUnaligned<uint32_t>(record + offset_bytes);
    const auto end = LoadUnaligned<uint32_t>(record + offset_bytes + sizeof(uint32_t));
    return std::string_view(record + begin, end - begin);
  } else if constexpr (sizeof(Stored) < sizeof(int64_t)) {
    return int64_t{LoadUnaligned<Stored>(record + offset_bytes)};
  } else {
    return LoadUnaligned<Stored>(record + offset_bytes);
  }
}

void Set(Cell* out, int64_t value) { out->int64 = value; }
void Set(Cell* out, Int128 value) { out->int128 = value; }
void Set(Cell* out, double value) { out->real = value; }
void Set(Cell* out, std::string_view value) { out->bytes = {value.size(), value.data()}; }

// Most strings are short, and for those a call to memcpy() costs more than the copying.
void CopyString(const char* from, size_t size, char* to) {
  if (size > 32) {
    std::memcpy(to, from, size);
  } else if (size >= 16) {
    std::memcpy(to, from, 16);
    std::memcpy(to + size - 16, from + size - 16, 16);
  } else if (size >= 8) {
    std::memcpy(to, from, 8);
    std::memcpy(to + size - 8, from + size - 8, 8);
  } else if (size >= 4) {
    std::memcpy(to, from, 4);
    std::memcpy(to + size - 4, from + size - 4, 4);
  } else if (size > 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
}

size_t StringSize(const Cell& value) { return value.is_null ? 0 : value.bytes.size; }

}  // namespace

RowLayout::Width RowLayout::WidthOf(const Type& type) {
  if (type.kind() == Kind::kBytes) return kString;
  if (type.kind() == Kind::kInt128) return k128;
  switch (type.id) {
    case TypeId::kBool:
    case TypeId::kInt8:
      return k8;
    case TypeId::kInt16:
      return k16;
    case TypeId::kInt32:
    case TypeId::kDate:
      return k32;
    case TypeId::kDecimal:
      return PowerOfTen(type.precision) <= INT32_MAX ? k32 : k64;
    default:
      return k64;
  }
}

// Calls `function` with a default value of the type that the slot stores.
template <typename Function>
void RowLayout::Visit(const Slot& slot, const Function& function) {
  switch (slot.width) {
    case k8:
      return function(int8_t{});
    case k16:
      return function(int16_t{});
    case k32:
      return function(int32_t{});
    default:
      return DispatchKind(slot.kind, function);
  }
}

RowLayout::RowLayout(const Schema& schema) : schema_(schema), slots_(schema.size()) {
  fixed_bytes_ = kRecordHeaderBytes + (schema.size() + 7) / 8;
  for (uint32_t field = 0; field < schema.size(); ++field) {
    const Type& type = schema[field].type;
    by_width_[WidthOf(type)].push_back({field, 0, WidthOf(type), type.kind()});
    if (!schema[field].nullable) required_.push_back(field);
  }
  for (std::vector<Slot>& slots : by_width_) {
    for (Slot& slot : slots) {
      const size_t slot_bytes = slot.width == kString ? sizeof(uint32_t) : size_t{1} << slot.width;
      slot.offset_bytes = fixed_bytes_;
      slots_[slot.field] = slot;
      fixed_bytes_ += slot_bytes;
      vector_overhead_bytes_ += (slot.width >= k128 ? 16 : 8) - slot_bytes;
    }
  }
  if (!by_width_[kString].empty()) fixed_bytes_ += sizeof(uint32_t);
}

size_t RowLayout::SizeBytes(const Cell* row) const {
  size_t size_bytes = fixed_bytes_;
  for (const Slot& slot : by_width_[kString]) size_bytes += StringSize(row[slot.field]);
  if (size_bytes > kMaxRecordBytes) {
    throw Error(ErrorCode::kLimitExceeded, "row is too large",
                Cat("It takes ", size_bytes, " bytes, and the most is ", kMaxRecordBytes, '.'));
  }
  return size_bytes;
}

template <typename Stored>
void RowLayout::WriteIntegers(Width width, const Cell* row, char* record) const {
  for (const Slot& slot : by_width_[width]) {
    const int64_t value = row[slot.field].is_null ? 0 : row[slot.field].int64;
    if (static_cast<Stored>(value) != value) {
      const Field& field = schema_[slot.field];
      throw Error(ErrorCode::kNumericOutOfRange,
                  Cat("value is out of range for column \"", field.name, "\" of type ",
                      field.type.ToString()));
    }
    Store(record + slot.offset_bytes, static_cast<Stored>(value));
  }
}

void RowLayout::Write(const Cell* row, uint64_t arrival, size_t size_bytes, char* record) const {
  for (const uint32_t field : required_) {
    if (!row[field].is_null) continue;
    throw Error(ErrorCode::kInvalidArgument,
                Cat("column \"", schema_[field].name, "\" cannot hold a null"));
  }
  Store(record, static_cast<uint32_t>(size_bytes));
  Store(record + sizeof(uint32_t), arrival);
  for (size_t first = 0, count = slots_.size(); first < count; first += 8) {
    unsigned bits = 0;
    for (size_t i = std::min(first + 8, count); i-- > first;) bits = bits * 2 + row[i].is_null;
    record[kRecordHeaderBytes + first / 8] = static_cast<char>(bits);
  }

  WriteIntegers<int8_t>(k8, row, record);
  WriteIntegers<int16_t>(k16, row, record);
  WriteIntegers<int32_t>(k32, row, record);
  WriteIntegers<int64_t>(k64, row, record);
  for (const Slot& slot : by_width_[k128]) {
    Store<Int128>(record + slot.offset_bytes, row[slot.field].is_null ? 0 : row[slot.field].int128);
  }

  if (by_width_[kString].empty()) return;
  auto end = static_cast<uint32_t>(fixed_bytes_);
  for (const Slot& slot : by_width_[kString]) {
    const size_t size = StringSize(row[slot.field]);
    Store(record + slot.offset_bytes, end);
    CopyString(row[slot.field].bytes.data, size, record + end);
    end += size;
  }
  Store(record + fixed_bytes_ - sizeof(uint32_t), end);
}

void RowLayout::Read(const char* record, Cell* row) const {
  for (const Slot& slot : slots_) {
    row[slot.field].is_null = IsNullField(record, slot.field);
    Visit(slot, [&]<typename Stored>(Stored) {
      Set(&row[slot.field], Load<Stored>(record, slot.offset_bytes));
    });
  }
}

void RowLayout::ReadColumn(std::span<const char* const> records, int field, Vector* out) const {
  StartColumn(field, records.size(), out);
  AppendColumn(records, field, out);
  EndColumn(out);
}

void RowLayout::StartColumn(int field, uint32_t max_rows, Vector* out) const {
  DispatchKind(slots_[field].kind, [&]<typename T>(T) { out->MakeFlat<T>(max_rows); });
  out->MakeValid();
  out->size = 0;
}

void RowLayout::AppendColumn(std::span<const char* const> records, int field, Vector* out) const {
  const Slot& slot = slots_[field];
  Visit(slot, [&]<typename Stored>(Stored) {
    // Locals, because a store to `valid` could otherwise be taken to change any of them.
    const size_t count = records.size();
    const char* const* rows = records.data();
    const uint32_t offset_bytes = slot.offset_bytes;
    const uint32_t index = slot.field;
    auto* values = out->value_buffer.data<decltype(Load<Stored>(nullptr, 0))>() + out->size;
    uint8_t* valid = out->valid_buffer.data<uint8_t>() + out->size;
    for (size_t i = 0; i < count; ++i) {
      const char* record = rows[i];
      values[i] = Load<Stored>(record, offset_bytes);
      valid[i] = !IsNullField(record, index);
    }
  });
  out->size += records.size();
}

void RowLayout::EndColumn(Vector* out) {
  if (std::memchr(out->valid, 0, out->size) == nullptr) out->valid = nullptr;
}

void RowLayout::AddToKey(const char* record, std::span<const int> fields, KeyBuilder* key) const {
  for (const int field : fields) {
    const Slot& slot = slots_[field];
    if (IsNullField(record, field)) {
      key->AddNull();
      continue;
    }
    Visit(slot,
          [&]<typename Stored>(Stored) { key->Add(Load<Stored>(record, slot.offset_bytes)); });
  }
}

size_t RowLayout::KeyBytes(const Cell* row, std::span<const int> fields) const {
  size_t size_bytes = 0;
  for (const int field : fields) {
    const Width width = slots_[field].width;
    size_bytes += width == kString ? StringSize(row[field]) + 3 : width == k128 ? 17 : 9;
  }
  return size_bytes;
}

}  // namespace carbonlake
