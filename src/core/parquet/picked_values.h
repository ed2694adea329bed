// A few values taken out of an encoded page, for a reader that wants no others of it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/parquet/converter.h"

namespace carbonlake::parquet {

// The values that are not NULL are either dictionary codes or PLAIN bytes.
struct PickedValues {
  std::vector<uint8_t> valid;  // For each picked slot.
  uint32_t count = 0;          // Of valid ones.
  std::vector<uint32_t> codes;
  std::string plain;  // With Buffer's padding.
};

// The values at `positions`, which `values` must have, in the PLAIN encoding and with padding.
std::string PickPlain(const Leaf& leaf, const StoredValues& values,
                      std::span<const uint32_t> positions);

// The codes as a data page has them, with padding.
std::string EncodePickedCodes(std::span<const uint32_t> codes);

}  // namespace carbonlake::parquet
