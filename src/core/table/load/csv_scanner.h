// Splits CSV text into records and fields. It takes any bytes, and depends on nothing but base.
//
// A record ends at LF, CRLF or CR. A quote opens a field only at its start, spaces aside, and is an
// ordinary character elsewhere.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/arena.h"

namespace carbonlake {

struct CsvDialect {
  static constexpr int kNoQuote = 256;

  char delimiter = ',';
  int quote = '"';   // An ASCII character, or kNoQuote.
  int escape = '"';  // Within quotes, makes the quote or itself an ordinary character.
};

struct CsvField {
  const char* data;
  uint32_t size;
  bool quoted;

  std::string_view text() const { return {data, size}; }
};

enum class CsvDamage : uint8_t { kNone, kTextAfterQuote, kUnclosedQuote };

// The size of the longest start of `text` that is whole records, whatever follows `text`.
size_t WholeRecordsBytes(std::string_view text, const CsvDialect& dialect);

std::string_view TrimBlanks(std::string_view text);

// Not thread-safe.
class CsvScanner {
 public:
  // A record with more gives just one more.
  static constexpr size_t kMaxFields = 16384;

  // `text` starts with a record, is under 4 GB, and is readable Buffer::kPaddingBytes past its end.
  // Fields point into it, or into `arena` if they had escapes.
  CsvScanner(std::string_view text, const CsvDialect& dialect, Arena* arena);

  // Moves to the next record, which has at least one field. False at the end.
  bool Next();

  std::span<const CsvField> fields() const { return {fields_.data(), num_fields_}; }
  std::string_view record() const { return record_; }  // Without its line end.

  // The record's first flaw, and the field that has it.
  CsvDamage damage() const { return damage_; }
  size_t damaged_field() const { return damaged_field_; }

  // What has been passed so far. Line ends within quotes count too.
  uint32_t num_line_ends() const { return num_line_ends_; }
  const char* position() const { return position_; }

 private:
  // Walks over the delimiters and line ends, and then gives the end of the text.
  struct Stops {
    const char* Next();
    void Load();

    const char* block;
    const char* end;
    uint64_t mask;  // A bit for each stop that remains in the block.
    char delimiter;
  };

  // Sets `field`, and returns the stop after it.
  const char* TakeQuoted(const char* opening, size_t index, CsvField* field);
  void Damage(CsvDamage damage, size_t index);

  const CsvDialect dialect_;
  Arena& arena_;
  const char* position_;
  Stops stops_;
  std::vector<CsvField> fields_;
  size_t num_fields_ = 0;
  std::string_view record_;
  CsvDamage damage_ = CsvDamage::kNone;
  size_t damaged_field_ = 0;
  uint32_t num_line_ends_ = 0;
};

}  // namespace carbonlake
