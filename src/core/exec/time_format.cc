#include "core/exec/time_format.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/base/error.h"
#include "core/exec/function.h"
#include "core/exec/time_part.h"

namespace carbonlake::exec {
namespace {

constexpr std::array<std::string_view, 12> kMonths = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};

struct FormatField {
  std::string_view code;
  TimeUnit unit;
  size_t width;
  std::span<const std::string_view> names;  // Empty for a number.
};

// A code comes before those that it starts with.
constexpr std::array<FormatField, 15> kFields = {{
    {"YYYY", TimeUnit::kYear, 4},
    {"IYYY", TimeUnit::kIsoYear, 4},
    {"Q", TimeUnit::kQuarter, 1},
    {"MM", TimeUnit::kMonth, 2},
    {"Month", TimeUnit::kMonth, 9, kMonths},
    {"Mon", TimeUnit::kMonth, 3, kMonths},
    {"IW", TimeUnit::kWeek, 2},
    {"DDD", TimeUnit::kDayOfYear, 3},
    {"DD", TimeUnit::kDay, 2},
    {"Day", TimeUnit::kIsoDayOfWeek, 9, kWeekdays},
    {"Dy", TimeUnit::kIsoDayOfWeek, 3, kWeekdays},
    {"ID", TimeUnit::kIsoDayOfWeek, 1},
    {"HH24", TimeUnit::kHour, 2},
    {"MI", TimeUnit::kMinute, 2},
    {"SS", TimeUnit::kSecond, 2},
}};

struct FormatItem {
  std::string text;
  const FormatField* field = nullptr;  // Follows the text.
  bool padded = true;
};

[[noreturn]] void RefusePattern() { RefuseExpr("this pattern of to_char is not supported"); }

bool SkipPrefix(std::string_view& pattern, std::string_view prefix) {
  if (!pattern.starts_with(prefix)) return false;
  pattern.remove_prefix(prefix.size());
  return true;
}

void ParseField(std::string_view& pattern, FormatItem& item) {
  item.padded = !SkipPrefix(pattern, "FM");
  item.field = std::find_if(kFields.begin(), kFields.end(), [&](const FormatField& field) {
    return SkipPrefix(pattern, field.code);
  });
  // A letter that repeats could make another of PostgreSQL's codes, such as SSSS.
  if (item.field == kFields.end() || pattern.starts_with(item.field->code.back())) RefusePattern();
}

std::vector<FormatItem> ParsePattern(std::string_view pattern) {
  if (pattern.empty() || pattern.find('\\') != std::string_view::npos) RefusePattern();
  std::vector<FormatItem> items(1);
  for (bool quoted = false; !pattern.empty();) {
    if (SkipPrefix(pattern, "\"")) {
      quoted = !quoted;
    } else if (quoted ||
               std::string_view(" -/:.,_0123456789").find(pattern[0]) != std::string_view::npos) {
      items.back().text += pattern[0];
      pattern.remove_prefix(1);
    } else {
      ParseField(pattern, items.back());
      items.emplace_back();
    }
  }
  return items;
}

int64_t FieldValue(TimeUnit unit, int64_t time) {
  if (unit >= TimeUnit::kDay) return std::abs(ExtractFromDay(unit, FloorDiv(time, kMicrosPerDay)));
  const int64_t seconds = FloorMod(time, kMicrosPerDay) / 1'000'000;
  return unit == TimeUnit::kHour ? seconds / 3600
                                 : (unit == TimeUnit::kMinute ? seconds / 60 : seconds) % 60;
}

void AppendItem(const FormatItem& item, int64_t time, std::string& out) {
  out += item.text;
  if (item.field == nullptr) return;
  const FormatField& field = *item.field;
  const int64_t value = FieldValue(field.unit, time);
  const bool named = !field.names.empty();
  const std::string text =
      named ? std::string(field.names[value - 1].substr(0, field.width)) : Cat(value);
  const size_t padding = item.padded ? field.width - std::min(field.width, text.size()) : 0;
  out.append(named ? 0 : padding, '0').append(text).append(named ? padding : 0, ' ');
}

}  // namespace

ExprPtr MakeFormatTime(ExprPtr timestamp, std::string_view pattern, const ZonePtr& zone) {
  const std::vector<FormatItem> items = ParsePattern(pattern);
  if (timestamp->type.id == TypeId::kTimestamp) timestamp = MakeAtZone(timestamp, zone);
  const auto of_clock = [](auto& item) { return item.field && item.field->unit < TimeUnit::kDay; };
  // Days come as codes, and so each is formatted once.
  if (std::none_of(items.begin(), items.end(), of_clock)) {
    timestamp = MakeTruncate(timestamp, TimeUnit::kDay, nullptr);
  }
  const auto format = [items](KernelCall& call) {
    const int64_t* times = call.arg(0).data<int64_t>();
    BuildStrings(call, [&](uint32_t i, std::string& out) {
      for (const FormatItem& item : items) AppendItem(item, times[i], out);
    });
  };
  return FinishExpr({.op = Op::kFunction,
                     .type = Type::Of(TypeId::kString),
                     .args = {timestamp},
                     .kernel = format,
                     .signature = Cat("to_char ", pattern)});
}

}  // namespace carbonlake::exec
