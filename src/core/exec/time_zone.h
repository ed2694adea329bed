#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace carbonlake::exec {

// A time zone's offsets from UTC, applied as PostgreSQL does. Immutable.
class TimeZone {
 public:
  struct Change {
    int64_t at_seconds;  // From 1970, in UTC.
    int32_t offset_seconds;
  };

  // `changes` are in order, and the first holds from the start of the span that they cover, which
  // is CL_ZONE_FIRST_SECOND to CL_ZONE_LAST_SECOND. Its first and last 400 years repeat for ever.
  explicit TimeZone(std::span<const Change> changes);

  static constexpr int64_t kCycleSeconds = int64_t{146'097} * 86'400;
  static constexpr int64_t kFirstSecond = -kCycleSeconds * 5 / 3;  // In the year 1303.
  static constexpr int64_t kLastSecond = kFirstSecond + 3 * kCycleSeconds;

  // All of these are in microseconds. Results stop at the ends of int64.
  int64_t OffsetAt(int64_t utc) const { return offsets_[IndexAt(IntoSpan(utc))]; }
  int64_t ToLocal(int64_t utc) const { return AddSaturating(utc, OffsetAt(utc)); }
  // A time that was skipped takes the earlier offset, and one that came twice the later.
  int64_t ToUtc(int64_t local) const;

  // The distance between the least and the greatest offset.
  int64_t spread() const { return spread_; }
  // Of the rules.
  uint64_t hash() const { return hash_; }

 private:
  static constexpr int64_t kFirst = kFirstSecond * 1'000'000;
  static constexpr int64_t kLast = kLastSecond * 1'000'000;
  static constexpr int kBucketShift = 42;  // Some 51 days.

  static int64_t AddSaturating(int64_t a, int64_t b) {
    return __builtin_add_overflow(a, b, &a) ? (b < 0 ? INT64_MIN : INT64_MAX) : a;
  }
  static int64_t IntoSpan(int64_t time) {
    return time >= kFirst && time < kLast ? time : Fold(time);
  }
  static int64_t Fold(int64_t time);

  size_t IndexAt(int64_t utc) const {
    size_t index = buckets_[(utc - kFirst) >> kBucketShift];
    index += ends_[index] <= utc ? 1 : 0;
    while (ends_[index] <= utc) ++index;
    return index;
  }

  std::vector<int64_t> offsets_;
  std::vector<int64_t> ends_;      // When each offset ceases to hold.
  std::vector<uint32_t> buckets_;  // The offset that holds at the start of each.
  int64_t spread_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace carbonlake::exec
