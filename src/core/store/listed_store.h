#pragma once

#include <memory>
#include <string>

#include "core/store/object_store.h"

namespace carbonlake {

// For walking the tree below `folder`. If `store` is remote, the result lists that tree once, and
// then answers Stat() and Children() there from memory. Otherwise it is `store`.
std::shared_ptr<ObjectStore> ListedBelow(std::shared_ptr<ObjectStore> store,
                                         const std::string& folder);

}  // namespace carbonlake
