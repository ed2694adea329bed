#include "core/exec/value_set.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "core/exec/order.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {
namespace {

// The top bits are the good ones.
uint64_t SetHash(Int128 value) {
  const uint64_t mixed = static_cast<uint64_t>(value) * 0x9E3779B97F4A7C15;
  return (mixed ^ mixed >> 32 ^ static_cast<uint64_t>(value >> 64)) * 0xD6E8FEB86659FD93;
}

uint64_t SetHash(int64_t value) { return SetHash(Int128{value}); }

uint64_t SetHash(double value) {
  return SetHash(std::isnan(value) || value == 0 ? 0 : std::bit_cast<int64_t>(value));
}

uint64_t SetHash(std::string_view value) { return XXH3_64bits(value.data(), value.size()); }

}  // namespace

ValueSet::ValueSet(const std::vector<Value>& list)
    : list_(list), slots_(std::bit_ceil(std::max<size_t>(list.size() * 4, 1024))) {
  shift_ = std::countl_zero(slots_.size()) + 1;
  const auto hash = []<typename T>(const T& item) -> uint64_t {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return 0;
    } else {
      return SetHash(item);
    }
  };
  for (uint32_t i = 0; i < list.size(); ++i) {
    if (i > 0 && Compare(list[i - 1], list[i]) == 0) continue;
    size_t slot = std::visit(hash, list[i]) >> shift_;
    while (slots_[slot] != 0) slot = (slot + 1) & (slots_.size() - 1);
    slots_[slot] = i + 1;
  }
}

template <typename T>
bool ValueSet::Contains(T value) const {
  using Stored =
      std::conditional_t<KindOf<T>() == Kind::kBytes, std::string,
                         std::conditional_t<KindOf<T>() == Kind::kDouble, double, Int128>>;
  using Compared = std::conditional_t<KindOf<T>() == Kind::kInt64, Int128, T>;
  for (size_t slot = SetHash(value) >> shift_; slots_[slot] != 0;
       slot = (slot + 1) & (slots_.size() - 1)) {
    if (Equal(Compared(std::get<Stored>(list_[slots_[slot] - 1])), Compared(value))) return true;
  }
  return false;
}

uint32_t ValueSet::Select(const Vector& in, bool truth, uint32_t* positions) const {
  return DispatchKind(in.kind, [&]<typename T>(T) {
    const T* values = in.data<T>();
    return SelectWhere(in.size, positions,
                       [&](uint32_t i) { return Contains(values[i]) == truth; });
  });
}

}  // namespace carbonlake::exec
