#include "core/base/types.h"

#include <array>

#include "core/base/error.h"

namespace carbonlake {
namespace {

// The digits that the widest value of an integer type has.
int IntegerDigits(TypeId id) {
  switch (id) {
    case TypeId::kInt8:
      return 3;
    case TypeId::kInt16:
      return 5;
    case TypeId::kInt32:
      return 10;
    case TypeId::kInt64:
      return 19;
    default:
      return 20;
  }
}

}  // namespace

Type Type::Of(TypeId id) { return Type{.id = id}; }

Type Type::Decimal(int precision, int scale) {
  return Type{.id = TypeId::kDecimal, .precision = precision, .scale = scale};
}

bool Type::operator==(const Type& other) const {
  return id == other.id && precision == other.precision && scale == other.scale &&
         children == other.children;
}

Kind Type::kind() const {
  if (id >= TypeId::kString || precision > kMaxDecimalDigits) return Kind::kBytes;
  if (floating()) return Kind::kDouble;
  const bool wide = id == TypeId::kUInt64 || precision > kMaxInt64Digits;
  return wide ? Kind::kInt128 : Kind::kInt64;
}

std::string Type::ToString() const {
  static constexpr std::array kNames = {
      "boolean", "byte",    "short", "integer", "long",      "uint64",        "float",
      "double",  "decimal", "date",  "time",    "timestamp", "timestamp_ntz", "string",
      "binary",  "uuid",    "json",  "variant", "array",     "map",           "struct"};
  std::string text = kNames.at(static_cast<size_t>(id));
  if (id == TypeId::kDecimal) return Cat(text, '(', precision, ',', scale, ')');
  if (!nested()) return text;
  text += '<';
  for (const Field& child : children) {
    if (text.back() != '<') text += ',';
    if (id == TypeId::kStruct) text += child.name + ':';
    text += child.type.ToString();
  }
  return text + '>';
}

const Field& FieldAt(const Schema& schema, const ColumnPath& path) {
  const Field* field = &schema.at(path.at(0));
  for (size_t i = 1; i < path.size(); ++i) field = &field->type.children.at(path[i]);
  return *field;
}

bool CanWiden(const Type& from, const Type& to) {
  if (from.nested() || to.nested()) return false;
  if (from == to) return true;
  switch (to.id) {
    case TypeId::kInt16:
    case TypeId::kInt32:
    case TypeId::kInt64:
      return from.integer() && from.id < to.id;
    case TypeId::kFloat:
      return from.integer() && from.id <= TypeId::kInt16;
    case TypeId::kDouble:
      return from.id == TypeId::kFloat || (from.integer() && from.id <= TypeId::kInt32);
    case TypeId::kDecimal:
      if (from.integer()) return to.precision - to.scale >= IntegerDigits(from.id);
      return from.id == TypeId::kDecimal && to.scale >= from.scale &&
             to.precision - to.scale >= from.precision - from.scale;
    case TypeId::kTimestampNtz:
      return from.id == TypeId::kDate;
    case TypeId::kString:
      return from.id == TypeId::kJson;
    case TypeId::kBinary:
      return from.id == TypeId::kString || from.id == TypeId::kJson || from.id == TypeId::kUuid;
    default:
      return false;
  }
}

Int128 PowerOfTen(int exponent) {
  static constexpr auto kPowers = [] {
    std::array<Int128, kMaxDecimalDigits + 1> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  return kPowers.at(exponent);
}

}  // namespace carbonlake
