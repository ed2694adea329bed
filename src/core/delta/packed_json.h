#pragma once

#include <string>
#include <string_view>

#include "core/base/types.h"

namespace carbonlake::delta {

// Spells a nested value of a checkpoint as a commit would, so that one parser serves both. `packed`
// is laid out as base/packed.h says. Values that the log's JSON has no form for become null.
std::string PackedToJson(std::string_view packed, const Type& type);

}  // namespace carbonlake::delta
