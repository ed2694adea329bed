#include "core/index/value_index.h"

#include <random>

#include "core/base/memory.h"
#include "core/index/carbon_index.h"
#include "core/index/postings_codec.h"
#include "core/index/value_tree.h"
#include "unit/table/write_fixture.h"

namespace carbonlake {
namespace {

using namespace std::string_literals;

TEST(Posting, TakesTheSmallestFormAndDecodes) {
  std::vector<uint32_t> dense(500);
  std::vector<uint32_t> runs(500);
  for (uint32_t i = 0; i < 500; ++i) {
    dense[i] = 2 * i + 1;
    runs[i] = i < 300 ? i + 60 : i + 500;
  }
  for (const auto& [rows, size_bytes] :
       {std::pair(std::vector<uint32_t>{0, 64, 999}, 5), {runs, 8}, {dense, 126}}) {
    std::string posting;
    EncodePosting(rows, &posting);
    EXPECT_EQ(posting.size(), size_bytes);
    std::vector<uint32_t> listed;
    ListPosting(posting, 1000, &listed);
    EXPECT_EQ(listed, rows);
    std::vector<uint64_t> words(16);
    MarkPosting(posting, 1000, words);
    listed.clear();
    ListBits(words, &listed);
    EXPECT_EQ(listed, rows);
    EXPECT_TRUE(
        FailsWith(ErrorCode::kCorrupt, "malformed", [&] { MarkPosting(posting, 999, words); }));
  }
}

bool Holds(const ValueSet& set, const Value& value) {
  if (IsNull(value)) return set.has_null;
  return std::ranges::any_of(set.ranges, [&](const ValueRange& range) {
    return (IsNull(range.low) || Compare(value, range.low) >= (range.low_inclusive ? 0 : 1)) &&
           (IsNull(range.high) || Compare(range.high, value) >= (range.high_inclusive ? 0 : 1));
  });
}

ValueSet Only(const Value& value) { return {{{value, value}}}; }

class ValueIndexTest : public WriteTest {
 protected:
  // Writes one file with one column, whose rows `make` gives.
  void Build(const Type& type, size_t num_rows, const std::function<Value()>& make) {
    schema_ = {Column("v", type)};
    options_.index_columns = {0};
    rows_.resize(num_rows);
    for (Row& row : rows_) row = {make()};
    files_ = Write(rows_);
    ASSERT_EQ(files_.size(), 1);
    file_ = Open(files_[0]->object.key);
    carbon_ = CarbonIndex::Open(*file_, &counters_);
    ASSERT_EQ(carbon_->value_indexes().size(), 1);
  }

  const ValueIndex& index() const { return *carbon_->value_indexes()[0]; }

  // Compares each way of asking with the rows. Returns whether the answer was exact.
  bool Check(const ValueSet& set) {
    // A fresh index is skimmed. The estimate then parses its nodes.
    carbon_ = CarbonIndex::Open(*file_, &counters_);
    const std::unique_ptr<const Postings> found = index().Find(set, &counters_);
    const IndexEstimate estimate =
        index().Estimate(set, &counters_).value_or(IndexEstimate{UINT64_MAX});
    EXPECT_EQ(index().Find(set, &counters_)->num_rows(), found->num_rows());
    EXPECT_EQ(estimate.num_rows, found->num_rows());
    EXPECT_EQ(estimate.exact, found->exact());
    size_t position = 0;
    for (int group = 0; group < file_->num_row_groups(); ++group) {
      std::vector<uint32_t> expected;
      for (uint32_t row = 0; row < file_->num_rows(group); ++row) {
        if (Holds(set, rows_[position++][0])) expected.push_back(row);
      }
      std::vector<uint32_t> listed;
      std::vector<uint32_t> marked;
      std::vector<uint64_t> words((file_->num_rows(group) + 63) / 64);
      EXPECT_TRUE(found->List(group, &listed, &counters_) && found->Mark(group, words, &counters_));
      ListBits(words, &marked);
      EXPECT_EQ(listed, marked);
      EXPECT_EQ(listed.size(), found->num_rows(group));
      EXPECT_TRUE(found->exact() ? listed == expected : std::ranges::includes(listed, expected));
    }
    return found->exact();
  }

  // Searches between values that occur and others from `make`. Returns how many were inexact.
  int CheckRandomSets(const std::function<Value()>& make) {
    const auto end = [&] { return Pick(2) == 0 ? make() : rows_[Pick(rows_.size())][0]; };
    int num_inexact = 0;
    for (int round = 0; round < 60; ++round) {
      ValueSet set{.has_null = Pick(5) == 0};
      for (uint64_t count = Pick(4); count > 0; --count) {
        const Value low = end();
        set.ranges.push_back(Pick(2) == 0 ? ValueRange{low, low}
                                          : ValueRange{low, end(), Pick(2) == 0, Pick(2) == 0});
      }
      num_inexact += Check(set) ? 0 : 1;
    }
    return num_inexact;
  }

  uint64_t Pick(uint64_t count) { return random_() % count; }

  std::mt19937_64 random_{5};  // NOLINT(cert-msc51-cpp): failures must repeat.
  std::vector<Row> rows_;
  Files files_;
  std::shared_ptr<parquet::FileReader> file_;
  std::shared_ptr<const CarbonIndex> carbon_;
  parquet::ReadCounters counters_;
};

TEST_F(ValueIndexTest, NumbersAreFoundExactly) {
  options_.blocklet_rows = 1500;
  const std::vector<Value> reals = {
      Value(), -0.0, 0.0, double{NAN}, -double{NAN}, double{INFINITY}, -double{INFINITY}};
  const std::vector<Value> integers = {Value(), Int128{INT64_MIN}, Int128{INT64_MAX}, Int128{0}};
  const std::vector<std::pair<Type, std::function<Value()>>> cases = {
      {Type::Of(TypeId::kDouble),
       [&] {
         return Pick(2) == 0 ? reals[Pick(reals.size())]
                             : Value(static_cast<double>(Pick(9000)) / 7 - 500);
       }},
      {Type::Decimal(38, 2),
       [&] { return Value((Int128{Pick(200)} - 100) * PowerOfTen(30) + Pick(20)); }},
      {Type::Of(TypeId::kBool), [&] { return Value(Int128{Pick(50) == 0 ? 1 : 0}); }},
      {Type::Of(TypeId::kInt64), [&] {
         return Pick(9) == 0 ? integers[Pick(integers.size())] : Value(Int128{Pick(5000)} - 99);
       }}};
  for (const auto& [type, make] : cases) {
    Build(type, 5000, make);
    EXPECT_EQ(CheckRandomSets(make), 0) << type.ToString();
    EXPECT_EQ(index().column().kind,
              type.id == TypeId::kBool ? IndexKind::kInverted : IndexKind::kKey);
  }
  for (const Int128 beyond : {Int128{INT64_MIN} - 1, Int128{INT64_MAX} + 1}) {
    EXPECT_TRUE(Check({{{beyond, Value()}}}) && Check({{{Value(), beyond}}}) &&
                Check(Only(beyond)));
  }
}

TEST_F(ValueIndexTest, StringsAreFoundWhereverTheyAreCut) {
  options_.blocklet_rows = 900;
  const auto make = [&] {
    std::string text(Pick(4) == 0 ? 245 + Pick(12) : 0, 'x');
    for (uint64_t length = Pick(16); length > 0; --length) text += "\0a\xff"s[Pick(3)];
    return Pick(30) == 0 ? Value() : Value(text);
  };
  Build(Type::Of(TypeId::kBinary), 6000, make);
  EXPECT_GT(CheckRandomSets(make), 0);
  for (size_t row = 0; row < 100; ++row) Check(Only(rows_[row][0]));
}

TEST_F(ValueIndexTest, FewStringsAreKeptWholeAndCountedFromTheTreeAlone) {
  options_.blocklet_rows = 20'000;
  const auto make = [&] { return Value(Cat("colour ", Pick(1 + Pick(12)), " with a long tail")); };
  Build(Type::Of(TypeId::kString), 50'000, make);
  EXPECT_EQ(index().column().kind, IndexKind::kInverted);
  EXPECT_EQ(index().column().num_values, 12);
  counters_ = {};
  const auto found = index().Find(Only("colour 0 with a long tail"), &counters_);
  EXPECT_TRUE(found->exact() && found->num_rows() > 10'000);
  EXPECT_LT(counters_.bytes_read, 2100);
  EXPECT_TRUE(Check(Only("colour 11 with a long tail")) && Check({{{"colour 1", "colour 5"}}}));
}

TEST_F(ValueIndexTest, ALookupReadsAFewSmallNodesOfASmallIndex) {
  Build(Type::Of(TypeId::kString), 200'000, [&] { return Value(Cat(random_(), random_())); });
  EXPECT_LT(index().column().size_bytes, rows_.size() * 9);
  counters_ = {};
  EXPECT_EQ(index().Find(Only(rows_[77][0]), &counters_)->num_rows(), 1);
  EXPECT_LT(counters_.bytes_read, 14'000);
  EXPECT_NEAR(index().Estimate({{{"2", "3"}}}, &counters_).value_or(IndexEstimate()).num_rows,
              12'000, 500);
  EXPECT_LT(counters_.bytes_read, 36'000);
  Check({{{"2", "3"}, {"29", "31"}}});
}

TEST_F(ValueIndexTest, OnlyNodesThatAreOftenWantedAreKept) {
  Int128 next = 0;
  Build(Type::Of(TypeId::kInt64), 300'000, [&] { return Value(next += 1'000'003); });
  const auto bytes_to_find = [&](size_t row) {
    counters_ = {};
    EXPECT_EQ(index().Find(Only(rows_[row][0]), &counters_)->num_rows(), 1);
    return counters_.bytes_read;
  };
  bytes_to_find(5);
  const size_t with_root_bytes = cache::SizeBytes();
  EXPECT_GT(bytes_to_find(150'005), kLeafBytes + kInnerNodeBytes);
  bytes_to_find(299'005);
  EXPECT_EQ(cache::SizeBytes(), with_root_bytes);

  for (int i = 0; i < 10; ++i) bytes_to_find(150'005);
  EXPECT_EQ(bytes_to_find(150'005), 0);
  // Every key of a few leaves, and so their edges.
  for (size_t row = 70'000; row < 70'700; ++row) {
    carbon_ = CarbonIndex::Open(*file_, &counters_);
    bytes_to_find(row);
  }
}

TEST_F(ValueIndexTest, AFileEndsWhenItsIndexesHaveHadTheirShareOfMemory) {
  SetMemoryLimit(16 << 20);
  schema_ = {Column("v", TypeId::kString)};
  options_.index_columns = {0};
  std::vector<Row> rows(50'000);
  for (Row& row : rows) row = {Cat(random_(), std::string(180, 'x'))};
  const Files files = Write(rows);
  EXPECT_GT(files.size(), 1);
  EXPECT_TRUE(Same(Read(files), rows));
}

}  // namespace
}  // namespace carbonlake
