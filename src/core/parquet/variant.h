// Parquet's Variant encoding, shredded or not, as JSON text.
#pragma once

#include <string>
#include <string_view>

#include "core/base/types.h"
#include "core/parquet/memory_claim.h"

namespace carbonlake::parquet {

// Whether struct `stored` has the fields in which a variant is kept.
bool IsVariantStorage(const Type& stored);

// `packed` is a value of such a struct. Throws kCorrupt, kUnsupported or kLimitExceeded. The text
// is claimed from `account` only while it is being made.
std::string VariantToJson(std::string_view packed, const Type& stored, MemoryAccount* account);

}  // namespace carbonlake::parquet
