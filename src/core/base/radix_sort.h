// Stable sorts that leave their keys in place. They call `poll` often, and it may throw.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace carbonlake {

// What a sort allocates for each key, its result included.
inline constexpr size_t kSortBytesPerKey = 36;

// The positions of `keys`, in ascending order of key. Strings compare as unsigned bytes, and must
// be readable eight bytes past their ends.
std::vector<uint32_t> SortedOrder(std::span<const std::string_view> keys,
                                  const std::function<void()>& poll);
std::vector<uint32_t> SortedOrder(std::span<const uint64_t> keys,
                                  const std::function<void()>& poll);

}  // namespace carbonlake
