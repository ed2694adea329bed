// PostgreSQL's order on the C++ types of the four kinds.
#pragma once

#include <string_view>

#include "core/base/value.h"

namespace carbonlake::exec {

template <typename T>
bool Less(const T& a, const T& b) {
  return a < b;
}
inline bool Less(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

template <typename T>
bool Equal(const T& a, const T& b) {
  return a == b;
}
inline bool Equal(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace carbonlake::exec
