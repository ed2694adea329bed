#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "core/table/load/csv_batch.h"

namespace carbonlake {
namespace {

using CsvRecords = std::vector<std::vector<std::string>>;

// A copy whose padding would change the result if it were taken for text.
class PaddedCsv {
 public:
  explicit PaddedCsv(std::string_view text)
      : bytes_(std::string(text) + "\"\n7," + std::string(Buffer::kPaddingBytes - 4, '.')) {}

  std::string_view text() const { return {bytes_.data(), bytes_.size() - Buffer::kPaddingBytes}; }

 private:
  std::string bytes_;
};

CsvRecords SplitCsv(std::string_view text, const CsvDialect& dialect, uint32_t* num_line_ends) {
  const PaddedCsv padded(text);
  Arena arena;
  CsvScanner scanner(padded.text(), dialect, &arena);
  CsvRecords records;
  while (scanner.Next()) {
    records.emplace_back();
    for (const CsvField& field : scanner.fields()) records.back().emplace_back(field.text());
  }
  *num_line_ends += scanner.num_line_ends();
  return records;
}

std::string RandomCsv(std::mt19937& random, const std::vector<std::string>& parts) {
  std::string text;
  for (size_t count = random() % 150; count > 0; --count) text += parts[random() % parts.size()];
  return text;
}

TEST(CsvScanner, SplitsFieldsAndCountsLines) {
  uint32_t lines = 0;
  EXPECT_EQ(SplitCsv("a,\"b,\r\n\"\"\"\r\n 5\" ,  \"c\" \r\r,", {}, &lines),
            (CsvRecords{{"a", "b,\r\n\""}, {" 5\" ", "c"}, {""}, {"", ""}}));
  EXPECT_EQ(lines, 4);
  EXPECT_EQ(SplitCsv(R"('a\'\\\b';"c)", {';', '\'', '\\'}, &lines),
            (CsvRecords{{R"(a'\\b)", "\"c"}}));
}

// Threads parse pieces apart, so a cut must never change a field or a line number.
TEST(CsvScanner, PiecesGiveWhatTheWholeDoes) {
  std::mt19937 random(1);
  const std::vector<CsvDialect> dialects = {
      {}, {',', '"', '\\'}, {' ', '"', '"'}, {.quote = CsvDialect::kNoQuote}};
  size_t num_cuts = 0;
  for (int round = 0; round < 4000; ++round) {
    const CsvDialect& dialect = dialects[round % dialects.size()];
    const std::string text = RandomCsv(random, {"a", "bcd", ",", ",", "\"", "\n", "\r", " ", "\\"});
    const size_t cut = WholeRecordsBytes(text.substr(0, random() % (text.size() + 1)), dialect);
    num_cuts += cut > 0 ? 1 : 0;
    uint32_t whole_lines = 0;
    uint32_t piece_lines = 0;
    CsvRecords pieces = SplitCsv(text.substr(0, cut), dialect, &piece_lines);
    for (const auto& record : SplitCsv(text.substr(cut), dialect, &piece_lines)) {
      pieces.push_back(record);
    }
    ASSERT_EQ(pieces, SplitCsv(text, dialect, &whole_lines)) << text;
    ASSERT_EQ(piece_lines, whole_lines) << text;
  }
  EXPECT_GT(num_cuts, 2000);
}

TEST(CsvBatch, AnyTextGivesRowsOrFaults) {
  CsvOptions options;
  options.columns = {{.name = "a", .kind = TextKind::kNumber, .type = Type::Decimal(4, 2)},
                     {.name = "b", .kind = TextKind::kDates, .type = Type::Of(TypeId::kDate)}};
  std::mt19937 random(2);
  size_t num_faults = 0;
  size_t num_numbers = 0;
  for (int round = 0; round < 2000; ++round) {
    options.numbers = {round % 2 == 0, round % 3 == 0 ? " " : ""};
    const PaddedCsv csv(RandomCsv(random, {"a",
                                           "b",
                                           ",",
                                           ",",
                                           ";",
                                           "\n",
                                           "\n",
                                           "\"",
                                           "1",
                                           "25",
                                           ".",
                                           "/",
                                           "-",
                                           "2024",
                                           " ",
                                           "\xff",
                                           {'\0'}}));
    CsvLayout layout;
    try {
      layout = RecognizeLayout(csv.text(), options);
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), ErrorCode::kInvalidText);
      continue;
    }
    CsvBatch batch;
    batch.Parse(csv.text().substr(layout.data_offset_bytes), layout, options);
    for (const CsvBatch::Row& row : batch.rows()) {
      if (row.fault != CsvFault::kNone) {
        ++num_faults;
        ASSERT_NE(DescribeFault(row.fault, row.text, row.faulty_field, layout).hint(), "");
      } else if (layout.columns[0] == 0 && row.num_unfinished == 0 && !batch.cells(row)->is_null) {
        ++num_numbers;
        ASSERT_LT(std::abs(batch.cells(row)->int64), 10'000);
      }
    }
  }
  EXPECT_GT(num_faults, 100);
  EXPECT_GT(num_numbers, 0);
}

}  // namespace
}  // namespace carbonlake
