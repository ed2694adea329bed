#include "core/table/write/arrival_set.h"

#include <algorithm>

namespace carbonlake {

void ArrivalSet::Add(ArrivalRange range) {
  if (range.begin >= range.end) return;
  while (!ranges_.empty() && ranges_.back().end >= range.begin) {
    range = {std::min(range.begin, ranges_.back().begin), std::max(range.end, ranges_.back().end)};
    ranges_.pop_back();
  }
  ranges_.push_back(range);
}

void ArrivalSet::MakeRoom() {
  if (ranges_.size() == ranges_.capacity()) ranges_.reserve(2 * ranges_.size() + 1);
}

std::span<const ArrivalRange> ArrivalSet::From(uint64_t arrival) const {
  const auto ends_by = [&](const ArrivalRange& range) { return range.end <= arrival; };
  return {std::partition_point(ranges_.begin(), ranges_.end(), ends_by), ranges_.end()};
}

bool ArrivalSet::Contains(uint64_t arrival) const {
  const std::span<const ArrivalRange> later = From(arrival);
  return !later.empty() && later.front().begin <= arrival;
}

uint64_t ArrivalSet::Count(ArrivalRange range) const {
  uint64_t count = 0;
  for (const ArrivalRange& part : From(range.begin)) {
    if (part.begin >= range.end) break;
    count += std::min(part.end, range.end) - std::max(part.begin, range.begin);
  }
  return count;
}

ArrivalSet ArrivalSet::Without(const ArrivalSet& other) const {
  ArrivalSet result;
  for (ArrivalRange rest : ranges_) {
    for (const ArrivalRange& hole : other.From(rest.begin)) {
      if (hole.begin >= rest.end) break;
      result.Add({rest.begin, hole.begin});
      rest.begin = hole.end;
    }
    result.Add(rest);
  }
  return result;
}

}  // namespace carbonlake
