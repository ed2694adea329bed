#include "core/exec/time_zone.h"

#include <xxhash.h>

#include <algorithm>

#include "core/base/types.h"

namespace carbonlake::exec {

TimeZone::TimeZone(std::span<const Change> changes) {
  for (const Change& change : changes) {
    if (!offsets_.empty()) ends_.push_back(change.at_seconds * 1'000'000);
    offsets_.push_back(int64_t{change.offset_seconds} * 1'000'000);
  }
  ends_.push_back(INT64_MAX);
  offsets_.push_back(offsets_.back());  // So that each has a next.
  uint32_t index = 0;
  for (int64_t start = kFirst; start < kLast; start += int64_t{1} << kBucketShift) {
    while (ends_[index] <= start) ++index;
    buckets_.push_back(index);
  }
  const auto [least, greatest] = std::minmax_element(offsets_.begin(), offsets_.end());
  spread_ = *greatest - *least;
  for (const std::vector<int64_t>* part : {&offsets_, &ends_}) {
    hash_ = XXH3_64bits_withSeed(part->data(), part->size() * sizeof(int64_t), hash_);
  }
}

int64_t TimeZone::Fold(int64_t time) {
  constexpr int64_t kCycle = kCycleSeconds * 1'000'000;
  const int64_t start = time < kFirst ? kFirst : kLast - kCycle;
  const int64_t rest = (time % kCycle - start % kCycle) % kCycle;
  return start + (rest < 0 ? rest + kCycle : rest);
}

int64_t TimeZone::ToUtc(int64_t local) const {
  // No offset reaches a day, so the only change that can matter is the first after this.
  const int64_t day_before = IntoSpan(AddSaturating(local, -kMicrosPerDay));
  size_t index = IndexAt(day_before);
  index += day_before + kMicrosPerDay - offsets_[index + 1] >= ends_[index] ? 1 : 0;
  return AddSaturating(local, -offsets_[index]);
}

}  // namespace carbonlake::exec
