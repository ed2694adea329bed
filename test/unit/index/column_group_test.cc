#include "core/index/column_group.h"

#include "core/index/carbon_index.h"
#include "unit/table/write_fixture.h"

namespace carbonlake {
namespace {

class ColumnGroupTest : public WriteTest {
 protected:
  ColumnGroupTest() {
    schema_ = {Column("n", TypeId::kInt64), Column("s", TypeId::kString),
               Column("x", TypeId::kDouble), Column("d", Type::Decimal(30, 2))};
    options_.column_groups = {{3, 1, 0}, {2}};
    options_.blocklet_rows = 9000;
    for (int64_t i = 0; i < 10'000; ++i) {
      rows_.push_back(
          {i % 11 == 0 ? Value() : Int128{i % 2 == 0 ? INT64_MIN + i : i},
           i % 7 == 0 ? Value() : Cat("row ", i, std::string(i == 50 ? 99'000 : i % 9, 'x')),
           i % 5 == 0   ? -0.0
           : i % 5 == 1 ? double{NAN}
                        : static_cast<double>(i) / 3,
           i % 3 == 0 ? Value() : -i * PowerOfTen(24)});
    }
  }

  void OpenFile(const std::string& path) {
    file_ = Open(path);
    index_ = CarbonIndex::Open(*file_, &counters_);
  }

  // Every row, from the groups.
  std::vector<Row> ReadGroups() {
    std::vector<Row> rows(rows_.size());
    for (const int row_group : {0, 1}) {
      const auto first = index_->column_groups().at(0)->Open(row_group, &counters_);
      const auto second = index_->column_groups().at(1)->Open(row_group, &counters_);
      int field = 0;
      for (const auto& [group, column] :
           {std::pair(first.get(), 2), {first.get(), 1}, {second.get(), 0}, {first.get(), 0}}) {
        const auto stored =
            file_->Bind(schema_, {field}, schema_[field].type, parquet::Matching::kByName);
        ReadColumn(
            group->Open(column, [&] { return stored->Open(row_group, false, &counters_); }).get(),
            std::span(rows).subspan(size_t{9000} * row_group, file_->num_rows(row_group)));
        ++field;
      }
    }
    return rows;
  }

  std::vector<Row> rows_;
  std::shared_ptr<parquet::FileReader> file_;
  std::shared_ptr<const CarbonIndex> index_;
  parquet::ReadCounters counters_;
};

TEST_F(ColumnGroupTest, HoldsEveryValueUnderEachCodec) {
  for (const auto codec :
       {parquet::Codec::kZstd, parquet::Codec::kSnappy, parquet::Codec::kUncompressed}) {
    options_.codec = codec;
    const Files files = Write(rows_);
    OpenFile(files[0]->object.key);
    EXPECT_TRUE(Same(ReadGroups(), rows_));
    EXPECT_EQ(counters_.pages_read, 0);
    EXPECT_TRUE(Same(Read(*file_), rows_));
  }
}

TEST_F(ColumnGroupTest, ScatteredRowsTakeOneSmallBlockEachForAllColumns) {
  options_.codec = parquet::Codec::kSnappy;
  const Files files = Write(rows_);
  OpenFile(files[0]->object.key);
  const auto rows = index_->column_groups()[0]->Open(0, &counters_);
  const std::vector<uint32_t> offsets = {0, 7999};
  counters_ = {};
  Vector out;
  for (const auto& [column, field] : {std::pair(0, 3), {1, 1}, {2, 0}}) {
    rows->Open(column, nullptr)->Read({1000, 2, offsets.data()}, &out);
    EXPECT_TRUE(out.Get(0) == rows_[1000][field] && out.Get(1) == rows_[8999][field]);
  }
  EXPECT_LT(counters_.bytes_read, 12'000);
}

TEST_F(ColumnGroupTest, ADamagedBlockIsReadFromTheColumns) {
  options_.codec = parquet::Codec::kUncompressed;
  const Files files = Write(rows_);
  std::string bytes = ReadObject(*LocalStore(), files[0]->object);
  bytes[bytes.rfind("row 5001")] ^= 1;
  folder_.Write("damaged", bytes);
  OpenFile(folder_.Key("damaged"));
  EXPECT_TRUE(Same(ReadGroups(), rows_));
  EXPECT_GT(counters_.pages_read, 0);
  EXPECT_EQ(TakeWarnings().size(), 1);
}

}  // namespace
}  // namespace carbonlake
