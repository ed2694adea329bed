#pragma once

#include <string>

#include "core/base/types.h"

namespace carbonlake {

// Adds the columns of file `key` to `schema`, matching by name, within structs too. Where types
// differ, takes one that holds both exactly, or throws kTypeMismatch naming the column and the
// file. Every column of the result is nullable.
void MergeSchema(const Schema& file_schema, const std::string& key, Schema* schema);

}  // namespace carbonlake
