// Scalars as JSON, spelled as PostgreSQL's to_jsonb spells them; binary is base64.
#pragma once

#include <string>
#include <string_view>

#include "core/base/types.h"

namespace carbonlake::parquet {

// Each takes a value of a type of its kind.
void AppendJsonInteger(std::string& out, const Type& type, Int128 value);
void AppendJsonReal(std::string& out, TypeId type, double value);
void AppendJsonBytes(std::string& out, TypeId type, std::string_view value);

}  // namespace carbonlake::parquet
