#pragma once

#include <string>

namespace carbonlake::delta {

// The sixteen bytes of a version 4 UUID, which FormatUuid() spells.
std::string RandomUuidBytes();

}  // namespace carbonlake::delta
