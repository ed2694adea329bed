#include "core/table/load/date_text.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/calendar.h"
#include "core/base/error.h"
#include "core/table/load/number_text.h"

namespace carbonlake {
namespace {

constexpr size_t kIsoDateBytes = 10;
constexpr int kMicroDigits = 6;
constexpr int kMaxZoneHours = 15;
constexpr int kFirstShortYear = 1970;  // As PostgreSQL reads a year of two digits.

bool IsDigitByte(char byte) { return byte >= '0' && byte <= '9'; }
bool IsLetterByte(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

std::string LowerAscii(std::string_view text) {
  std::string lower(text);
  for (char& byte : lower) byte = IsLetterByte(byte) ? static_cast<char>(byte | 0x20) : byte;
  return lower;
}

bool IsRealDate(int year, int month, int day) {
  static constexpr std::array<uint8_t, 12> kDays = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (year < 1 || month < 1 || month > 12 || day < 1 || day > kDays[month - 1]) return false;
  return day < 29 || month != 2 || (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

bool TakeByte(std::string_view* text, char wanted) {
  if (!text->starts_with(wanted)) return false;
  text->remove_prefix(1);
  return true;
}

bool TakeTwoDigits(std::string_view* text, int max, int* out) {
  if (text->size() < 2 || !IsDigitByte((*text)[0]) || !IsDigitByte((*text)[1])) return false;
  *out = ((*text)[0] - '0') * 10 + ((*text)[1] - '0');
  text->remove_prefix(2);
  return *out <= max;
}

std::string_view TakeWhile(std::string_view* text, bool (*wanted)(char)) {
  const std::string_view taken(text->begin(), std::ranges::find_if_not(*text, wanted));
  text->remove_prefix(taken.size());
  return taken;
}

// Leaves in `text` what follows the time.
bool TakeDateAndTime(std::string_view* text, int fraction_digits, int64_t* micros) {
  int64_t days = 0;
  if (!ParseIsoDate(text->substr(0, kIsoDateBytes), &days)) return false;
  text->remove_prefix(kIsoDateBytes);
  *micros = days * kMicrosPerDay;
  if (text->empty()) return true;

  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!(TakeByte(text, ' ') || TakeByte(text, 'T')) || !TakeTwoDigits(text, 23, &hour) ||
      !TakeByte(text, ':') || !TakeTwoDigits(text, 59, &minute)) {
    return false;
  }
  const bool has_seconds = TakeByte(text, ':');
  if (has_seconds && !TakeTwoDigits(text, 59, &second)) return false;
  *micros += int64_t{(hour * 60 + minute) * 60 + second} * 1'000'000;
  if (!has_seconds || !TakeByte(text, '.')) return true;

  const std::string_view digits = TakeWhile(text, IsDigitByte);
  uint64_t fraction = 0;
  if (std::cmp_greater(digits.size(), fraction_digits) || !ParseDigits(digits, &fraction)) {
    return false;
  }
  for (size_t i = digits.size(); i < kMicroDigits; ++i) fraction *= 10;
  *micros += static_cast<int64_t>(fraction);
  return true;
}

std::optional<int> ParseZoneOffset(std::string_view text) {
  if (text == "Z") return 0;
  const bool west = TakeByte(&text, '-');
  int hours = 0;
  int minutes = 0;
  if (!(west || TakeByte(&text, '+')) || !TakeTwoDigits(&text, kMaxZoneHours, &hours)) return {};
  if (!text.empty()) {
    TakeByte(&text, ':');
    if (!TakeTwoDigits(&text, 59, &minutes) || !text.empty()) return {};
  }
  return (hours * 60 + minutes) * (west ? -60 : 60);
}

// A number of up to four digits, or the name of a month.
struct DatePart {
  int value = 0;
  size_t digits = 0;  // None for a name.
};

using DateParts = std::array<DatePart, 3>;

DatePart NumberPart(std::string_view digits) {
  DatePart part{0, digits.size()};
  for (const char digit : digits) part.value = part.value * 10 + (digit - '0');
  return part;
}

bool TakeDatePart(std::string_view* text, DatePart* part) {
  static constexpr std::array<std::string_view, 12> kMonths = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  if (const std::string_view digits = TakeWhile(text, IsDigitByte); !digits.empty()) {
    if (digits.size() > 4) return false;
    *part = NumberPart(digits);
    return true;
  }
  const std::string word = LowerAscii(TakeWhile(text, IsLetterByte));
  const auto* month = std::ranges::find_if(
      kMonths, [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); });
  *part = {static_cast<int>(month - kMonths.begin()) + 1, 0};
  return month != kMonths.end();
}

bool IsDateSeparator(char byte) {
  return byte == '/' || byte == '.' || byte == '-' || byte == ' ' || byte == ',' || byte == '_';
}

// Three parts with separators between them. A number before a colon is an hour.
bool TakeSeparatedDate(std::string_view* text, DateParts* parts) {
  for (size_t i = 0; i < parts->size(); ++i) {
    if (i > 0 && TakeWhile(text, IsDateSeparator).empty()) return false;
    if (!TakeDatePart(text, &(*parts)[i])) return false;
  }
  return !text->starts_with(':');
}

bool TakeCompactDate(std::string_view* text, const DateFormat& format, DateParts* parts) {
  std::string_view digits = TakeWhile(text, IsDigitByte);
  if (digits.size() != 6 && digits.size() != 8) return false;
  const size_t year_digits = digits.size() - 4;
  for (int i = 0; i < 3; ++i) {
    (*parts)[i] = NumberPart(digits.substr(0, i == format.year ? year_digits : 2));
    digits.remove_prefix((*parts)[i].digits);
  }
  return true;
}

// Removes a date from the start of `text`, if there is one.
std::optional<DateParts> TakeDate(std::string_view* text, const std::optional<DateFormat>& format) {
  DateParts parts;
  std::string_view rest = *text;
  if (!TakeSeparatedDate(&rest, &parts)) {
    rest = *text;
    if (!format || !format->compact || !TakeCompactDate(&rest, *format, &parts)) return {};
  }
  *text = rest;
  return parts;
}

// Whether PostgreSQL takes the same parts for the day and the month, whatever DateStyle is.
bool IsSettled(const DateParts& parts, const std::optional<DateFormat>& format) {
  const auto num_names = std::ranges::count(parts, size_t{0}, &DatePart::digits);
  if (num_names > 1 || (num_names == 1 && !(format && parts[format->month].digits == 0))) {
    return true;
  }
  return parts[0].digits > 2;
}

// Nothing if the numbers could be a date in two ways.
std::optional<DateFormat> OnlyReading(const DateParts& parts) {
  const int first = parts[0].value;
  const int second = parts[1].value;
  if (parts[2].digits <= 2 || (first <= 12 && second <= 12 && first != second)) return {};
  return first > 12 ? DateFormat{.year = 2, .month = 1, .day = 0}
                    : DateFormat{.year = 2, .month = 0, .day = 1};
}

void AppendPadded(int number, size_t digits, std::string* out) {
  const std::string text = std::to_string(number);
  out->append(digits - std::min(digits, text.size()), '0');
  *out += text;
}

// Returns whether the date exists.
bool AppendIsoDate(const DateParts& parts, const DateFormat& format, std::string* out) {
  int year = parts[format.year].value;
  if (parts[format.year].digits <= 2) year += year < kFirstShortYear % 100 ? 2000 : 1900;
  AppendPadded(year, 4, out);
  *out += '-';
  AppendPadded(parts[format.month].value, 2, out);
  *out += '-';
  AppendPadded(parts[format.day].value, 2, out);
  return IsRealDate(year, parts[format.month].value, parts[format.day].value);
}

// Whether the byte after this one would continue a word, a number, a time or a zone.
bool JoinsNext(char byte) {
  return IsDigitByte(byte) || IsLetterByte(byte) || byte == ':' || byte == '.' || byte == '+' ||
         byte == '-' || byte == '/';
}

}  // namespace

bool ParseIsoDate(std::string_view text, int64_t* days) {
  if (text.size() != kIsoDateBytes || text[4] != '-' || text[7] != '-') return false;
  const uint64_t word = uint64_t{LoadUnaligned<uint32_t>(text.data())} |
                        uint64_t{LoadUnaligned<uint16_t>(text.data() + 5)} << 32 |
                        uint64_t{LoadUnaligned<uint16_t>(text.data() + 8)} << 48;
  uint64_t number = 0;
  if (!ParseDigitWord(word, sizeof(word), &number)) return false;
  const auto year = static_cast<int>(number / 10'000);
  const auto month = static_cast<int>(number / 100 % 100);
  const auto day = static_cast<int>(number % 100);
  if (!IsRealDate(year, month, day)) return false;
  *days = DaysFromCivil({year, month, day});
  return true;
}

bool ParseIsoTimestamp(std::string_view text, int fraction_digits, int64_t* micros) {
  return TakeDateAndTime(&text, fraction_digits, micros) && text.empty();
}

bool ParseIsoInstant(std::string_view text, int fraction_digits,
                     std::optional<int> default_offset_seconds, int64_t* micros) {
  if (!TakeDateAndTime(&text, fraction_digits, micros)) return false;
  const std::optional<int> offset = text.empty() ? default_offset_seconds : ParseZoneOffset(text);
  if (!offset) return false;
  *micros -= int64_t{*offset} * 1'000'000;
  return true;
}

DateFormat DateFormat::Parse(std::string_view text) {
  // Longer ones come before their prefixes.
  static constexpr std::pair<std::string_view, char> kPatterns[] = {
      {"%y", 'y'}, {"%m", 'm'}, {"%b", 'm'},    {"%d", 'd'},  {"%e", 'd'},   {"yyyy", 'y'},
      {"yy", 'y'}, {"y", 'y'},  {"month", 'm'}, {"mon", 'm'}, {"mmmm", 'm'}, {"mmm", 'm'},
      {"mm", 'm'}, {"m", 'm'},  {"dd", 'd'},    {"d", 'd'},   {"fm", 0}};
  const std::string lower = LowerAscii(text);
  std::string_view rest = lower;
  std::string order;
  bool separated = false;
  while (order.size() < 3) {
    separated |= !TakeWhile(&rest, IsDateSeparator).empty();
    const auto* pattern = std::ranges::find_if(
        kPatterns, [&](const auto& candidate) { return rest.starts_with(candidate.first); });
    if (pattern == std::end(kPatterns)) break;
    rest.remove_prefix(pattern->first.size());
    if (pattern->second != 0) order += pattern->second;
  }
  if (order != "dmy" && order != "mdy" && order != "ymd") {
    throw Error(ErrorCode::kInvalidArgument, Cat("invalid date_format \"", text, '"'),
                "It must start with day, month and year; month, day and year; or year, month and "
                "day.",
                "For example \"DD/MM/YYYY\", \"MDY\" or \"%d.%m.%Y\".");
  }
  const auto place = [&](char part) { return static_cast<int>(order.find(part)); };
  return {place('y'), place('m'), place('d'), !separated && lower != order};
}

DateSpelling RespellDates(std::string_view text, const std::optional<DateFormat>& format,
                          std::string* out) {
  out->clear();
  for (bool may_start = true; !text.empty();) {
    const std::string_view before = text;
    const std::optional<DateParts> parts = may_start ? TakeDate(&text, format) : std::nullopt;
    if (!parts) {
      *out += text[0];
      may_start = !JoinsNext(text[0]);
      text.remove_prefix(1);
      continue;
    }
    if (IsSettled(*parts, format)) {
      *out += before.substr(0, before.size() - text.size());
    } else {
      const std::optional<DateFormat> reading = format ? format : OnlyReading(*parts);
      if (!reading) return DateSpelling::kAmbiguous;
      if (!AppendIsoDate(*parts, *reading, out) && format) return DateSpelling::kNotInFormat;
    }
    // What follows is its time, though 103000 looks like a compact date.
    *out += TakeWhile(&text, [](char byte) { return byte == ' '; });
    may_start = false;
  }
  return DateSpelling::kSettled;
}

}  // namespace carbonlake
