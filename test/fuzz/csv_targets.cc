// The target for CSV files.
#include <algorithm>
#include <bit>
#include <cerrno>

#include "core/table/load/csv_batch.h"
#include "core/table/load/csv_file.h"
#include "fuzz/targets.h"

namespace carbonlake::fuzz {
namespace {

// A few compressed bytes can rightly stand for many more.
constexpr int kMostPieces = 3;

std::vector<CsvColumn> Columns() {
  const auto number = [](const char* name, Type type) {
    return CsvColumn{.name = name, .kind = TextKind::kNumber, .type = std::move(type)};
  };
  const auto dates = [](const char* name, TypeId type, int digits) {
    return CsvColumn{
        .name = name, .kind = TextKind::kDates, .type = Type::Of(type), .fraction_digits = digits};
  };
  return {number("a", Type::Decimal(38, 2)),
          dates("b", TypeId::kDate, 6),
          {.name = "c", .type = Type::Of(TypeId::kString), .max_bytes = 20},
          number("d", Type::Of(TypeId::kInt64)),
          number("e", Type::Of(TypeId::kDouble)),
          dates("f", TypeId::kTimestamp, 6),
          number("g", Type::Decimal(18, 4)),
          number("h", Type::Of(TypeId::kFloat)),
          {.name = "i", .kind = TextKind::kOther, .type = Type::Of(TypeId::kBool)},
          dates("j", TypeId::kTimestampNtz, 3),
          {.name = "k", .kind = TextKind::kDates, .host_checks_null = true},
          {.name = "l", .generated = true}};
}

CsvOptions ChooseOptions(uint32_t bits) {
  const auto take = [&bits] { return (std::exchange(bits, bits >> 1) & 1) != 0; };
  CsvOptions options{.columns = Columns(), .zone_offset_seconds = 3600};
  options.numbers.decimal_comma = take();
  if (take()) options.numbers.thousands = options.numbers.decimal_comma ? " " : ",";
  if (take()) options.escape = '\\';
  if (take()) options.date_format = DateFormat::Parse("DD.MM.YYYY");
  if (take()) options.date_format = DateFormat::Parse("MMDDYY");
  if (take()) options.quote = options.escape = CsvDialect::kNoQuote;
  if (take()) options.delimiter = ' ';
  if (take()) options.null_texts = {"NA", "\\N"};
  if (take()) options.field_columns = {3, CsvOptions::kIgnored, 2};
  if (take()) options.header = (bits & 1) != 0;
  if (take()) options.encoding = "SJIS";
  options.skip_lines = take() ? 2 : 0;
  options.quoted_nulls = options.keep_empty_rows = take();
  options.ignore_extra_columns = take();
  options.ascii_only = take();
  return options;
}

void Require(bool holds) {
  if (!holds) std::abort();
}

// PostgreSQL reads these types as the C library does. `padded` has a Buffer's padding.
void CompareWithLibc(std::string_view padded) {
  const std::string text(padded);
  char* end = nullptr;
  const auto took_all = [&] { return end == text.data() + text.size(); };
  const auto same = [](double a, double b) {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
  };
  errno = 0;
  if (int64_t integer = 0; ParseIntegerText(padded, INT64_MAX, &integer)) {
    Require(integer == std::strtoll(text.c_str(), &end, 10) && errno == 0 && took_all());
  }
  if (double real = 0; ParseDoubleText(padded, &real)) {
    Require(same(real, std::strtod(text.c_str(), &end)) && took_all());
  }
  if (double real = 0; ParseFloatText(padded, &real)) {
    Require(same(real, std::strtof(text.c_str(), &end)) && took_all());
  }
}

void CompareDecimals(std::string_view padded) {
  const int scale = static_cast<int>(padded.size() % 5);
  int64_t narrow = 0;
  Int128 wide = 0;
  if (ParseDecimalText(padded, 6, scale, &narrow) && ParseDecimalText(padded, 6, scale, &wide)) {
    Require(narrow == wide);
  }
  Require(std::abs(narrow) < 1'000'000);
}

void CheckFields(std::string_view text, const CsvDialect& dialect) {
  Arena arena;
  for (CsvScanner scanner(text, dialect, &arena); scanner.Next();) {
    for (const CsvField& field : scanner.fields()) {
      CompareWithLibc(field.text());
      CompareDecimals(field.text());
    }
  }
}

// Threads parse pieces apart, so a cut must change no row.
void CheckCut(std::string_view text, const CsvLayout& layout, const CsvOptions& options,
              const CsvBatch& whole) {
  const size_t cut = WholeRecordsBytes(text.substr(0, text.size() / 2), layout.dialect);
  CsvBatch head;
  CsvBatch tail;
  head.Parse(text.substr(0, cut), layout, options);
  tail.Parse(text.substr(cut), layout, options);
  Require(head.num_line_ends() + tail.num_line_ends() == whole.num_line_ends());
  std::vector<CsvBatch::Row> rows(head.rows().begin(), head.rows().end());
  rows.insert(rows.end(), tail.rows().begin(), tail.rows().end());
  Require(std::ranges::equal(rows, whole.rows(), [](const auto& a, const auto& b) {
    return a.text == b.text && a.fault == b.fault && a.num_unfinished == b.num_unfinished;
  }));
}

}  // namespace

// The first two bytes choose the options.
void Csv(std::string_view bytes) {
  if (bytes.size() < sizeof(uint16_t)) return;
  const CsvOptions options = ChooseOptions(LoadUnaligned<uint16_t>(bytes.data()));
  bytes.remove_prefix(sizeof(uint16_t));
  const std::shared_ptr<ObjectStore> store = StoreOf(bytes);
  uint64_t read_bytes = 0;
  CsvFile file(OpenText(*store, {"/file", bytes.size()}, options.encoding, &read_bytes), options);
  const CsvLayout& layout = *file.layout();
  Buffer buffer;
  for (int piece = 0; piece < kMostPieces && !file.at_end(); ++piece) {
    // A copy, so that a read past the padding is caught.
    const std::string_view read = file.NextPiece(&buffer);
    std::vector<char> padded(read.size() + Buffer::kPaddingBytes, '7');
    const std::string_view text(padded.data(), read.copy(padded.data(), read.size()));
    CsvBatch batch;
    batch.Parse(text, layout, options);
    for (const CsvBatch::Row& row : batch.rows()) {
      if (row.fault != CsvFault::kNone)
        DescribeFault(row.fault, row.text, row.faulty_field, layout);
    }
    CheckCut(text, layout, options, batch);
    CheckFields(text, layout.dialect);
  }
}

}  // namespace carbonlake::fuzz
