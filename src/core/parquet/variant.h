// Parquet's Variant encoding, shredded or not, as JSON text.
#pragma once

#include <string>
#include <string_view>

#include "core/base/types.h"

namespace carbonlake::parquet {

// Whether struct `stored` has the fields in which a variant is kept.
bool IsVariantStorage(const Type& stored);

// `packed` is a value of such a struct. Throws kCorrupt, kUnsupported or kLimitExceeded.
std::string VariantToJson(std::string_view packed, const Type& stored);

}  // namespace carbonlake::parquet
