// Statistics and partition values, written and read.
#include <gtest/gtest.h>

#include "core/base/error.h"
#include "core/delta/file_bounds.h"
#include "core/delta/stats.h"
#include "core/delta/value_text.h"

namespace carbonlake::delta {
namespace {

const Type kString = Type::Of(TypeId::kString);
const Type kLong = Type::Of(TypeId::kInt64);
const Type kDouble = Type::Of(TypeId::kDouble);
const Type kDate = Type::Of(TypeId::kDate);
const Type kTimestamp = Type::Of(TypeId::kTimestamp);

Field Column(const Type& type) { return {.name = "logical", .type = type, .physical_name = "c"}; }
Value Int(Int128 value) { return value; }

// "min max", as written for one column; or nothing if they are left out.
std::string Written(const Type& type, const Value& min, const Value& max, bool non_finite = false) {
  const std::string stats = FormatStats({Column(type)}, 1, {{{0}, min, max, 0, non_finite}});
  JsonParser parser;
  const Json& json = parser.Parse(stats);
  if (json["minValues"]["c"].null() && json["maxValues"]["c"].null()) return "";
  return Cat(json["minValues"]["c"].text, ' ', json["maxValues"]["c"].text);
}

Bounds Read(const Type& type, const std::string& stats, std::vector<std::string> features = {}) {
  const TableDefinition table{
      .protocol = {3, 7, std::move(features)}, .schema = {Column(type)}, .is_partition = {false}};
  JsonParser parser;
  return BoundsReader(table, {0}).Read(*ShareFile({.path = "f", .stats = stats}, parser));
}

std::string Range(std::string_view min, std::string_view max) {
  return Cat(R"({"minValues":{"c":)", min, R"(},"maxValues":{"c":)", max, "}}");
}

std::optional<Value> Partition(const Type& type, std::optional<std::string_view> text) {
  AddFile file;
  file.partition_values.Add("c", text);
  return ParsePartitionValue(file, Column(type));
}

TEST(WriteStats, NestsStructsUnderPhysicalNames) {
  Field inner{.name = "s", .type = {.id = TypeId::kStruct}, .physical_name = "p\"s"};
  inner.type.children = {Column(kLong)};
  EXPECT_EQ(
      FormatStats({inner, Column(kLong)}, 3, {{{1}, {}, {}, 3}, {{0, 0}, Int(-1), Int(2), 0}}),
      R"({"numRecords":3,"minValues":{"p\"s":{"c":-1}},"maxValues":{"p\"s":{"c":2}},)"
      R"("nullCount":{"p\"s":{"c":0},"c":3}})");
}

TEST(WriteStats, NumbersAreExact) {
  EXPECT_EQ(Written(Type::Decimal(38, 3), Int(-5), Int(PowerOfTen(38) - 1)),
            "-0.005 99999999999999999999999999999999999.999");
  EXPECT_EQ(Written(kLong, Int(INT64_MIN), Int(INT64_MAX)),
            "-9223372036854775808 9223372036854775807");
  EXPECT_EQ(Written(Type::Of(TypeId::kFloat), 0.0, double{1.1F}), "-0.0 1.100000023841858");
}

TEST(WriteStats, FloatsWithNanOrInfinityHaveNoBounds) {
  EXPECT_EQ(Written(kDouble, 1.0, 2.0, /*non_finite=*/true), "");
  EXPECT_EQ(Written(kDouble, 1.0, HUGE_VAL), "");
}

TEST(WriteStats, TimestampsRoundOutward) {
  EXPECT_EQ(Written(kTimestamp, Int(-1), Int(1)),
            "1969-12-31T23:59:59.999Z 1970-01-01T00:00:00.001Z");
  EXPECT_EQ(Written(Type::Of(TypeId::kTimestampNtz), Int(1000), Int(1000)),
            "1970-01-01T00:00:00.001 1970-01-01T00:00:00.001");
  EXPECT_EQ(Written(kTimestamp, Int(0), Int(253402300799999999)), "");
  EXPECT_EQ(Written(kTimestamp, Int(INT64_MIN), Int(INT64_MAX)), "");
  EXPECT_EQ(Written(kDate, Int(-719162), Int(2932896)), "0001-01-01 9999-12-31");
  EXPECT_EQ(Written(kDate, Int(-719163), Int(0)), "");
}

TEST(WriteStats, CutStringsStayBounds) {
  const std::string a(61, 'a');
  const auto written = [](const std::string& text) { return Written(kString, text, text); };
  EXPECT_EQ(written("short"), "short short");
  EXPECT_EQ(written(a + "aab-more"), a + "aab " + a + "aac");
  EXPECT_EQ(written(a + "😈"), a + ' ' + a.substr(1) + 'b');
  EXPECT_EQ(written(a + "\uD7FF-"), a + "\uD7FF " + a + "\uE000");
  EXPECT_EQ(written("ab\xFF"), "ab ac");
  std::string highest;
  for (int i = 0; i < 20; ++i) highest += "\U0010FFFF";
  EXPECT_EQ(written(highest), "");
}

TEST(ReadStats, MissingOrUnreadableMeansUnknown) {
  for (const std::string& stats :
       {std::string(), std::string("{"), std::string(R"({"numRecords":5})"), Range("null", "{}"),
        Range("\"x\"", "1e999"), Range("9", "1")}) {
    const Bounds bounds = Read(kLong, stats);
    EXPECT_TRUE(IsNull(bounds.min) && IsNull(bounds.max)) << stats;
    EXPECT_TRUE(bounds.may_have_null && bounds.may_have_value) << stats;
  }
}

TEST(ReadStats, NullCountsTellAtTheirEnds) {
  const auto read = [](int nulls) {
    return Read(kLong,
                Cat(R"({"tightBounds":false,"nullCount":{"c":)", nulls, R"(}, "numRecords": 5})"));
  };
  EXPECT_TRUE(!read(0).may_have_null && read(0).may_have_value);
  EXPECT_TRUE(read(3).may_have_null && read(3).may_have_value);
  EXPECT_TRUE(read(5).may_have_null && !read(5).may_have_value);
}

TEST(ReadStats, NumbersPassThroughNoOtherType) {
  EXPECT_TRUE(Read(kLong, Range("0", "9007199254740993")).max == Int(9007199254740993));
  const Bounds cents = Read(Type::Decimal(9, 2), Range("0.30000000000000004", "1.5E+2"));
  EXPECT_TRUE(cents.min == Int(30) && cents.max == Int(15000));
  // A writer that went through a double gives 1.0 for 1.000000000000000001.
  EXPECT_GT(Compare(Read(Type::Decimal(38, 18), Range("1.0", "1.0")).max, Int(PowerOfTen(18))), 0);
}

TEST(ReadStats, FloatsMayHideNan) {
  EXPECT_TRUE(Read(kDouble, Range("1", "2")).may_have_nan);
  EXPECT_TRUE(IsNull(Read(kDouble, Range("1", "\"NaN\"")).max));
  EXPECT_TRUE(Read(Type::Of(TypeId::kFloat), Range("1.1", "1.1")).max == Value(double{1.1F}));
  const Bounds widened = Read(kDouble, Range("1.1", "1.1"), {"typeWidening"});
  EXPECT_TRUE(widened.min == Value(1.1) && widened.max == Value(double{1.1F}));
}

TEST(ReadStats, CutMaximumsAreWidened) {
  const Bounds time =
      Read(kTimestamp, Range("\"1970-01-01T00:00:01Z\"", "\"1970-01-01T00:00:02.000Z\""));
  EXPECT_TRUE(time.min == Int(1'000'000) && time.max == Int(2'000'999));
  for (const char* max : {"\"abc\"", "\"abc\uFFFD\""}) {
    const Value bound = Read(kString, Range("\"a\"", max)).max;
    EXPECT_GT(Compare(bound, std::string("abc😈")), 0);
    EXPECT_LT(Compare(bound, std::string("abd")), 0);
  }
}

TEST(PartitionValues, EveryTypeIsParsed) {
  EXPECT_TRUE(Partition(kString, "") == Value() && Partition(kLong, std::nullopt) == Value());
  EXPECT_TRUE(Partition(kString, "null") == Value("null"));
  EXPECT_TRUE(Partition(Type::Of(TypeId::kBool), "TRUE") == Int(1));
  EXPECT_TRUE(Partition(Type::Of(TypeId::kInt8), "-128") == Int(-128));
  EXPECT_TRUE(Partition(Type::Decimal(20, 10), "1E-7") == Int(1000));
  EXPECT_TRUE(Partition(kDouble, "-Infinity") == Value(-HUGE_VAL));
  EXPECT_TRUE(Partition(kDate, "1969-12-31") == Int(-1));
  EXPECT_TRUE(Partition(Type::Of(TypeId::kBinary), R"(\u0001\u00FF)") == Value("\x01\xFF"));
  for (const char* text : {"1970-01-02 00:00:00.5", "1970-01-02T00:00:00.500000Z",
                           "1970-01-02T05:30:00.5+05:30", "1970-01-01T16:00:00.5-0800"}) {
    EXPECT_TRUE(Partition(kTimestamp, text) == Int(kMicrosPerDay + 500'000)) << text;
  }
}

TEST(PartitionValues, NothingIsGuessed) {
  EXPECT_FALSE(Partition(Type::Of(TypeId::kInt8), "128"));
  EXPECT_FALSE(Partition(kLong, "1.5"));
  EXPECT_FALSE(Partition(kLong, std::string(50, '9')));
  EXPECT_FALSE(Partition(Type::Decimal(3, 1), "100"));
  EXPECT_FALSE(Partition(kDate, "2023-02-29"));
  EXPECT_FALSE(Partition(kTimestamp, "2023-01-01 25:00:00"));
  EXPECT_FALSE(Partition(kTimestamp, "9999999-01-01 00:00:00"));
}

TEST(PartitionValues, AreWrittenSoThatTheyReadBack) {
  EXPECT_EQ(FormatPartitionValue(Int(1), kTimestamp), "1970-01-01T00:00:00.000001Z");
  EXPECT_EQ(FormatPartitionValue(Int(0), Type::Of(TypeId::kTimestampNtz)),
            "1970-01-01 00:00:00.000000");
  EXPECT_FALSE(FormatPartitionValue(std::string(), kString));
}

}  // namespace
}  // namespace carbonlake::delta
