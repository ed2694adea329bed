#pragma once

#include <memory>

#include "core/parquet/file.h"

namespace carbonlake::parquet {

// Reads `node`, which lies outside any list or map, as a list, map, struct or variant. Reads only
// the leaves that `type` names. Throws kTypeMismatch or kUnsupported.
std::unique_ptr<FileColumn> MakeNestedColumn(std::shared_ptr<const File> file,
                                             const SchemaNode& node, const Type& type,
                                             Matching matching);

}  // namespace carbonlake::parquet
