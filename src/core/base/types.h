// Logical types, and the four physical kinds that hold their values in memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace carbonlake {

using Int128 = __int128;
using UInt128 = unsigned __int128;

// In the order of cl_type_id. Dates and timestamps count from 1970.
enum class TypeId : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt64,  // Plain Parquet only. Narrower unsigned types read as the next signed one.
  kFloat,
  kDouble,
  kDecimal,       // An unscaled integer of at most 38 digits.
  kDate,          // Days.
  kTime,          // Microseconds since midnight. Plain Parquet only.
  kTimestamp,     // Microseconds, UTC.
  kTimestampNtz,  // Microseconds, no zone.
  kString,        // UTF-8 by contract; checked only when the host takes a value.
  kBinary,
  kUuid,     // 16 bytes. Plain Parquet only.
  kJson,     // JSON text. Plain Parquet only.
  kVariant,  // Delivered as JSON text.
  kList,     // One child. Nested values are packed: see packed.h.
  kMap,      // Two children: key and value.
  kStruct,
};

// Few kinds mean few kernels. A float is held as the double of the same value.
enum class Kind : uint8_t { kInt64, kInt128, kDouble, kBytes };

inline constexpr int kMaxDecimalDigits = 38;
inline constexpr int kMaxInt64Digits = 18;
inline constexpr int64_t kMicrosPerDay = 86'400'000'000;

struct Field;

struct Type {
  TypeId id = TypeId::kInt64;
  int precision = 0;
  int scale = 0;
  std::vector<Field> children;

  static Type Of(TypeId id);
  static Type Decimal(int precision, int scale);

  Kind kind() const;
  bool nested() const { return id >= TypeId::kList; }
  bool integer() const { return id >= TypeId::kInt8 && id <= TypeId::kUInt64; }
  bool floating() const { return id == TypeId::kFloat || id == TypeId::kDouble; }

  // Delta's spelling, such as "decimal(10,2)" or "array<string>".
  std::string ToString() const;

  bool operator==(const Type& other) const;
};

struct Field {
  std::string name;
  Type type;
  bool nullable = true;
  // The name in data files, statistics and partition values. Never empty in a table's schema.
  std::string physical_name;
  int32_t field_id = -1;
  // The PostgreSQL type that wrote the column, where `type` alone does not say.
  std::string pg_type;

  bool operator==(const Field& other) const = default;
};

using Schema = std::vector<Field>;

// A top-level field's index, then the index of a field within each enclosing struct.
using ColumnPath = std::vector<int>;

const Field& FieldAt(const Schema& schema, const ColumnPath& path);

// Whether scalar type `to` holds every value of scalar type `from`, exactly. True when equal.
bool CanWiden(const Type& from, const Type& to);

// 10 to the power of `exponent`, which is 0 to 38.
Int128 PowerOfTen(int exponent);

inline int64_t FloorDiv(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace carbonlake
