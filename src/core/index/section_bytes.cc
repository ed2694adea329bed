#include "core/index/section_bytes.h"

#include "core/base/packed.h"

namespace carbonlake::section {

void AppendBytes(std::string_view bytes, std::string* out) {
  AppendRaw(*out, static_cast<uint32_t>(bytes.size()));
  *out += bytes;
}

void AppendColumn(const Field& field, std::string* out) {
  AppendBytes(field.physical_name, out);
  AppendBytes(field.type.ToString(), out);
}

Type TakeType(ByteReader& in) {
  const std::string_view name = TakeBytes(in);
  if (name.starts_with("decimal")) {
    for (int precision = 1; precision <= kMaxDecimalDigits; ++precision) {
      if (!name.starts_with(Cat("decimal(", precision, ','))) continue;
      for (int scale = 0; scale <= precision; ++scale) {
        if (Type type = Type::Decimal(precision, scale); type.ToString() == name) return type;
      }
    }
  } else {
    for (int id = 0; id <= static_cast<int>(TypeId::kBinary); ++id) {
      if (Type type = Type::Of(static_cast<TypeId>(id)); type.ToString() == name) return type;
    }
  }
  parquet::ThrowCorrupt("the index names an unknown type");
}

}  // namespace carbonlake::section
