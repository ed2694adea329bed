// A remove action, as far as checkpoints and vacuums need it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/delta/actions.h"

namespace carbonlake::delta {

struct Tombstone {
  std::string path;            // A URI, as the log spells it.
  int64_t deleted_millis = 0;  // 0 if the log does not say.
  int64_t size_bytes = -1;     // Negative if it does not say.
  std::optional<StringMap> partition_values;
  std::shared_ptr<const DeletionVector> deletion_vector;
};

}  // namespace carbonlake::delta
