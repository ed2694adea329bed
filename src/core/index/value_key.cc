#include "core/index/value_key.h"

#include <algorithm>
#include <bit>

#include "core/index/sort_key.h"

namespace carbonlake {
namespace {

constexpr std::string_view kPastNullKey = "\3";

// The least key of the values above `end`, or, unless `after`, at or above it.
std::string KeyFrom(const Value& end, Kind kind, bool after) {
  if (kind == Kind::kInt64) {
    const Int128 number = std::get<Int128>(end);
    if (number < INT64_MIN) return std::string(kValueKeyMark);
    if (number > INT64_MAX) return std::string(kNullKey);
  }
  std::string key = ValueKey(end, kind);
  if (after) key += '\0';
  return key;
}

}  // namespace

std::string ValueKey(const Value& value, Kind kind) {
  if (IsNull(value)) return std::string(kNullKey);
  // Nothing follows a string here, so it needs none of a sort key's escapes.
  if (kind == Kind::kBytes) return Cat(kValueKeyMark, std::get<std::string>(value));
  KeyBuilder builder;
  if (kind == Kind::kDouble) {
    builder.Add(std::get<double>(value));
  } else if (kind == Kind::kInt128) {
    builder.Add(std::get<Int128>(value));
  } else {
    builder.Add(static_cast<int64_t>(std::get<Int128>(value)));
  }
  return std::string(builder.key());
}

std::vector<KeyInterval> ToKeyIntervals(const ValueSet& values, Kind kind) {
  std::vector<KeyInterval> intervals;
  for (const auto& [low, high, low_inclusive, high_inclusive] : values.ranges) {
    KeyInterval interval{
        IsNull(low) ? std::string(kValueKeyMark) : KeyFrom(low, kind, !low_inclusive),
        IsNull(high) ? std::string(kNullKey) : KeyFrom(high, kind, high_inclusive)};
    if (interval.begin < interval.end) intervals.push_back(std::move(interval));
  }
  if (values.has_null) intervals.push_back({std::string(kNullKey), std::string(kPastNullKey)});
  std::ranges::sort(intervals, {}, &KeyInterval::begin);

  std::vector<KeyInterval> merged;
  for (KeyInterval& interval : intervals) {
    if (merged.empty() || merged.back().end < interval.begin) {
      merged.push_back(std::move(interval));
    } else if (merged.back().end < interval.end) {
      merged.back().end = std::move(interval.end);
    }
  }
  return merged;
}

size_t CommonPrefixBytes(std::string_view a, std::string_view b) {
  const size_t limit = std::min(a.size(), b.size());
  size_t at = 0;
  for (; at + sizeof(uint64_t) <= limit; at += sizeof(uint64_t)) {
    const uint64_t differences =
        LoadUnaligned<uint64_t>(a.data() + at) ^ LoadUnaligned<uint64_t>(b.data() + at);
    if (differences != 0) return at + std::countr_zero(differences) / 8;
  }
  while (at < limit && a[at] == b[at]) ++at;
  return at;
}

void KeyChain::Append(std::string_view key, uint8_t flags, std::string* out) {
  const size_t kept_bytes = CommonPrefixBytes(this->key(), key);
  const size_t dropped = size_bytes_ - kept_bytes;
  const std::string_view added = key.substr(kept_bytes);
  out->push_back(static_cast<char>(flags | std::min<size_t>(dropped, kLongLength) |
                                   std::min<size_t>(added.size(), kLongLength) << kLengthBits));
  if (dropped >= kLongLength) section::AppendVarint(dropped, out);
  if (added.size() >= kLongLength) section::AppendVarint(added.size(), out);
  *out += added;
  Replace(kept_bytes, added);
}

}  // namespace carbonlake
