#include "core/exec/predicates.h"

#include <algorithm>
#include <cmath>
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

bool IsFiniteOrAbsent(const Value& end) {
  return IsNull(end) || std::isfinite(std::get<double>(end));
}

// Without branches. NaN passes "not less than" and fails "at most", as the greatest value should.
uint32_t SelectFiniteRange(const Vector& in, const Range& range, bool truth, uint32_t* positions) {
  const auto closed = [](const Value& end, bool inclusive, double outward) {
    if (IsNull(end)) return outward;
    return inclusive ? std::get<double>(end) : std::nextafter(std::get<double>(end), -outward);
  };
  const double low = closed(range.low, range.low_inclusive, -HUGE_VAL);
  const double high = closed(range.high, range.high_inclusive, HUGE_VAL);
  const int unbounded = IsNull(range.high) ? 1 : 0;
  const double* values = in.data<double>();
  return SelectWhere(in.size, positions, [=](uint32_t i) {
    return (int{!(values[i] < low)} & (int{values[i] <= high} | unbounded)) == int{truth};
  });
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

// The first row from `row` on that ends after `at`. Strides find it without reading most views.
uint32_t RowHolding(const std::string_view* strings, uint32_t row, uint32_t size, const char* at) {
  constexpr uint32_t kStride = 8;
  while (row + kStride < size && strings[row + kStride].data() <= at) row += kStride;
  while (strings[row].data() + strings[row].size() <= at) ++row;
  return row;
}

// Searches all the strings as one, which is far quicker than starting afresh on each.
uint32_t SelectLikeAdjacent(const Vector& in, const LikePattern& pattern, bool truth,
                            uint32_t* positions) {
  const auto* strings = in.data<std::string_view>();
  const auto end_of = [&](uint32_t row) { return strings[row].data() + strings[row].size(); };
  const std::string& literal = pattern.longest_literal();
  uint32_t found = 0;
  uint32_t unreported = 0;
  const auto report_misses = [&](uint32_t end) {
    for (; !truth && unreported < end; ++unreported) positions[found++] = unreported;
    unreported = end + 1;
  };
  for (uint32_t row = 0; row < in.size; ++row) {
    const char* hit = FindSubstring(strings[row].data(), end_of(in.size - 1), literal);
    if (hit == nullptr) break;
    row = RowHolding(strings, row, in.size, hit);
    // A hit that runs into the next string was the row's first, so the row has no whole one.
    if (hit + literal.size() > end_of(row)) continue;
    if (!pattern.only_contains() && !pattern.Matches(strings[row])) continue;
    report_misses(row);
    if (truth) positions[found++] = row;
  }
  report_misses(in.size);
  return found;
}

}  // namespace

uint32_t SelectRange(const Vector& in, const Range& range, bool truth, uint32_t* positions) {
  if (in.kind == Kind::kDouble && IsFiniteOrAbsent(range.low) && IsFiniteOrAbsent(range.high)) {
    return DropNulls(in, positions, SelectFiniteRange(in, range, truth, positions));
  }
  const uint32_t count = DispatchKind(in.kind, [&]<typename T>(T) {
    if constexpr (KindOf<T>() == Kind::kInt64) {
      return SelectInt64Range(in, range, truth, positions);
    } else {
      return SelectAnyRange<T>(in, range, truth, positions);
    }
  });
  return DropNulls(in, positions, count);
}

uint32_t SelectIn(const Vector& in, const ValueSet& set, bool truth, uint32_t* positions) {
  return DropNulls(in, positions, set.Select(in, truth, positions));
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
  } else if (in.adjacent && !literal.empty() && pattern.prefix().empty()) {
    count = SelectLikeAdjacent(in, pattern, truth, positions);
  } else if (!literal.empty() && pattern.prefix().empty()) {
    count = select([&](std::string_view text) {
      return FindSubstring(text.data(), text.data() + text.size(), literal) != nullptr &&
             (pattern.only_contains() || pattern.Matches(text));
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
    const auto select = [&](auto test) {
      return SelectWhere(a.size, positions,
                         [=](auto i) { return test(left[i], right[i]) == truth; });
    };
    return op == Op::kEqual ? select([](T x, T y) { return Equal(x, y); })
                            : select([](T x, T y) { return Less(x, y); });
  });
  return DropNulls(b, positions, DropNulls(a, positions, count));
}

}  // namespace carbonlake::exec
