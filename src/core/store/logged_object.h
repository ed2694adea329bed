// Objects that a table's log describes. A remote store reads them without first being asked what
// they are, and throws then if one is missing or differs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "core/store/object_store.h"

namespace carbonlake {

// How their versions start.
inline constexpr std::string_view kLoggedWhole = "logged ";
inline constexpr std::string_view kLoggedStart = "start ";

// `stamp` is whatever the log has that tells the object from others that had its key and size.
inline ObjectInfo LoggedObject(std::string key, uint64_t size_bytes, std::string_view stamp) {
  return {std::move(key), size_bytes, 0, std::string(kLoggedWhole).append(stamp)};
}

// The first bytes of an object whose size the log does not give.
inline ObjectInfo LoggedStart(std::string key, uint64_t size_bytes, std::string_view stamp) {
  return {std::move(key), size_bytes, 0, std::string(kLoggedStart).append(stamp)};
}

}  // namespace carbonlake
