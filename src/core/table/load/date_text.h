// The common spellings of dates and timestamps, and the order of day and month in the others.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace carbonlake {

// Each takes ISO 8601, and gives what PostgreSQL's input function would, or returns false to leave
// the text to that. Texts are readable Buffer::kPaddingBytes past their end.
bool ParseIsoDate(std::string_view text, int64_t* days);
bool ParseIsoTimestamp(std::string_view text, int fraction_digits, int64_t* micros);
// `default_offset_seconds` is for a text without a zone.
bool ParseIsoInstant(std::string_view text, int fraction_digits,
                     std::optional<int> default_offset_seconds, int64_t* micros);

struct DateFormat {
  // Takes "DMY", "DD/MM/YYYY", "%d.%m.%Y %H:%M" and the like. Throws kInvalidArgument.
  static DateFormat Parse(std::string_view text);

  // The place of each among the three.
  int year = 0;
  int month = 1;
  int day = 2;
  bool compact = false;  // Without separators.
};

enum class DateSpelling : uint8_t { kSettled, kAmbiguous, kNotInFormat };

// Copies `text`, with each date in it whose reading would depend on DateStyle put in ISO form.
// Without a format, that takes a date which has only one reading.
DateSpelling RespellDates(std::string_view text, const std::optional<DateFormat>& format,
                          std::string* out);

}  // namespace carbonlake
