#include "core/table/tail/stored_row.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"

namespace carbonlake {
namespace {

constexpr char kStoredRowFormat = 1;
constexpr size_t kMaxVarintBytes = 10;

char* PutVarint(uint64_t value, char* out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

template <typename Integer>
char* PutNumber(Integer value, char* out) {
  char* end = out + 1;
  for (Integer sign = 0; value != sign;) {
    const auto byte = static_cast<int8_t>(value);
    *end++ = byte;
    value >>= 8;
    sign = byte < 0 ? -1 : 0;
  }
  *out = static_cast<char>(end - out);
  return end;
}

[[noreturn]] void RejectStoredRow() {
  throw Error(ErrorCode::kCorrupt, "a row in carbonlake.native_tail is damaged");
}

void CheckStoredRowFormat(std::string_view stored) {
  if (stored.empty()) RejectStoredRow();
  if (stored[0] == kStoredRowFormat) return;
  throw Error(ErrorCode::kUnsupported, "cannot read a row that waits for a flush",
              Cat("It has format ", int{static_cast<uint8_t>(stored[0])},
                  ", which a newer version of carbonlake writes."),
              "Install that version, and call carbonlake.flush().");
}

uint64_t TakeVarint(const char** next, const char* end) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && *next < end; shift += 7) {
    const auto byte = static_cast<uint8_t>(*(*next)++);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  RejectStoredRow();
}

template <typename Integer>
Integer GetNumber(const char* bytes, size_t size) {
  if (size > sizeof(Integer)) RejectStoredRow();
  if (size == 0) return 0;
  Integer value = static_cast<uint8_t>(bytes[size - 1]);
  if (value >= 0x80) value -= 0x100;
  for (size_t i = size - 1; i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
  return value;
}

}  // namespace

size_t StoredRowFormat::MaxSize(const Cell* row) const {
  size_t size_bytes = 1 + fields.size() * (kMaxVarintBytes + sizeof(Int128));
  for (size_t field = 0; field < kinds.size(); ++field) {
    if (kinds[field] == Kind::kBytes && !row[field].is_null) size_bytes += row[field].bytes.size;
  }
  return size_bytes;
}

size_t StoredRowFormat::Encode(const Cell* row, char* out) const {
  char* end = out;
  *end++ = kStoredRowFormat;
  for (const int field : fields) {
    if (field < 0 || row[field].is_null) {
      *end++ = 0;
    } else if (kinds[field] == Kind::kBytes) {
      const auto [size, data] = row[field].bytes;
      end = std::copy_n(data, size, PutVarint(size + 1, end));
    } else if (kinds[field] == Kind::kInt128) {
      end = PutNumber<Int128>(row[field].int128, end);
    } else {
      end = PutNumber(row[field].int64, end);
    }
  }
  return end - out;
}

void StoredRowFormat::Decode(std::string_view stored, Cell* row) const {
  CheckStoredRowFormat(stored);
  const char* next = stored.data() + 1;
  const char* const end = stored.data() + stored.size();
  for (size_t field = 0; field < kinds.size(); ++field) {
    row[field].int128 = 0;
    row[field].is_null = true;
  }
  for (const int field : fields) {
    if (next == end) break;
    const uint64_t header = TakeVarint(&next, end);
    if (header == 0) continue;
    const uint64_t size = header - 1;
    if (size > static_cast<uint64_t>(end - next)) RejectStoredRow();
    const char* const bytes = std::exchange(next, next + size);
    if (field < 0) continue;
    row[field].is_null = false;
    if (kinds[field] == Kind::kBytes) {
      row[field].bytes = {size, bytes};
    } else if (kinds[field] == Kind::kInt128) {
      row[field].int128 = GetNumber<Int128>(bytes, size);
    } else {
      row[field].int64 = GetNumber<int64_t>(bytes, size);
    }
  }
}

}  // namespace carbonlake
