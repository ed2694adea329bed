#include "core/parquet/write/summary.h"

#include <algorithm>

#include "core/base/vector.h"
#include "core/parquet/write/encoders.h"

namespace carbonlake::parquet {
namespace {

const std::string* LongString(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr && text->size() > Summary::kMaxBoundBytes ? text : nullptr;
}

// Whether the first `size` bytes of `text` are a value of `type`, as whole UTF-8 characters are.
bool CanCutAt(const Type& type, const std::string& text, size_t size) {
  return type.id == TypeId::kBinary || (static_cast<uint8_t>(text[size]) & 0xc0) != 0x80;
}

// Whether a value of `type` that ends in `byte` is still one when that byte is incremented.
bool CanIncrement(const Type& type, uint8_t byte) {
  if (type.id == TypeId::kBinary) return byte != 0xff;
  return byte < 0x7f || (byte >= 0x80 && byte < 0xbf);
}

// PLAIN, but without a string's length.
std::string EncodeBound(const WrittenLeaf& leaf, const Value& bound) {
  if (const auto* text = std::get_if<std::string>(&bound)) return *text;
  std::string out;
  const auto encode = [&]<typename T>(T value) {
    EncodeValues(leaf, Encoding::kPlain, std::span<const T>(&value, 1), &out);
  };
  if (leaf.type.floating()) {
    encode(std::get<double>(bound));
  } else if (leaf.type.kind() == Kind::kInt64) {
    encode(static_cast<int64_t>(std::get<Int128>(bound)));
  } else {
    encode(std::get<Int128>(bound));
  }
  return out;
}

}  // namespace

template <typename T>
void Summary::AddValues(std::span<const T> values) {
  if (values.empty()) return;
  T min = values[0];
  T max = values[0];
  if constexpr (KindOf<T>() == Kind::kDouble) {
    min = INFINITY;
    max = -INFINITY;
    nan_count_ += std::count_if(values.begin(), values.end(), [](T x) { return std::isnan(x); });
  }
  for (const T& value : values) {
    min = value < min ? value : min;
    max = value > max ? value : max;
  }
  if constexpr (KindOf<T>() == Kind::kBytes) {
    Include(std::string(min.substr(0, kMaxBoundBytes + 1)),
            std::string(max.substr(0, kMaxBoundBytes + 1)));
  } else if constexpr (KindOf<T>() == Kind::kDouble) {
    // Parquet asks for bounds that take in both zeros.
    if (min <= max) Include(min == 0 ? -0.0 : min, max == 0 ? 0.0 : max);
  } else {
    Include(Int128{min}, Int128{max});
  }
}

template void Summary::AddValues(std::span<const int64_t>);
template void Summary::AddValues(std::span<const Int128>);
template void Summary::AddValues(std::span<const double>);
template void Summary::AddValues(std::span<const std::string_view>);

void Summary::Include(Value min, Value max) {
  if (IsNull(min_) || Compare(min, min_) < 0) min_ = std::move(min);
  if (IsNull(max_) || Compare(max, max_) > 0) max_ = std::move(max);
}

void Summary::Merge(const Summary& other) {
  if (!IsNull(other.min_)) Include(other.min_, other.max_);
  null_count_ += other.null_count_;
  nan_count_ += other.nan_count_;
}

bool Summary::has_non_finite() const {
  const auto* min = std::get_if<double>(&min_);
  return nan_count_ > 0 ||
         (min != nullptr && (std::isinf(*min) || std::isinf(std::get<double>(max_))));
}

Value Summary::LowerBound(const Type& type) const {
  if (nan_count_ > 0) return {};
  const std::string* text = LongString(min_);
  if (text == nullptr) return min_;
  size_t size = kMaxBoundBytes;
  while (size > 0 && !CanCutAt(type, *text, size)) --size;
  return text->substr(0, size);
}

Value Summary::UpperBound(const Type& type) const {
  if (nan_count_ > 0) return {};
  const std::string* text = LongString(max_);
  if (text == nullptr) return max_;
  for (size_t size = kMaxBoundBytes; size > 0; --size) {
    if (!CanCutAt(type, *text, size) || !CanIncrement(type, (*text)[size - 1])) continue;
    std::string bound = text->substr(0, size);
    bound.back() = static_cast<char>(static_cast<uint8_t>(bound.back()) + 1);
    return bound;
  }
  return {};
}

Statistics Summary::ToStatistics(const WrittenLeaf& leaf) const {
  Statistics statistics;
  statistics.null_count = null_count_;
  if (leaf.type.floating()) statistics.nan_count = nan_count_;
  // Some readers take one bound as a promise of the other.
  if (const Value upper = UpperBound(leaf.type); !IsNull(upper)) {
    statistics.min_value = EncodeBound(leaf, LowerBound(leaf.type));
    statistics.max_value = EncodeBound(leaf, upper);
    statistics.is_min_value_exact = LongString(min_) == nullptr;
    statistics.is_max_value_exact = LongString(max_) == nullptr;
  }
  return statistics;
}

std::optional<ColumnIndex> MakeColumnIndex(const WrittenLeaf& leaf,
                                           std::span<const Summary> pages) {
  ColumnIndex index;
  bool ascending = true;
  bool descending = true;
  Value last_lower;
  Value last_upper;
  for (const Summary& page : pages) {
    index.null_pages.push_back(!page.has_values());
    index.null_counts.push_back(static_cast<int64_t>(page.null_count()));
    if (leaf.type.floating()) index.nan_counts.push_back(static_cast<int64_t>(page.nan_count()));
    index.min_values.emplace_back();
    index.max_values.emplace_back();
    if (!page.has_values()) continue;

    Value lower = page.LowerBound(leaf.type);
    Value upper = page.UpperBound(leaf.type);
    if (IsNull(upper)) return std::nullopt;
    index.min_values.back() = EncodeBound(leaf, lower);
    index.max_values.back() = EncodeBound(leaf, upper);
    if (!IsNull(last_lower)) {
      const int lower_step = Compare(lower, last_lower);
      const int upper_step = Compare(upper, last_upper);
      ascending &= lower_step >= 0 && upper_step >= 0;
      descending &= lower_step <= 0 && upper_step <= 0;
    }
    last_lower = std::move(lower);
    last_upper = std::move(upper);
  }
  if (descending) index.boundary_order = BoundaryOrder::kDescending;
  if (ascending) index.boundary_order = BoundaryOrder::kAscending;
  return index;
}

}  // namespace carbonlake::parquet
