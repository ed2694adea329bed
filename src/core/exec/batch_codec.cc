#include "core/exec/batch_codec.h"

#include <algorithm>
#include <cstring>

#include "core/base/error.h"

namespace carbonlake::exec {
namespace {

template <typename T>
void Put(const T* values, size_t count, std::string* out) {
  out->append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

template <typename T>
void Put(T value, std::string* out) {
  Put(&value, 1, out);
}

void Require(bool condition) {
  if (!condition) throw Error(ErrorCode::kCorrupt, "invalid batch of groups");
}

const char* Take(std::string_view* bytes, size_t size_bytes) {
  Require(size_bytes <= bytes->size());
  const char* start = bytes->data();
  bytes->remove_prefix(size_bytes);
  return start;
}

template <typename T>
T Take(std::string_view* bytes) {
  return LoadUnaligned<T>(Take(bytes, sizeof(T)));
}

void EncodeStrings(const Vector& column, std::string* out) {
  const std::span strings(column.data<std::string_view>(), column.size);
  for (const std::string_view text : strings) Put(static_cast<uint32_t>(text.size()), out);
  for (const std::string_view text : strings) *out += text;
}

void DecodeStrings(std::string_view* bytes, uint32_t rows, Vector* out) {
  const char* lengths = Take(bytes, rows * sizeof(uint32_t));
  const auto length = [=](size_t i) { return LoadUnaligned<uint32_t>(lengths + i * 4); };
  size_t total_bytes = 0;
  for (uint32_t i = 0; i < rows; ++i) total_bytes += length(i);
  out->arena.Clear();
  const char* next = out->arena.Copy({Take(bytes, total_bytes), total_bytes}).data();
  auto* strings = out->MakeFlat<std::string_view>(rows);
  for (uint32_t i = 0; i < rows; next += length(i++)) strings[i] = {next, length(i)};
}

void DecodeColumn(std::string_view* bytes, uint32_t rows, Vector* out) {
  const auto kind = Take<uint8_t>(bytes);
  Require(kind <= static_cast<uint8_t>(Kind::kBytes));
  const char* valid = Take<uint8_t>(bytes) != 0 ? Take(bytes, rows) : nullptr;
  DispatchKind(static_cast<Kind>(kind), [&]<typename T>(T) {
    if constexpr (KindOf<T>() == Kind::kBytes) {
      DecodeStrings(bytes, rows, out);
    } else {
      std::memcpy(out->MakeFlat<T>(rows), Take(bytes, rows * sizeof(T)), rows * sizeof(T));
    }
  });
  if (valid == nullptr) return;
  std::transform(valid, valid + rows, out->MakeValid(), [](char flag) { return flag != 0; });
}

}  // namespace

void EncodeBatch(std::span<const Vector> columns, uint32_t rows, std::string* out) {
  Put(rows, out);
  Put(static_cast<uint32_t>(columns.size()), out);
  for (const Vector& column : columns) {
    const bool has_nulls = column.valid != nullptr && std::memchr(column.valid, 0, rows) != nullptr;
    Put(column.kind, out);
    Put(has_nulls, out);
    if (has_nulls) Put(column.valid, rows, out);
    DispatchKind(column.kind, [&]<typename T>(T) {
      if constexpr (KindOf<T>() == Kind::kBytes) {
        EncodeStrings(column, out);
      } else {
        Put(column.data<T>(), rows, out);
      }
    });
  }
}

uint32_t DecodeBatch(std::string_view* bytes, std::span<Vector> columns) {
  const auto rows = Take<uint32_t>(bytes);
  Require(rows > 0 && rows <= kBatchRows && Take<uint32_t>(bytes) == columns.size());
  for (Vector& column : columns) DecodeColumn(bytes, rows, &column);
  return rows;
}

}  // namespace carbonlake::exec
