#pragma once

#include <memory>

#include "core/base/row_mask.h"
#include "core/delta/actions.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// The physical positions that `vector` deletes from a file of `num_rows` rows. Cached. Throws
// kCorrupt, naming the vector's file, unless its size, checksum, count and positions are all right.
std::shared_ptr<const RowMask> ReadDeletionVector(const Location& table,
                                                  const DeletionVector& vector, uint64_t num_rows);

}  // namespace carbonlake::delta
