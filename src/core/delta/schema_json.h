// A table's schema as the log spells it.
#pragma once

#include <string>
#include <string_view>

#include "core/base/types.h"

namespace carbonlake::delta {

enum class ColumnMapping { kNone, kName, kId };

// Without column mapping, a field's physical name is its name. Throws kCorrupt or kUnsupported,
// with a message to which the caller adds the table's name.
Schema ParseSchema(std::string_view json, ColumnMapping mapping);

// A field that is also in `previous_json`, by its physical name, keeps the metadata that a Field
// does not hold, such as a comment. Throws, naming the column, if Delta has no such type or two
// names differ only in case.
std::string FormatSchema(const Schema& schema, ColumnMapping mapping = ColumnMapping::kNone,
                         std::string_view previous_json = {});

}  // namespace carbonlake::delta
