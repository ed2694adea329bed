#include "core/table/load/csv_layout.h"

#include <algorithm>
#include <clocale>
#include <cwctype>
#include <map>
#include <span>

#include "core/base/error.h"
#include "core/delta/utf8.h"

namespace carbonlake {
namespace {

// A header is looked for among this many records that are not empty.
constexpr size_t kSampleRecords = 64;

constexpr size_t kMaxNameBytes = 256;

// Lower case, and without what people put between words.
std::string LooseName(std::string_view name) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  static constexpr std::u32string_view kDropped = U" \t\r\n_-.\u00a0\ufeff";
  std::string loose;
  uint32_t code = 0;
  while (const size_t size = delta::DecodeUtf8(name, &code)) {
    name.remove_prefix(size);
    if (kDropped.find(code) != std::u32string_view::npos) continue;
    if (code >= 'A' && code <= 'Z') code += 'a' - 'A';
    delta::AppendUtf8(loose, unicode != nullptr ? towlower_l(code, unicode) : code);
  }
  return loose += name;
}

class ColumnNames {
 public:
  explicit ColumnNames(const std::vector<CsvColumn>& columns) {
    for (int i = 0; i < std::ssize(columns); ++i) {
      exact_[columns[i].name] = i;
      const auto [entry, is_new] = loose_.emplace(LooseName(columns[i].name), i);
      if (!is_new) entry->second = -1;
    }
    loose_.erase("");
  }

  // Negative unless the name is one column's.
  int Find(std::string_view name) const {
    if (name.size() > kMaxNameBytes) return -1;
    for (const std::string_view spelling : {name, TrimBlanks(name)}) {
      if (const auto entry = exact_.find(spelling); entry != exact_.end()) return entry->second;
    }
    const auto entry = loose_.find(LooseName(name));
    return entry != loose_.end() ? entry->second : -1;
  }

 private:
  std::map<std::string_view, int> exact_;
  std::map<std::string, int> loose_;
};

struct SampleRecord {
  std::vector<CsvField> fields;
  size_t num_filled = 0;  // Fields that are not blank.
  size_t width = 0;       // Up to the last of those.
  uint32_t lines_before = 0;
  uint32_t lines_through = 0;
  const char* end = nullptr;
};

// The first records of a file, as one delimiter divides them.
struct CsvSample {
  CsvDialect dialect;
  std::vector<SampleRecord> records;
  size_t header = 0;
  size_t num_names = 0;  // Of columns, in the record that is most like a header.
};

CsvSample TakeSample(std::string_view text, const CsvDialect& dialect, Arena* arena) {
  CsvSample sample{dialect};
  CsvScanner scanner(text, dialect, arena);
  for (uint32_t lines = 0; sample.records.size() < kSampleRecords && scanner.Next();
       lines = scanner.num_line_ends()) {
    SampleRecord record{
        .lines_before = lines, .lines_through = scanner.num_line_ends(), .end = scanner.position()};
    for (size_t i = 0; i < scanner.fields().size(); ++i) {
      if (TrimBlanks(scanner.fields()[i].text()).empty()) continue;
      ++record.num_filled;
      record.width = i + 1;
    }
    if (record.num_filled == 0) continue;
    record.fields.assign(scanner.fields().begin(), scanner.fields().end());
    sample.records.push_back(std::move(record));
  }
  return sample;
}

bool IsNumberLike(const CsvField& field) {
  const std::string_view text = TrimBlanks(field.text());
  return text.find_first_of("0123456789") != std::string_view::npos &&
         text.find_first_not_of("0123456789+-.,:/ ") == std::string_view::npos;
}

// A header names mostly columns; or it names some, has no number, and is the widest record so far.
void FindHeader(const ColumnNames& names, size_t num_columns, CsvSample* sample) {
  size_t widest = 0;
  for (size_t i = 0; i < sample->records.size() && sample->num_names < num_columns; ++i) {
    const SampleRecord& record = sample->records[i];
    const size_t count = std::ranges::count_if(
        record.fields, [&](const CsvField& field) { return names.Find(field.text()) >= 0; });
    const bool plausible =
        2 * count > record.num_filled || count >= 2 ||
        (record.num_filled > widest && std::ranges::none_of(record.fields, IsNumberLike));
    if (plausible && count > sample->num_names) {
      sample->header = i;
      sample->num_names = count;
    }
    widest = std::max(widest, record.num_filled);
  }
}

void CheckFieldCount(size_t count) {
  if (count <= CsvScanner::kMaxFields) return;
  throw Error(ErrorCode::kLimitExceeded,
              Cat("rows have more than ", CsvScanner::kMaxFields, " fields"));
}

// Removes the first line from `text`, and returns it without its end.
std::string_view TakeLine(std::string_view* text) {
  const std::string_view line = text->substr(0, text->find_first_of("\r\n"));
  text->remove_prefix(line.size());
  text->remove_prefix(text->starts_with("\r\n") ? 2 : std::min<size_t>(text->size(), 1));
  return line;
}

class LayoutFinder {
 public:
  LayoutFinder(std::string_view head, const CsvOptions& options)
      : options_(options), names_(options.columns), head_(head), text_(head) {}

  CsvLayout Find() {
    for (uint32_t i = 0; i < options_.skip_lines && !text_.empty(); ++i) SkipLine();
    for (const char delimiter : Delimiters()) {
      samples_.push_back(TakeSample(text_, {delimiter, options_.quote, options_.escape}, &arena_));
      if (options_.header != false) FindHeader(names_, options_.columns.size(), &samples_.back());
    }

    std::vector<int> fields = options_.field_columns;
    const CsvSample* sample = &*std::ranges::max_element(samples_, {}, &CsvSample::num_names);
    if (sample->num_names > 0) {
      CheckTitles(*sample);
      if (fields.empty()) fields = MatchHeader(sample->records[sample->header]);
    } else {
      if (fields.empty()) fields = WritableColumns();
      sample = &ChooseByWidth(fields.size());
    }
    layout_.dialect = sample->dialect;
    layout_.has_header =
        sample->num_names > 0 || (options_.header == true && !sample->records.empty());
    std::span<const SampleRecord> rows = sample->records;
    if (layout_.has_header) {
      SkipHeader(rows[sample->header]);
      rows = rows.subspan(sample->header + 1);
    }
    layout_.data_offset_bytes = text_.data() - head_.data();
    layout_.trim = options_.trim.value_or(layout_.trim);
    AllowTrailingDelimiters(rows, &fields);
    PlaceFields(fields);
    return std::move(layout_);
  }

 private:
  void SkipLine() {
    TakeLine(&text_);
    ++layout_.first_line;
  }

  // In order of preference. Excel's "sep=;" line settles it.
  std::string Delimiters() {
    std::string delimiters = options_.numbers.decimal_comma ? ";\t|," : ",;\t|";
    std::string_view rest = text_;
    if (const std::string_view line = TakeLine(&rest);
        line.size() == 5 && line.starts_with("sep=") && line[4] != options_.quote) {
      SkipLine();
      delimiters = line.substr(4);
    }
    if (options_.delimiter) return {*options_.delimiter};
    std::erase_if(delimiters,
                  [&](char byte) { return byte == options_.quote || byte == options_.escape; });
    return delimiters.empty() ? "," : delimiters;
  }

  uint64_t LineOf(const SampleRecord& record) const {
    return layout_.first_line + record.lines_before;
  }

  // What lies above the header is dropped, so it must not look like rows.
  void CheckTitles(const CsvSample& sample) const {
    const SampleRecord& header = sample.records[sample.header];
    for (const SampleRecord& record : std::span(sample.records).first(sample.header)) {
      const bool has_row_shape = record.fields.size() == header.fields.size() &&
                                 std::ranges::any_of(record.fields, IsNumberLike) &&
                                 2 * record.num_filled > header.num_filled;
      if (record.num_filled < header.num_filled && !has_row_shape) continue;
      throw Error(ErrorCode::kInvalidText,
                  Cat("line ", LineOf(header), " looks like a header, but line ", LineOf(record),
                      " looks like a row"),
                  "",
                  Cat("Set option \"skip_lines\" to ", LineOf(header) - 1,
                      ", or option \"header\" to false if the file has none."));
    }
  }

  std::vector<int> MatchHeader(const SampleRecord& header) const {
    CheckFieldCount(header.fields.size());
    std::vector<int> fields;
    for (const CsvField& field : header.fields) {
      const int column = MatchName(TrimBlanks(field.text()), names_.Find(field.text()), header);
      if (column >= 0 && std::ranges::find(fields, column) != fields.end()) {
        throw Error(ErrorCode::kInvalidText,
                    Cat("the header on line ", LineOf(header), " names column \"",
                        options_.columns[column].name, "\" twice"),
                    "", "Option \"columns\" can say which column each field is for.");
      }
      fields.push_back(column);
    }
    return fields;
  }

  int MatchName(std::string_view name, int column, const SampleRecord& header) const {
    if (column >= 0 && !options_.columns[column].generated) return column;
    const std::string_view shown = name.substr(0, kMaxNameBytes);
    if (!delta::IsValidUtf8(name)) {
      throw Error(ErrorCode::kInvalidText,
                  Cat("the header on line ", LineOf(header), " is not valid UTF-8"), "",
                  "Set option \"encoding\", for example to \"windows-1252\".");
    }
    if (options_.ignore_extra_columns) return CsvOptions::kIgnored;
    if (name.empty()) return CsvOptions::kUnnamed;
    throw Error(ErrorCode::kInvalidText,
                Cat("the header on line ", LineOf(header), " names \"", shown, "\", which is ",
                    column >= 0 ? "a generated column" : "not a column of the table"),
                "",
                "Set option \"ignore_extra_columns\" to leave it out, option \"columns\" to say "
                "which column each field is for, or option \"header\" to false if that is a row.");
  }

  std::vector<int> WritableColumns() const {
    std::vector<int> columns;
    for (int i = 0; i < std::ssize(options_.columns); ++i) {
      if (!options_.columns[i].generated) columns.push_back(i);
    }
    return columns;
  }

  // Without names to go by, the delimiter is the one that most often gives the right width.
  const CsvSample& ChooseByWidth(size_t num_fields) const {
    if (num_fields <= 1) return samples_.front();
    const auto count_fitting = [&](const CsvSample& sample) {
      return std::ranges::count_if(sample.records, [&](const SampleRecord& record) {
        return record.width <= num_fields && record.fields.size() >= num_fields;
      });
    };
    const CsvSample& best = *std::ranges::max_element(samples_, {}, count_fitting);
    if (count_fitting(best) == 0) {
      return *std::ranges::max_element(samples_, {}, [](const CsvSample& sample) {
        return sample.records.empty() ? SIZE_MAX : sample.records.front().fields.size();
      });
    }
    for (const CsvSample& other : samples_) {
      if (&other == &best || count_fitting(other) < count_fitting(best)) continue;
      // With decimal commas, the commas are accounted for.
      if (options_.numbers.decimal_comma && other.dialect.delimiter == ',') continue;
      throw Error(ErrorCode::kInvalidText, "cannot tell which character separates the fields",
                  Cat("Both \"", best.dialect.delimiter, "\" and \"", other.dialect.delimiter,
                      "\" give ", num_fields, " fields."),
                  "Set option \"delimiter\".");
    }
    return best;
  }

  // A header with a space after each delimiter shows that those in the rows are no data either.
  void SkipHeader(const SampleRecord& header) {
    const auto later = std::span(header.fields).first(header.width).subspan(1);
    layout_.trim = !later.empty() && std::ranges::all_of(later, [](const CsvField& field) {
      return !field.quoted && field.text().starts_with(' ');
    });
    layout_.first_line += header.lines_through;
    text_.remove_prefix(header.end - text_.data());
  }

  // Empty fields at the end are accepted only if every row has them. In a single row they are more
  // likely the work of a stray delimiter, which has shifted the values.
  static void AllowTrailingDelimiters(std::span<const SampleRecord> rows,
                                      std::vector<int>* fields) {
    if (rows.empty() || rows[0].fields.size() <= fields->size()) return;
    const bool all_alike = std::ranges::all_of(rows, [&](const SampleRecord& row) {
      return row.fields.size() == rows[0].fields.size() && row.width <= fields->size();
    });
    if (all_alike) fields->resize(rows[0].fields.size(), CsvOptions::kUnnamed);
  }

  void PlaceFields(const std::vector<int>& fields) {
    CheckFieldCount(fields.size());
    std::vector<int>& columns = layout_.columns;
    std::ranges::copy_if(fields, std::back_inserter(columns), [](int field) { return field >= 0; });
    std::ranges::sort(columns);
    for (const int field : fields) {
      const auto place = std::ranges::lower_bound(columns, field) - columns.begin();
      layout_.field_places.push_back(field >= 0 ? static_cast<int>(place) : field);
    }
  }

  const CsvOptions& options_;
  const ColumnNames names_;
  const std::string_view head_;
  std::string_view text_;  // What is not yet accounted for.
  Arena arena_;
  std::vector<CsvSample> samples_;
  CsvLayout layout_;
};

}  // namespace

CsvLayout RecognizeLayout(std::string_view head, const CsvOptions& options) {
  return LayoutFinder(head, options).Find();
}

}  // namespace carbonlake
