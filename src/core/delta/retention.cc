#include "core/delta/retention.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

namespace carbonlake::delta {
namespace {

// From Spark's "interval 1 week 2 days". Nothing for any other form.
std::optional<int64_t> ParseInterval(const std::string& text) {
  static constexpr std::pair<std::string_view, int64_t> kUnits[] = {
      {"week", kWeekMillis}, {"day", kDayMillis}, {"hour", kHourMillis},
      {"minute", 60'000},    {"second", 1000},    {"millisecond", 1}};
  constexpr std::string_view kStart = "interval ";
  const bool has_start = strncasecmp(text.c_str(), kStart.data(), kStart.size()) == 0;
  std::istringstream words(text.substr(has_start ? kStart.size() : 0));
  std::optional<int64_t> total;
  while (!(words >> std::ws).eof()) {
    int32_t count = 0;
    std::string unit;
    if (!(words >> count >> unit) || count < 0) return std::nullopt;
    int64_t millis = -1;
    for (const auto& [name, unit_millis] : kUnits) {
      if (strncasecmp(unit.c_str(), name.data(), name.size()) == 0) millis = count * unit_millis;
    }
    if (millis < 0 || __builtin_add_overflow(millis, total.value_or(0), &millis))
      return std::nullopt;
    total = millis;
  }
  return total;
}

std::optional<int64_t> DurationProperty(const Metadata& metadata, const char* name) {
  const std::string* text = metadata.Property(name);
  if (text == nullptr) return std::nullopt;
  return ParseInterval(*text).value_or(INT64_MAX);
}

}  // namespace

int64_t PurgedVersion(const Metadata& metadata) {
  const std::string* text = metadata.Property(kPurgedVersion);
  return text != nullptr ? std::max<int64_t>(std::strtoll(text->c_str(), nullptr, 10), 0) : 0;
}

int64_t TombstoneRetentionMillis(const Metadata& metadata) {
  return DurationProperty(metadata, "delta.deletedFileRetentionDuration").value_or(kWeekMillis);
}

std::optional<int64_t> LogRetentionMillis(const Metadata& metadata) {
  if (metadata.PropertyIs("delta.enableExpiredLogCleanup", "false")) return INT64_MAX;
  return DurationProperty(metadata, "delta.logRetentionDuration");
}

}  // namespace carbonlake::delta
