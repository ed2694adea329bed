#include "core/parquet/file_reader.h"

#include <gtest/gtest.h>

#include <thread>

#include "core/base/memory.h"
#include "core/parquet/json_text.h"
#include "unit/parquet/file_builder.h"

namespace carbonlake::parquet::test {
namespace {

using enum PhysicalType;
using enum Repetition;
constexpr Encoding kCoded = Encoding::kRleDictionary;

std::string Show(const Value& value) {
  std::string text;
  if (const auto* bytes = std::get_if<std::string>(&value)) return *bytes;
  if (const auto* real = std::get_if<double>(&value)) AppendJsonReal(text, TypeId::kDouble, *real);
  if (const auto* integer = std::get_if<Int128>(&value)) AppendJsonInteger(text, {}, *integer);
  return IsNull(value) ? "_" : text;
}

// A packed value whose scalars are all int64_t.
std::string ShowPacked(std::string_view& in, const Type& type) {
  if (!type.nested()) return Cat(TakeRaw<int64_t>(in));
  const bool is_struct = type.id == TypeId::kStruct;
  std::string text;
  for (uint32_t count = is_struct ? 1 : TakeRaw<uint32_t>(in); count > 0; --count) {
    for (const Field& child : type.children) {
      if (!text.empty()) text += ',';
      text += TakeRaw<bool>(in) ? ShowPacked(in, child.type) : "_";
    }
  }
  return is_struct ? Cat('{', text, '}') : Cat('[', text, ']');
}

std::string Show(const Vector& vector, const Type& type = {}) {
  std::string text;
  for (uint32_t i = 0; i < vector.size; ++i) {
    const std::string value = Show(vector.Get(i));
    std::string_view packed = value;
    text += (i > 0 ? " " : "") +
            (type.nested() && vector.IsValid(i) ? ShowPacked(packed, type) : value);
  }
  return text;
}

std::string Show(const Bounds& bounds) {
  return Cat(Show(bounds.min), "..", Show(bounds.max), bounds.may_have_null ? " null" : "",
             bounds.may_have_value ? "" : " only", bounds.may_have_nan ? " nan" : "");
}

Type TypeOf(const FileReader& file) { return file.InferSchema().at(0).type; }

std::unique_ptr<FileColumn> Bind(const FileReader& file, const std::optional<Type>& type = {}) {
  return file.Bind(file.InferSchema(), {0}, type.value_or(TypeOf(file)), Matching::kByName);
}

// Reads `rows`, or without any, all.
std::string Read(const FileBuilder& builder, const std::vector<uint32_t>& rows = {},
                 const std::optional<Type>& type = {}) {
  const auto file = builder.Open();
  const auto reader = Bind(*file, type)->Open(0, false, nullptr);
  Vector out;
  reader->Read(rows.empty() ? Selection{0, file->num_rows(0)}
                            : Selection{0, uint32_t(rows.size()), rows.data()},
               &out);
  return Show(out, type.value_or(TypeOf(*file)));
}

FileBuilder OnePage(const SchemaElement& column, int rows, const std::string& body) {
  return FileBuilder(rows, {column}).AddChunk({DataPage(rows, body)});
}

SchemaElement Decimal(PhysicalType type, int precision, int scale) {
  return Column("d", type, kRequired,
                {{.kind = LogicalKind::kDecimal, .scale = scale, .precision = precision}});
}

SchemaElement Timestamp(TimeUnit unit) {
  return Column("t", kInt64, kRequired, {{.kind = LogicalKind::kTimestamp, .unit = unit}});
}

// 20 _ 10 | 10 10 | _ _ | 7 _ -300: two coded pages, one of NULLs, and a plain one.
FileBuilder Mixed(const std::vector<int64_t>& first_rows = {0, 3, 5, 7}, bool checksums = false) {
  FileBuilder builder(10, {Column("a", kInt32, kOptional)});
  builder.checksums = checksums;
  return builder.AddChunk(
      {DictionaryPage(2, Plain({10, 20})), DataPage(3, Levels({1, 0, 1}) + Codes({1, 0}), kCoded),
       DataPage(2, Levels({1, 1}) + Bytes({0}), kCoded), DataPage(2, Levels({0, 0})),
       DataPage(3, Levels({1, 0, 1}) + Plain({7, -300}))},
      first_rows);
}

TEST(FileReaderTest, ReadsEverySelectionAcrossPagesAndEncodings) {
  const std::vector<std::string> all = {"20", "_", "10", "10", "10", "_", "_", "7", "_", "-300"};
  // With an offset index, without one, and with one that makes no sense.
  for (const FileBuilder& builder : {Mixed(), Mixed({}), Mixed({0, 5, 3, 7})}) {
    const auto reader = Bind(*builder.Open())->Open(0, true, nullptr);
    Vector out;
    Vector scratch;
    for (uint32_t bits = 1023; bits > 0; --bits) {
      const uint32_t first = __builtin_ctz(bits);
      std::vector<uint32_t> offsets;
      for (uint32_t row = first; row < 10; ++row) {
        if (((bits >> row) & 1) != 0) offsets.push_back(row - first);
      }
      const bool dense = offsets.back() + 1 == offsets.size();
      const Selection rows{first, uint32_t(offsets.size()), dense ? nullptr : offsets.data()};
      reader->Read(rows, &out);
      ASSERT_EQ(out.coded(), bits < 128);
      const Vector& flat = Flatten(out, &scratch);
      for (uint32_t i = 0; i < rows.size; ++i) {
        ASSERT_EQ(Show(out.Get(i)), all[rows.row(i)]) << bits;
        ASSERT_TRUE(flat.IsValid(i) || flat.data<int64_t>()[i] == 0);
      }
    }
  }
}

TEST(FileReaderTest, FetchesOnlySelectedPagesAndOnlyOnce) {
  const auto column = Bind(*Mixed().Open());
  const uint32_t offsets[] = {0, 9};
  Vector out;
  ReadCounters cold;
  const auto reader = column->Open(0, true, &cold);
  EXPECT_EQ(cold.bytes_read, 0);
  reader->Read({0, 2, offsets}, &out);
  reader->Read({0, 2, offsets}, &out);
  EXPECT_EQ(cold.pages_read, 2);
  EXPECT_EQ(cold.pages_cached, 0);
  ReadCounters warm;
  column->Open(0, true, &warm)->Read({0, 2, offsets}, &out);
  EXPECT_EQ(warm.pages_cached, 2);
  EXPECT_EQ(warm.bytes_read, 0);
  cache::Clear();
  reader->Read({0, 10}, &out);
  EXPECT_EQ(Show(out), "20 _ 10 10 10 _ _ 7 _ -300");
}

TEST(FileReaderTest, PicksDoNotCopyALongDictionaryEntryForEachRow) {
  const std::string entry(1 << 20, 'x');
  FileBuilder builder(kBatchRows, {Column("s", kByteArray)});
  builder.AddChunk(
      {DictionaryPage(1, PlainStrings({entry})), DataPage(kBatchRows, Bytes({0}), kCoded)});
  for (const uint32_t num_rows : {2, 100}) {
    const auto reader = Bind(*builder.Open())->Open(0, true, nullptr);
    Vector out;
    reader->Read({0, num_rows}, &out);
    EXPECT_EQ(out.coded(), num_rows == 100);
    EXPECT_TRUE(Show(out.Get(num_rows - 1)) == entry);
  }
}

TEST(FileReaderTest, ThreadsShareAChunk) {
  for (int round = 0; round < 20; ++round) {
    const auto column = Bind(*Mixed().Open());
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Vector out;
        const auto reader = column->Open(0, false, nullptr);
        reader->Read({0, 10}, &out);
        EXPECT_EQ(Show(out), "20 _ 10 10 10 _ _ 7 _ -300");
      });
    }
  }
}

TEST(FileReaderTest, StringsAreAdjacentAroundNulls) {
  const FileBuilder builder =
      OnePage(Column("s", kByteArray, kOptional), 3, Levels({1, 0, 1}) + PlainStrings({"ab", "c"}));
  const auto reader = Bind(*builder.Open())->Open(0, false, nullptr);
  Vector out;
  reader->Read({0, 3}, &out);
  EXPECT_EQ(Show(out), "ab _ c");
  EXPECT_TRUE(out.adjacent);
  EXPECT_EQ(out.data<std::string_view>()[1].data(), out.data<std::string_view>()[2].data());
}

TEST(FileReaderTest, ADictionaryIsCompleteOnlyOnProof) {
  FileBuilder builder = Mixed();
  const auto complete = [&] {
    return Bind(*builder.Open())->Open(0, false, nullptr)->CompleteDictionary();
  };
  builder.column().encodings = {Encoding::kPlain, kCoded};
  EXPECT_EQ(complete(), nullptr);
  builder.column().encoding_stats = {{PageType::kDataPage, kCoded, 3},
                                     {PageType::kDataPage, Encoding::kPlain, 1}};
  EXPECT_EQ(complete(), nullptr);
  builder.column().encoding_stats[1].page_type = PageType::kDictionaryPage;
  EXPECT_EQ(Show(complete()->entries), "10 20 _");
  EXPECT_TRUE(Throws(ErrorCode::kCorrupt, "not dictionary-coded", [&] { Read(builder); }));
}

TEST(FileReaderTest, V2LevelsAreNeverCompressed) {
  const auto page = [](bool is_compressed, std::string_view values) {
    const DataPageHeaderV2 header{2, 1, 2, Encoding::kPlain, 4, 0, is_compressed};
    return RawPage{{PageType::kDataPageV2, 8, 0, {}, {}, {}, header}, Cat(Runs({0, 1}), values)};
  };
  Buffer scratch;
  FileBuilder builder(4, {Column("a", kInt32, kOptional)});
  builder.AddChunk(
      {page(true, Compress(Codec::kZstd, Plain({5}), &scratch)), page(false, Plain({6}))});
  builder.column().codec = Codec::kZstd;
  EXPECT_EQ(Read(builder), "_ 5 _ 6");
}

TEST(FileReaderTest, TimesRoundDownAndNeverOverflow) {
  constexpr ErrorCode kOverflow = ErrorCode::kDatetimeOutOfRange;
  EXPECT_EQ(Read(OnePage(Timestamp(TimeUnit::kNanos), 2, Plain<int64_t>({-1, 1999}))), "-1 1");
  const FileBuilder millis =
      OnePage(Timestamp(TimeUnit::kMillis), 3, Plain<int64_t>({-2, 1L << 60, -(1L << 60)}));
  EXPECT_EQ(Read(millis, {0}), "-2000");
  EXPECT_TRUE(Throws(kOverflow, "out of range", [&] { Read(millis, {1}); }));
  EXPECT_TRUE(Throws(kOverflow, "out of range", [&] { Read(millis, {2}); }));
  const auto int96 = [](int64_t nanos, int day) { return Plain({nanos}) + Plain({day}); };
  // The year 9999 is beyond 64 bits of nanoseconds.
  const FileBuilder legacy = OnePage(
      Column("t", kInt96), 3, int96(1999, 2440587) + int96(0, 5373484) + int96(0, INT32_MAX));
  EXPECT_EQ(Read(legacy, {0, 1}), "-86399999999 253402214400000000");
  EXPECT_TRUE(Throws(kOverflow, "out of range", [&] { Read(legacy, {2}); }));
}

TEST(FileReaderTest, BinaryDecimalsExtendTheirSign) {
  const std::string values = PlainStrings({"\xff", Bytes({0, 0x80}), std::string(19, -1) + '\x80'});
  EXPECT_EQ(Read(OnePage(Decimal(kByteArray, 9, 2), 3, values)), "-1 128 -128");
  EXPECT_EQ(Read(OnePage(Decimal(kByteArray, 9, 2), 3, values), {}, Type::Decimal(38, 22)),
            "-100000000000000000000 12800000000000000000000 -12800000000000000000000");
}

TEST(FileReaderTest, LongDecimalsAndIntervalsAreText) {
  const std::string values = PlainStrings({"", "\xfb", '\xff' + std::string(17, 0)});
  EXPECT_EQ(Read(OnePage(Decimal(kByteArray, 76, 2), 3, values)),
            "0.00 -0.05 -871122859317602466466238995025326621327.36");
  SchemaElement interval = Column("i", kFixedLenByteArray);
  interval.type_length = 12;
  interval.converted_type = ConvertedType::kInterval;
  EXPECT_EQ(Read(OnePage(interval, 1, Plain({14, -3, 61005}))), "P14M-3DT61.005S");
}

TEST(FileReaderTest, WidensButNeverNarrowsATypeSilently) {
  const FileBuilder ints = OnePage(Column("a", kInt32), 2, Plain({-3, 1}));
  EXPECT_EQ(Read(ints, {}, Type::Of(TypeId::kDouble)), "-3 1");
  EXPECT_EQ(Read(ints, {}, Type::Decimal(12, 2)), "-300 100");
  EXPECT_EQ(Read(ints, {}, Type::Of(TypeId::kDate)), "-3 1");
  const auto date = Column("d", kInt32, kRequired, {{.kind = LogicalKind::kDate}});
  EXPECT_EQ(Read(OnePage(date, 1, Plain({-1})), {}, Type::Of(TypeId::kTimestampNtz)),
            "-86400000000");
  EXPECT_TRUE(Throws(ErrorCode::kTypeMismatch,
                     R"("/t.parquet": column "a" has type integer, which cannot be read as float)",
                     [&] { Read(ints, {}, Type::Of(TypeId::kFloat)); }));
}

TEST(FileReaderTest, AValueOutOfRangeFailsOnlyItsRow) {
  const Type byte = Type::Of(TypeId::kInt8);
  EXPECT_EQ(Read(Mixed(), {0, 7, 8}, byte), "20 7 _");
  EXPECT_TRUE(Throws(ErrorCode::kNumericOutOfRange, "byte", [&] { Read(Mixed(), {9}, byte); }));
  FileBuilder coded(2, {Decimal(kByteArray, 38, 0)});
  coded.AddChunk({DictionaryPage(2, PlainStrings({std::string(17, 1), "\x05"})),
                  DataPage(2, Codes({1, 0}), kCoded)});
  EXPECT_EQ(Read(coded, {0}), "5");
  EXPECT_TRUE(Throws(ErrorCode::kNumericOutOfRange, "decimal(38,0)", [&] { Read(coded); }));
}

TEST(FileReaderTest, MatchesByNameOrIdNeverByPosition) {
  FileBuilder builder = Mixed();
  const auto found = [&](const Schema& schema, Matching matching) {
    return builder.Open()->Bind(schema, {0}, {}, matching) != nullptr;
  };
  EXPECT_TRUE(found({{.name = "x", .physical_name = "A"}}, Matching::kByName));
  EXPECT_FALSE(found({{.name = "a", .physical_name = "x"}}, Matching::kByName));
  EXPECT_FALSE(found({{.physical_name = "A"}, {.physical_name = "a"}}, Matching::kByName));
  builder.metadata.schema[1].field_id = 4;
  EXPECT_TRUE(found({{.physical_name = "x", .field_id = 4}}, Matching::kByFieldId));
  EXPECT_FALSE(found({{.physical_name = "a", .field_id = 5}}, Matching::kByFieldId));
}

std::string BoundsOf(const SchemaElement& column, const Statistics& statistics,
                     const std::vector<ColumnOrder>& orders = {ColumnOrder::kTypeDefined}) {
  FileBuilder builder = OnePage(column, 2, "");
  builder.column().statistics = statistics;
  builder.metadata.column_orders = orders;
  return Show(Bind(*builder.Open())->ChunkBounds(0));
}

TEST(StatisticsTest, DeprecatedBoundsServeOnlySignedTypes) {
  const Statistics old{.max = Plain({9}), .min = Plain({1})};
  const LogicalType is_unsigned{.kind = LogicalKind::kInteger, .bit_width = 32, .is_signed = false};
  EXPECT_EQ(BoundsOf(Column("a", kInt32), old), "1..9");
  EXPECT_EQ(BoundsOf(Column("a", kInt32, kRequired, is_unsigned), old), "_.._");
  EXPECT_EQ(BoundsOf(Column("a", kByteArray), old), "_.._");
  EXPECT_EQ(BoundsOf(Decimal(kByteArray, 20, 0), old), "_.._");
  const std::string moment(12, 1);
  EXPECT_EQ(BoundsOf(Column("t", kInt96), {moment, moment, {}, {}, moment, moment}), "_.._");
}

TEST(StatisticsTest, BoundsNeedAKnownOrderAndAValidForm) {
  const Statistics text{.max_value = "\xc3", .min_value = "a"};
  EXPECT_EQ(BoundsOf(Column("a", kByteArray), text), "a..\xc3");
  EXPECT_EQ(BoundsOf(Column("a", kByteArray), text, {}), "_.._");
  EXPECT_EQ(BoundsOf(Column("a", kByteArray), text, {ColumnOrder{9}}), "_.._");
  EXPECT_EQ(BoundsOf(Column("a", kInt32), text), "_.._");
  EXPECT_EQ(BoundsOf(Column("a", kByteArray), {.max_value = "a", .min_value = "b"}), "_.._");
}

TEST(StatisticsTest, MissingCountsAreNotZero) {
  const SchemaElement column = Column("a", kDouble, kOptional);
  EXPECT_EQ(BoundsOf(column, {.max_value = Plain({2.5}), .min_value = Plain({1.0})}),
            "1..2.5 null nan");
  EXPECT_EQ(BoundsOf(column, {.null_count = 0, .nan_count = 0}), "_.._");
  EXPECT_EQ(BoundsOf(column, {.null_count = 2}), "_.._ null only nan");
  EXPECT_EQ(BoundsOf(column, {.max_value = Plain<double>({NAN}), .min_value = Plain({1.0})}),
            "_.._ null nan");
}

TEST(StatisticsTest, NullPagesHaveNoBounds) {
  const std::vector<std::string> tens(4, Plain({10}));
  FileBuilder builder = Mixed();
  builder.AddColumnIndex({{false, false, true, true}, tens, tens, {}, {1, 0, 2, -1}});
  const auto pages = Bind(*builder.Open())->Pages(0, nullptr);
  std::string text;
  for (const PageBounds& page : *pages) text += Cat(page.first_row, ':', Show(page.bounds), '|');
  EXPECT_EQ(text, "0:10..10 null|3:10..10|5:_.._ null only|7:_.._ null|");
}

// An optional LIST named "a" around `repeated`.
FileBuilder List(int rows, std::vector<SchemaElement> repeated) {
  repeated.insert(repeated.begin(), Group("a", 1, kOptional, ConvertedType::kList));
  return {rows, repeated};
}

TEST(NestedTest, FollowsTheLegacyListRules) {
  const auto type = [](FileBuilder builder) {
    builder.metadata.row_groups.clear();
    return TypeOf(*builder.Open()).ToString();
  };
  const SchemaElement x = Column("x", kInt64);
  const SchemaElement xs = Column("x", kInt64, kRepeated);
  EXPECT_EQ(type(List(0, {xs})), "array<long>");
  EXPECT_EQ(type(List(0, {Group("e", 2, kRepeated), x, Column("y", kInt64)})),
            "array<struct<x:long,y:long>>");
  EXPECT_EQ(type(List(0, {Group("e", 1, kRepeated, ConvertedType::kList), xs})),
            "array<array<long>>");
  EXPECT_EQ(type(List(0, {Group("e", 1, kRepeated), xs})), "array<struct<x:array<long>>>");
  EXPECT_EQ(type(List(0, {Group("array", 1, kRepeated), x})), "array<struct<x:long>>");
  EXPECT_EQ(type(List(0, {Group("a_tuple", 1, kRepeated), x})), "array<struct<x:long>>");
  EXPECT_EQ(type(List(0, {Group("bag", 1, kRepeated), x})), "array<long>");
  EXPECT_EQ(type({0, {xs}}), "array<long>");
  EXPECT_EQ(type({0,
                  {Group("m", 1, kOptional, ConvertedType::kMapKeyValue),
                   Group("map", 2, kRepeated), x, x}}),
            "map<long,long>");
}

// NULL, [], [NULL, {1}, {2}, {NULL}], [{3}], whose third row lies in three pages.
FileBuilder ListOfStructs() {
  return List(4, {Group("list", 1, kRepeated), Group("element", 1, kOptional),
                  Column("x", kInt32, kOptional)})
      .AddChunk({DataPage(4, Levels({0, 0, 0, 1}) + Levels({0, 1, 2, 4}) + Plain({1})),
                 DataPage(1, Levels({1}) + Levels({4}) + Plain({2})),
                 DataPage(2, Levels({1, 0}) + Levels({3, 4}) + Plain({3}))});
}

TEST(NestedTest, AssemblesRowsThatSpanPages) {
  EXPECT_EQ(Read(ListOfStructs()), "_ [] [_,{1},{2},{_}] [{3}]");
  EXPECT_EQ(Read(ListOfStructs(), {3}), "[{3}]");
  EXPECT_EQ(Read(ListOfStructs(), {1, 2}), "[] [_,{1},{2},{_}]");
}

TEST(NestedTest, FieldsThatTheFileLacksAreNull) {
  Type type = TypeOf(*ListOfStructs().Open());
  std::vector<Field>& fields = type.children[0].type.children;
  fields.insert(fields.begin(), {.name = "new", .physical_name = "new"});
  EXPECT_EQ(Read(ListOfStructs(), {}, type), "_ [] [_,{_,1},{_,2},{_,_}] [{_,3}]");
  fields.back().physical_name = "";  // Not wanted.
  EXPECT_EQ(Read(ListOfStructs(), {}, type), "_ [] [_,{_,_},{_,_},{_,_}] [{_,_}]");
  fields.pop_back();
  EXPECT_EQ(Read(ListOfStructs(), {}, type), "_ [] [_,{_},{_},{_}] [{_}]");
}

TEST(NestedTest, LeavesMustAgreeOnTheShape) {
  FileBuilder builder(1, {Group("a", 2, kRepeated), Column("x", kInt32), Column("y", kInt32)});
  builder.AddChunk({DataPage(1, Levels({0}) + Levels({1}) + Plain({1}))});
  builder.AddChunk({DataPage(2, Levels({0, 1}) + Levels({1, 1}) + Plain({2, 3}))});
  EXPECT_TRUE(Throws(ErrorCode::kCorrupt, "levels", [&] { Read(builder); }));
}

// Reads all there is of a file of few rows.
void ReadEverything(const std::string& bytes) {
  const auto file = OpenBytes(bytes);
  const Schema schema = file->InferSchema();
  for (int group = 0; group < file->num_row_groups() && !schema.empty(); ++group) {
    const auto column = Bind(*file);
    if (!column || file->num_rows(group) == 0) continue;
    column->ChunkBounds(group);
    column->Pages(group, nullptr);
    const auto reader = column->Open(group, false, nullptr);
    Vector out;
    reader->Read({0, std::min(file->num_rows(group), kBatchRows)}, &out);
    for (uint32_t i = 0; i < out.size; ++i) out.Get(i);
  }
}

TEST(DamageTest, AnyChangedByteGivesDataOrAnErrorThatNamesTheFile) {
  for (const std::string& bytes :
       {Mixed().Finish(), Mixed({}).Finish(), ListOfStructs().Finish()}) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      EXPECT_TRUE(
          Throws(ErrorCode::kCorrupt, "/t.parquet", [&] { ReadEverything(bytes.substr(0, i)); }));
      for (const int bits : {1, 2, 4, 16, 128, 255}) {
        std::string changed = bytes;
        changed[i] = char(changed[i] ^ bits);
        try {
          ReadEverything(changed);
        } catch (const Error& error) {
          ASSERT_NE(error.message().find("/t.parquet"), std::string::npos) << error.what();
        }
      }
    }
  }
}

TEST(DamageTest, ChecksumsAndCodesAreVerified) {
  std::string bytes = Mixed({}, /*checksums=*/true).Finish();
  ReadEverything(bytes);
  ++bytes[bytes.find(Plain({7, -300}))];
  EXPECT_TRUE(Throws(ErrorCode::kCorrupt, "checksum", [&] { ReadEverything(bytes); }));
  FileBuilder builder(2, {Column("a", kInt32)});
  builder.AddChunk({DictionaryPage(1, Plain({1})), DataPage(2, Codes({0, 1}), kCoded)});
  EXPECT_TRUE(Throws(ErrorCode::kCorrupt, "code is out of range", [&] { Read(builder); }));
}

TEST(DamageTest, IntegritySeesEveryHeaderAndIndexThatIsUsed) {
  struct Recorder : Integrity {
    mutable std::string seen;
    void Check(Part part, int, int, int page, std::string_view) const override {
      seen += Cat("HCO"[static_cast<int>(part)], page, ' ');
    }
  };
  const auto recorder = std::make_shared<Recorder>();
  const auto file = Mixed().AddColumnIndex({}).Open();
  file->SetIntegrity(recorder);
  Vector out;
  Bind(*file)->Pages(0, nullptr);
  Bind(*file)->Open(0, true, nullptr)->Read({7, 1}, &out);
  EXPECT_EQ(recorder->seen, "O-1 C-1 H-1 H3 ");
}

TEST(DamageTest, RefusesWhatIsBeyondItsLimits) {
  constexpr ErrorCode kLimit = ErrorCode::kLimitExceeded;
  const SchemaElement column = Column("a", kInt32);
  std::vector<SchemaElement> deep(5000, Group("g", 1, kOptional));
  deep.push_back(column);
  EXPECT_TRUE(Throws(kLimit, "nesting", [&] { FileBuilder(0, deep).Open(); }));
  EXPECT_TRUE(Throws(kLimit, "rows", [&] { FileBuilder(1L << 32, {column}).AddChunk({}).Open(); }));
  EXPECT_TRUE(Throws(kLimit, "values", [&] { Read(OnePage(column, (1 << 27) + 1, ""), {0}); }));
  EXPECT_TRUE(
      Throws(ErrorCode::kCorrupt, "ends", [&] { Read(OnePage(column, 1 << 26, ""), {0}); }));
  EXPECT_TRUE(Throws(ErrorCode::kUnsupported, "encrypted", [] { OpenBytes("PARE........PARE"); }));
  EXPECT_TRUE(Throws(ErrorCode::kUnsupported, "decimal(1001,0)",
                     [] { OnePage(Decimal(kByteArray, 1001, 0), 1, "").Open()->InferSchema(); }));
}

}  // namespace
}  // namespace carbonlake::parquet::test
