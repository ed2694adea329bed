#include "core/index/carbon_index.h"

#include "core/index/sort_key.h"
#include "unit/table/write_fixture.h"

namespace carbonlake {
namespace {

using namespace std::string_literals;

TEST(SortKey, MatchesTheExampleOfTheFormat) {
  const std::vector<Type> types = {Type::Of(TypeId::kString), Type::Of(TypeId::kInt32),
                                   Type::Of(TypeId::kDouble)};
  const std::vector<Value> values = {"ab", Int128{-2}, Value()};
  const std::string key = EncodeKey(values, types);
  EXPECT_EQ(key, "\1ab\0\0\1\x7f\xff\xff\xff\xff\xff\xff\xfe\2"s);
  EXPECT_TRUE(DecodeKey(key, types) == values);
  for (const std::string& bad :
       {key.substr(0, 4), key.substr(0, 9), key + "\2", "\3"s, "\1\0\1"s}) {
    EXPECT_FALSE(DecodeKey(bad, types));
  }
}

TEST(SortKey, OrdersAsPostgresDoesAndDecodes) {
  const auto expect_ascending = [](const Type& type, const std::vector<Value>& values) {
    std::string last;
    for (const Value& value : values) {
      const std::string key = EncodeKey({&value, 1}, {&type, 1});
      EXPECT_LT(last, key);
      const Value decoded = DecodeKey(key, {&type, 1}).value_or(std::vector<Value>()).at(0);
      EXPECT_TRUE(IsNull(value) ? IsNull(decoded) : Compare(decoded, value) == 0);
      last = key;
    }
  };
  const double infinity = INFINITY;
  const Type real = Type::Of(TypeId::kDouble);
  expect_ascending(real, {-infinity, -1.5, -5e-324, 0.0, 2.0, infinity, -double{NAN}, Value()});
  expect_ascending(Type::Of(TypeId::kBinary),
                   {"", "\0"s, "\0\0"s, "\0\xff"s, "a", "\xff", Value()});
  expect_ascending(Type::Of(TypeId::kInt64), {Int128{INT64_MIN}, Int128{0}, Int128{INT64_MAX}});
  expect_ascending(Type::Decimal(38, 0), {-PowerOfTen(37), Int128{-1}, Int128{1}, PowerOfTen(37)});
  EXPECT_EQ(EncodeKey(std::vector<Value>{-0.0}, {&real, 1}),
            EncodeKey(std::vector<Value>{0.0}, {&real, 1}));
}

class Index : public WriteTest {
 protected:
  Index() {
    schema_ = {Column("n", Type::Decimal(20, 3)), Column("s", TypeId::kString)};
    options_.sort_columns = {1, 0};
  }

  std::shared_ptr<const CarbonIndex> OpenIndex(const std::string& path) {
    file_ = Open(path);
    return CarbonIndex::Open(*file_, &counters_);
  }

  static std::vector<Row> MakeRows(int count) {
    std::vector<Row> rows(count);
    for (int i = 0; i < count; ++i)
      rows[i] = {Int128{-i}, i % 9 == 0 ? Value() : Cat("key ", i % 5)};
    return rows;
  }

  static bool Spans(const KeyRange* range, const Row& first, const Row& last) {
    return range != nullptr && range->start == Row{first[1], first[0]} &&
           range->end == Row{last[1], last[0]};
  }

  std::shared_ptr<parquet::FileReader> file_;
  parquet::ReadCounters counters_;
};

TEST_F(Index, HoldsTheKeysOfTheFileItsBlockletsAndPages) {
  options_.blocklet_rows = 5000;
  const std::vector<Row> rows = Sorted(MakeRows(6000));
  const Files files = Write(MakeRows(6000));
  const auto index = OpenIndex(files[0]->object.key);
  ASSERT_NE(index, nullptr);
  EXPECT_EQ(index->sort_columns(), (std::vector<std::string>{"p_s", "p_n"}));
  EXPECT_TRUE(index->sort_types()[1] == Type::Decimal(20, 3));
  EXPECT_TRUE(index->sorted_across_blocklets());
  EXPECT_TRUE(Spans(index->FileKeys(), rows[0], rows[5999]));
  EXPECT_TRUE(Spans(index->BlockletKeys(0), rows[0], rows[4999]));
  EXPECT_TRUE(Spans(index->BlockletKeys(1), rows[5000], rows[5999]));
  const std::vector<KeyRange>& pages = *index->PageKeys(0);
  ASSERT_EQ(pages.size(), 2);
  EXPECT_EQ(pages[1].first_row, 4096);
  EXPECT_TRUE(Spans(&pages[0], rows[0], rows[4095]));
  EXPECT_TRUE(Spans(&pages[1], rows[4096], rows[4999]));
  EXPECT_TRUE(Same(Read(*file_), rows));

  const std::weak_ptr<parquet::FileReader> released = std::exchange(file_, nullptr);
  EXPECT_TRUE(released.expired());
  EXPECT_EQ(index->PageKeys(1)->size(), 1);
}

TEST_F(Index, FileKeysBoundLocallySortedBlocklets) {
  SetMemoryLimit(256 << 10);
  options_.sort_scope = SortScope::kLocal;
  std::vector<Row> rows = MakeRows(3000);
  rows[1400][1] = "first";
  const Files files = Write(rows);
  const auto index = OpenIndex(files[0]->object.key);
  EXPECT_FALSE(index->sorted_across_blocklets());
  EXPECT_TRUE(Spans(index->FileKeys(), rows[1400], rows[0]));
}

TEST_F(Index, KeysStopBeforeALongString) {
  options_.sort_columns = {0, 1};
  const Files files = Write({{Int128{1}, "short"}, {Int128{2}, std::string(257, 'x')}});
  const auto index = OpenIndex(files[0]->object.key);
  EXPECT_TRUE(index->BlockletKeys(0)->start == Row{Int128{1}});
  EXPECT_TRUE(index->BlockletKeys(0)->end == Row{Int128{2}});
}

TEST_F(Index, AnUnsortedFileHasNoKeys) {
  options_.sort_columns = {};
  const Files files = Write(MakeRows(10));
  const auto index = OpenIndex(files[0]->object.key);
  EXPECT_TRUE(index->sort_columns().empty());
  EXPECT_EQ(index->BlockletKeys(0), nullptr);
  EXPECT_EQ(index->PageKeys(0), nullptr);
}

TEST_F(Index, EveryDamagedByteIsNoticedOrHarmless) {
  const std::vector<Row> rows = Sorted(MakeRows(40));
  const Files files = Write(rows);
  std::string bytes(files[0]->object.size_bytes, '\0');
  LocalStore()->ReadAt(files[0]->object.key, 0, bytes);
  const size_t index_begin = bytes.find("CARBONIX");
  const size_t index_end = Open(files[0]->object.key)->footer_offset_bytes();

  const std::string path = folder_.Key("damaged");
  for (size_t at = parquet::kMagic.size(); at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 2;
    LocalStore()->Delete(path);
    const auto writer = LocalStore()->Create(path);
    writer->Append(damaged);
    writer->Finish(/*durable=*/false);
    const bool in_index = at >= index_begin && at < index_end;
    try {
      const auto index = OpenIndex(path);
      if (index) {
        const KeyRange* keys = index->BlockletKeys(0);
        EXPECT_TRUE(keys == nullptr || Spans(keys, rows.front(), rows.back())) << at;
        index->PageKeys(0);
      }
      for (const int field : {0, 1}) {
        file_->Bind(schema_, {field}, schema_[field].type, parquet::Matching::kByName)
            ->Pages(0, &counters_);
      }
      EXPECT_TRUE(Same(Read(*file_), rows)) << at;
      const bool warned = !TakeWarnings().empty();
      // Damage to the footer passes only if it hides the entry that locates the index.
      EXPECT_TRUE(in_index ? warned : at >= index_end && !index) << at;
    } catch (const Error& error) {
      EXPECT_FALSE(in_index) << at << ": " << error.what();
      TakeWarnings();
    }
  }
}

}  // namespace
}  // namespace carbonlake
