#pragma once

#include <string_view>

#include "core/exec/datetime.h"

namespace carbonlake::exec {

// to_char of a timestamp, for patterns of the usual fields, punctuation and quoted text. `zone`
// applies to one with a time zone.
ExprPtr MakeFormatTime(ExprPtr timestamp, std::string_view pattern, const ZonePtr& zone);

}  // namespace carbonlake::exec
