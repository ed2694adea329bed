// Which table features we can read, and which we can write.
#pragma once

#include <string_view>

#include "core/delta/actions.h"

namespace carbonlake::delta {

// Marks a table that only its PostgreSQL database may write.
inline constexpr std::string_view kManagedFeature = "carbonlakeManaged";

// Whether the protocol lists `feature`, or has a version that implies it.
bool HasFeature(const Protocol& protocol, std::string_view feature);

// Lists `feature` for writers, and for readers if it concerns them. A protocol that implied
// features comes to list them.
void AddFeature(Protocol* protocol, std::string_view feature);

// Each throws kUnsupported, naming the version or the feature that stands in the way.
void CheckReadable(const Protocol& protocol, std::string_view table_key);
void CheckWritable(const Protocol& protocol, std::string_view table_key);

}  // namespace carbonlake::delta
