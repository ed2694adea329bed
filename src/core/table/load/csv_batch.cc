#include "core/table/load/csv_batch.h"

#include <simdjson.h>

#include <algorithm>

namespace carbonlake {

enum class FieldUse : uint8_t {
  kString,
  kInteger,
  kDecimal,
  kWideDecimal,
  kDouble,
  kFloat,
  kBool,
  kDate,
  kTimestamp,
  kInstant,
  kHost,
  kIgnored,
  kUnnamed,
};

// What to do with one field of each record.
struct FieldPlan {
  FieldUse use = FieldUse::kHost;
  uint8_t precision = 0;
  uint8_t scale = 0;  // Or a timestamp's digits.
  bool empty_is_null = false;
  uint16_t place = 0;
  uint64_t max = 0;  // Of an integer, or of a string's size.
  const CsvColumn* column = nullptr;
};

namespace {

FieldUse UseOfType(const Type& type) {
  switch (type.id) {
    case TypeId::kString:
      return FieldUse::kString;
    case TypeId::kInt16:
    case TypeId::kInt32:
    case TypeId::kInt64:
      return FieldUse::kInteger;
    case TypeId::kDecimal:
      return type.kind() == Kind::kInt64 ? FieldUse::kDecimal : FieldUse::kWideDecimal;
    case TypeId::kDouble:
      return FieldUse::kDouble;
    case TypeId::kFloat:
      return FieldUse::kFloat;
    case TypeId::kBool:
      return FieldUse::kBool;
    case TypeId::kDate:
      return FieldUse::kDate;
    case TypeId::kTimestampNtz:
      return FieldUse::kTimestamp;
    case TypeId::kTimestamp:
      return FieldUse::kInstant;
    default:
      return FieldUse::kHost;
  }
}

FieldPlan PlanField(int place, const CsvLayout& layout, const CsvOptions& options) {
  if (place < 0) return {place == CsvOptions::kIgnored ? FieldUse::kIgnored : FieldUse::kUnnamed};
  const CsvColumn& column = options.columns[layout.columns[place]];
  FieldPlan plan{.empty_is_null = column.kind != TextKind::kText ||
                                  std::ranges::count(options.null_texts, "") > 0,
                 .place = static_cast<uint16_t>(place),
                 .column = &column};
  if (!column.type) return plan;
  const Type& type = *column.type;
  plan.use = UseOfType(type);
  plan.precision = type.precision;
  plan.scale = type.id == TypeId::kDecimal ? type.scale : column.fraction_digits;
  plan.max = type.id == TypeId::kInt16   ? INT16_MAX
             : type.id == TypeId::kInt32 ? INT32_MAX
             : type.id == TypeId::kInt64 ? INT64_MAX
                                         : column.max_bytes;
  return plan;
}

bool ParseBoolText(std::string_view text, int64_t* out) {
  if (text.size() > 5 || text.empty()) return false;
  const auto word_of = [](std::string_view word) {
    uint64_t bytes = 0;
    for (const char byte : word) bytes = bytes >> 8 | static_cast<uint64_t>(byte) << 56;
    return bytes;
  };
  const uint64_t bytes = LoadUnaligned<uint64_t>(text.data()) << (64 - 8 * text.size());
  const uint64_t lower = bytes | (bytes & 0x4040'4040'4040'4040) >> 1;
  const bool is_true =
      (lower == word_of("true")) | (lower == word_of("t")) | (lower == word_of("1"));
  *out = is_true ? 1 : 0;
  return is_true | (lower == word_of("false")) | (lower == word_of("f")) | (lower == word_of("0"));
}

bool IsAsciiText(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; });
}

CsvFault CheckBytes(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return CsvFault::kZeroByte;
  return simdjson::validate_utf8(text.data(), text.size()) ? CsvFault::kNone : CsvFault::kEncoding;
}

}  // namespace

class CsvBatch::Parser {
 public:
  Parser(std::string_view text, const CsvLayout& layout, const CsvOptions& options, CsvBatch* batch)
      : layout_(layout),
        options_(options),
        batch_(*batch),
        scanner_(text, layout.dialect, &batch->arena_),
        has_bad_bytes_(CheckBytes(text) != CsvFault::kNone) {
    const bool has_null_words =
        std::ranges::any_of(options.null_texts, [](const auto& word) { return !word.empty(); });
    is_plain_ = !has_bad_bytes_ && !has_null_words && !layout.trim && !options.quoted_nulls &&
                options.numbers.plain() && (!options.ascii_only || IsAsciiText(text));
    for (const int place : layout.field_places) plans_.push_back(PlanField(place, layout, options));
    for (const FieldPlan& plan : plans_) {
      is_plain_ &= plan.column == nullptr || !plan.column->host_checks_null;
    }
  }

  void Run() {
    for (uint32_t lines = 0; scanner_.Next(); lines = scanner_.num_line_ends()) {
      if (IsDropped()) continue;
      const size_t end_cell = num_cells_ + layout_.columns.size();
      if (end_cell > batch_.cells_.size()) batch_.cells_.resize(end_cell + end_cell / 4);
      Row row{.text = scanner_.record(),
              .lines_before = lines,
              .first_cell = static_cast<uint32_t>(num_cells_),
              .first_unfinished = static_cast<uint32_t>(batch_.unfinished_.size())};
      CheckShape(&row);
      if (row.fault == CsvFault::kNone) ParseFields(&row);
      if (row.fault == CsvFault::kNone) num_cells_ = end_cell;
      row.num_unfinished = batch_.unfinished_.size() - row.first_unfinished;
      batch_.rows_.push_back(row);
    }
    batch_.num_line_ends_ = scanner_.num_line_ends();
  }

 private:
  // Spreadsheets write an empty row as bare delimiters, which is also how COPY writes NULLs. DOS
  // ends a file with Ctrl-Z.
  bool IsDropped() {
    const std::span<const CsvField> fields = scanner_.fields();
    const auto is_blank = [](const CsvField& field) {
      return !field.quoted && TrimBlanks(field.text()).empty();
    };
    if (!std::ranges::all_of(fields, is_blank)) return scanner_.record() == "\x1a";
    if (fields.size() != plans_.size()) return true;
    if (!options_.keep_empty_rows) ++batch_.num_empty_rows_;
    return !options_.keep_empty_rows;
  }

  void CheckShape(Row* row) const {
    const size_t count = scanner_.fields().size();
    if (scanner_.damage() != CsvDamage::kNone) {
      const bool spans_lines = row->text.find_first_of("\r\n") != std::string_view::npos;
      row->fault = scanner_.damage() == CsvDamage::kUnclosedQuote ? CsvFault::kUnclosedQuote
                   : spans_lines                                  ? CsvFault::kRunawayQuote
                                                                  : CsvFault::kTextAfterQuote;
      row->faulty_field = scanner_.damaged_field();
    } else if (count > plans_.size()) {
      row->fault = CsvFault::kTooManyFields;
      row->faulty_field = plans_.size();
    } else if (!std::ranges::all_of(std::span(plans_).subspan(count), [](const FieldPlan& plan) {
                 return plan.use == FieldUse::kUnnamed;
               })) {
      row->fault = CsvFault::kTooFewFields;
      row->faulty_field = count;
    }
  }

  void ParseFields(Row* row) {
    const std::span<const CsvField> fields = scanner_.fields();
    const FieldPlan* plans = plans_.data();
    Cell* cells = batch_.cells(*row);
    const bool is_plain = is_plain_;
    for (size_t i = 0; i < fields.size(); ++i) {
      const FieldPlan& plan = plans[i];
      if (is_plain && ParsePlain(plan, fields[i], cells)) [[likely]]
        continue;
      row->fault = ParseCarefully(plan, fields[i], cells);
      if (row->fault == CsvFault::kNone) continue;
      row->faulty_field = i;
      return;
    }
  }

  [[gnu::always_inline]] bool ParsePlain(const FieldPlan& plan, const CsvField& field,
                                         Cell* cells) const {
    if (plan.use >= FieldUse::kIgnored) return false;
    Cell* cell = &cells[plan.place];
    // No branch on a string's being NULL, which is hard to predict.
    cell->is_null = (field.size == 0) & !field.quoted & plan.empty_is_null;
    if (plan.use != FieldUse::kString && cell->is_null) return true;
    return ParseValue(plan, field.text(), cell);
  }

  [[gnu::always_inline]] bool ParseValue(const FieldPlan& plan, std::string_view text,
                                         Cell* cell) const {
    if (plan.use == FieldUse::kString) {
      cell->bytes = {text.size(), text.data()};
      return text.size() <= plan.max;
    }
    if (plan.use == FieldUse::kInteger) return ParseIntegerText(text, plan.max, &cell->int64);
    switch (plan.use) {
      case FieldUse::kDecimal:
        return ParseDecimalText(text, plan.precision, plan.scale, &cell->int64);
      case FieldUse::kWideDecimal: {
        Int128 value = 0;
        const bool parsed = ParseDecimalText(text, plan.precision, plan.scale, &value);
        cell->int128 = value;
        return parsed;
      }
      case FieldUse::kDouble:
        return ParseDoubleText(text, &cell->real);
      case FieldUse::kFloat:
        return ParseFloatText(text, &cell->real);
      case FieldUse::kBool:
        return ParseBoolText(text, &cell->int64);
      case FieldUse::kDate:
        return ParseIsoDate(text, &cell->int64);
      case FieldUse::kTimestamp:
        return ParseIsoTimestamp(text, plan.scale, &cell->int64);
      case FieldUse::kInstant:
        return ParseIsoInstant(text, plan.scale, options_.zone_offset_seconds, &cell->int64);
      default:
        return false;
    }
  }

  [[gnu::noinline]] CsvFault ParseCarefully(const FieldPlan& plan, const CsvField& field,
                                            Cell* cells) {
    if (plan.use == FieldUse::kIgnored) return CsvFault::kNone;
    if (plan.use == FieldUse::kUnnamed) {
      return TrimBlanks(field.text()).empty() ? CsvFault::kNone : CsvFault::kUnnamedValue;
    }
    if (const CsvFault fault = has_bad_bytes_ ? CheckBytes(field.text()) : CsvFault::kNone;
        fault != CsvFault::kNone) {
      return fault;
    }
    const CsvColumn& column = *plan.column;
    const bool is_text = column.kind == TextKind::kText;
    const bool trims = column.kind == TextKind::kNumber || column.kind == TextKind::kDates ||
                       (layout_.trim && !field.quoted);
    std::string_view text = trims ? TrimBlanks(field.text()) : field.text();

    Cell* cell = &cells[plan.place];
    cell->is_null = (!is_text && TrimBlanks(text).empty()) ||
                    ((!field.quoted || options_.quoted_nulls || trims) &&
                     std::ranges::find(options_.null_texts, text) != options_.null_texts.end());
    if (cell->is_null) {
      if (column.host_checks_null) batch_.unfinished_.push_back(plan.place);
      return CsvFault::kNone;
    }
    if (column.kind == TextKind::kDates && ParseValue(plan, text, cell)) return CsvFault::kNone;
    if (const CsvFault fault = Respell(column.kind, &text); fault != CsvFault::kNone) return fault;
    if ((options_.ascii_only && !IsAsciiText(text)) || !ParseValue(plan, text, cell)) {
      cell->bytes = {text.size(), text.data()};
      batch_.unfinished_.push_back(plan.place);
    }
    return CsvFault::kNone;
  }

  // Puts the text in a form that means the same under any setting of the host's.
  CsvFault Respell(TextKind kind, std::string_view* text) {
    if (kind == TextKind::kDates) {
      const DateSpelling spelling = RespellDates(*text, options_.date_format, &respelled_);
      if (spelling == DateSpelling::kAmbiguous) return CsvFault::kAmbiguousDate;
      if (spelling == DateSpelling::kNotInFormat) return CsvFault::kDateFormat;
    } else if (kind == TextKind::kNumber && !options_.numbers.plain()) {
      if (!RespellNumber(*text, options_.numbers, &respelled_)) return CsvFault::kNumberStyle;
    } else {
      return CsvFault::kNone;
    }
    if (respelled_ != *text) *text = batch_.arena_.Copy(respelled_);
    return CsvFault::kNone;
  }

  const CsvLayout& layout_;
  const CsvOptions& options_;
  CsvBatch& batch_;
  CsvScanner scanner_;
  const bool has_bad_bytes_;
  bool is_plain_ = false;  // Whether a field that parses as it stands needs no second look.
  std::vector<FieldPlan> plans_;
  size_t num_cells_ = 0;
  std::string respelled_;
};

void CsvBatch::Parse(std::string_view text, const CsvLayout& layout, const CsvOptions& options) {
  rows_.clear();
  unfinished_.clear();
  arena_.Clear();
  num_empty_rows_ = 0;
  Parser(text, layout, options, this).Run();
}

size_t CsvBatch::memory_bytes() const {
  return rows_.capacity() * sizeof(Row) + cells_.capacity() * sizeof(Cell) +
         unfinished_.capacity() * sizeof(uint16_t) + arena_.size_bytes();
}

}  // namespace carbonlake
