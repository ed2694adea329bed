#include "core/parquet/picked_values.h"

#include "core/base/packed.h"
#include "core/parquet/thrift.h"

namespace carbonlake::parquet {

std::string PickPlain(const Leaf& leaf, const StoredValues& values,
                      std::span<const uint32_t> positions) {
  std::string plain;
  for (size_t i = 0; i < positions.size(); ++i) {
    const size_t position = positions[i];
    if (leaf.physical == PhysicalType::kBoolean) {
      if (i % 8 == 0) plain += '\0';
      plain.back() = static_cast<char>(plain.back() | values.data[position] << (i % 8));
    } else if (leaf.physical == PhysicalType::kByteArray) {
      const uint32_t size_bytes = values.offsets[position + 1] - values.offsets[position];
      AppendRaw(plain, size_bytes);
      plain.append(values.data + values.offsets[position], size_bytes);
    } else {
      plain.append(values.data + position * leaf.width_bytes, leaf.width_bytes);
    }
  }
  plain.append(Buffer::kPaddingBytes, '\0');
  return plain;
}

std::string EncodePickedCodes(std::span<const uint32_t> codes) {
  std::string bytes(1, char{32});  // The width of the one bit-packed run.
  thrift::AppendVarint(bytes, (codes.size() + 7) / 8 << 1 | 1);
  for (const uint32_t code : codes) AppendRaw(bytes, code);
  bytes.append(Buffer::kPaddingBytes, '\0');
  return bytes;
}

}  // namespace carbonlake::parquet
