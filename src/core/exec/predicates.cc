#include "core/exec/predicates.h"

#include <algorithm>
#include <limits>

#include "core/exec/kernels.h"
#include "core/exec/order.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {
namespace {

uint32_t DropNulls(const Vector& in, uint32_t* positions, uint32_t count) {
  if (in.valid == nullptr) return count;
  uint32_t kept = 0;
  for (uint32_t i = 0; i < count; ++i) {
    positions[kept] = positions[i];
    kept += in.valid[positions[i]];
  }
  return kept;
}

// A Value, in the form that compares with a vector's T.
template <typename T>
auto Unbox(const Value& value) {
  if constexpr (KindOf<T>() == Kind::kBytes) {
    return std::string_view(std::get<std::string>(value));
  } else {
    return std::get<std::conditional_t<KindOf<T>() == Kind::kDouble, double, Int128>>(value);
  }
}

template <typename T>
using Unboxed = decltype(Unbox<T>(Value()));

uint32_t SelectInt64Range(const Vector& in, const Range& range, bool truth, uint32_t* positions) {
  constexpr Int128 kMin = std::numeric_limits<int64_t>::min();
  constexpr Int128 kMax = std::numeric_limits<int64_t>::max();
  const Int128 low = IsNull(range.low) ? kMin : std::max(kMin, std::get<Int128>(range.low));
  const Int128 high = IsNull(range.high) ? kMax : std::min(kMax, std::get<Int128>(range.high));
  if (low > high || (low == kMin && high == kMax)) {
    return (low <= high) == truth ? SelectAll(in.size, positions) : 0;
  }
  const auto span = static_cast<uint64_t>(high - low);
  return SelectInRange(in.data<int64_t>(), in.size, static_cast<uint64_t>(truth ? low : high + 1),
                       truth ? span : ~span - 1, positions);
}

template <typename T>
uint32_t SelectAnyRange(const Vector& in, const Range& range, bool truth, uint32_t* positions) {
  const T* values = in.data<T>();
  const bool has_low = !IsNull(range.low);
  const bool has_high = !IsNull(range.high);
  const T low = has_low ? Unbox<T>(range.low) : T{};
  const T high = has_high ? Unbox<T>(range.high) : T{};
  if (has_low && has_high && range.low_inclusive && range.high_inclusive && Equal(low, high)) {
    return SelectWhere(in.size, positions, [&](auto i) { return Equal(values[i], low) == truth; });
  }
  return SelectWhere(in.size, positions, [&](uint32_t i) {
    const T& value = values[i];
    const bool above = !has_low || (range.low_inclusive ? !Less(value, low) : Less(low, value));
    const bool below = !has_high || (range.high_inclusive ? !Less(high, value) : Less(value, high));
    return (above && below) == truth;
  });
}

// Searches all the strings as one, which is far quicker than starting afresh on each.
uint32_t SelectLikeAdjacent(const Vector& in, const LikePattern& pattern, uint32_t* positions) {
  const auto* strings = in.data<std::string_view>();
  const auto end_of = [&](uint32_t row) { return strings[row].data() + strings[row].size(); };
  const std::string& literal = pattern.longest_literal();
  uint32_t found = 0;
  for (uint32_t row = 0; row < in.size; ++row) {
    const char* hit = FindSubstring(strings[row].data(), end_of(in.size - 1), literal);
    if (hit == nullptr) break;
    while (end_of(row) <= hit) ++row;
    // A hit that runs into the next string was the row's first, so the row has no whole one.
    if (hit + literal.size() > end_of(row)) continue;
    if (pattern.only_contains() || pattern.Matches(strings[row])) positions[found++] = row;
  }
  return found;
}

}  // namespace

uint32_t SelectRange(const Vector& in, const Range& range, bool truth, uint32_t* positions) {
  const uint32_t count = DispatchKind(in.kind, [&]<typename T>(T) {
    if constexpr (KindOf<T>() == Kind::kInt64) {
      return SelectInt64Range(in, range, truth, positions);
    } else {
      return SelectAnyRange<T>(in, range, truth, positions);
    }
  });
  return DropNulls(in, positions, count);
}

uint32_t SelectIn(const Vector& in, const std::vector<Value>& list, bool truth,
                  uint32_t* positions) {
  const uint32_t count = DispatchKind(in.kind, [&]<typename T>(T) {
    return SelectWhere(in.size, positions, [&](uint32_t i) {
      const Unboxed<T> value = in.data<T>()[i];
      const auto at = std::partition_point(
          list.begin(), list.end(), [&](const Value& item) { return Less(Unbox<T>(item), value); });
      return (at != list.end() && Equal(Unbox<T>(*at), value)) == truth;
    });
  });
  return DropNulls(in, positions, count);
}

uint32_t SelectLike(const Vector& in, const LikePattern& pattern, bool truth, uint32_t* positions) {
  const auto* strings = in.data<std::string_view>();
  const auto select = [&](auto matches) {
    return SelectWhere(in.size, positions,
                       [&](uint32_t i) { return matches(strings[i]) == truth; });
  };
  const std::string& literal = pattern.longest_literal();
  uint32_t count = 0;
  if (pattern.only_prefix()) {
    count = select([&](std::string_view text) { return text.starts_with(literal); });
  } else if (in.adjacent && truth && !literal.empty() && pattern.prefix().empty()) {
    count = SelectLikeAdjacent(in, pattern, positions);
  } else if (pattern.only_contains()) {
    count = select([&](std::string_view text) {
      return FindSubstring(text.data(), text.data() + text.size(), literal) != nullptr;
    });
  } else {
    count = select([&](std::string_view text) { return pattern.Matches(text); });
  }
  return DropNulls(in, positions, count);
}

uint32_t SelectComparison(Op op, const Vector& a, const Vector& b, bool truth,
                          uint32_t* positions) {
  const uint32_t count = DispatchKind(a.kind, [&]<typename T>(T) {
    const T* left = a.data<T>();
    const T* right = b.data<T>();
    return SelectWhere(a.size, positions, [&](uint32_t i) {
      return (op == Op::kEqual ? Equal(left[i], right[i]) : Less(left[i], right[i])) == truth;
    });
  });
  return DropNulls(b, positions, DropNulls(a, positions, count));
}

}  // namespace carbonlake::exec
