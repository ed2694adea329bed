// Data files, as our own reader sees them.
#include <random>

#include "core/base/packed.h"
#include "unit/table/write_fixture.h"

namespace carbonlake {
namespace {

using parquet::Encoding;

class DataFiles : public WriteTest {
 protected:
  // Extremes often, and otherwise values of any magnitude.
  Value Random(const Type& type) {
    const uint64_t choice = random_() % 16;
    if (type.nested()) return RandomPacked(type);
    if (type.id == TypeId::kBool) return Int128{choice % 2};
    if (type.floating()) {
      const std::vector<double> special = {0.0, -0.0, NAN, INFINITY, -INFINITY};
      const double value = static_cast<int32_t>(random_()) / 7.0;
      if (choice < special.size()) return special[choice];
      return type.id == TypeId::kFloat ? static_cast<float>(value) : value;
    }
    if (type.kind() == Kind::kBytes) {
      std::string text(choice == 0 ? 70 : 0, 'x');
      for (size_t size = random_() % 20; size > 0; --size) text += "\0abc"[random_() % 4];
      return text;
    }
    const int bits = type.id == TypeId::kInt8                                ? 7
                     : type.id == TypeId::kInt16                             ? 15
                     : type.id == TypeId::kInt32 || type.id == TypeId::kDate ? 31
                                                                             : 63;
    const bool decimal = type.id == TypeId::kDecimal;
    const Int128 max = (decimal ? PowerOfTen(type.precision) : Int128{1} << bits) - 1;
    if (choice < 2) return choice == 0 ? max : -max - (decimal ? 0 : 1);
    const Int128 magnitude = ((Int128{random_() / 2} << 64) | random_()) % max >> (choice / 2);
    return choice % 2 == 0 ? magnitude : -magnitude;
  }

  Value RandomOrNull(const Field& field) {
    return field.nullable && random_() % 5 == 0 ? Value() : Random(field.type);
  }

  std::string RandomPacked(const Type& type) {
    std::string out;
    const uint32_t count = type.id == TypeId::kStruct ? 1 : random_() % 4;
    if (type.id != TypeId::kStruct) AppendRaw(out, count);
    for (uint32_t i = 0; i < count; ++i) {
      for (const Field& child : type.children) AppendItem(child.type, RandomOrNull(child), &out);
    }
    return out;
  }

  static void AppendItem(const Type& type, const Value& value, std::string* out) {
    *out += static_cast<char>(!IsNull(value));
    if (const auto* text = std::get_if<std::string>(&value)) {
      if (!type.nested()) AppendRaw<uint32_t>(*out, text->size());
      *out += *text;
    } else if (const auto* real = std::get_if<double>(&value)) {
      AppendRaw(*out, *real);
    } else if (const auto* integer = std::get_if<Int128>(&value)) {
      out->append(reinterpret_cast<const char*>(integer), type.kind() == Kind::kInt64 ? 8 : 16);
    }
  }

  // Rows drawn from `distinct` different ones, in runs of up to `max_run`.
  std::vector<Row> RandomRows(size_t count, size_t distinct, size_t max_run) {
    std::vector<Row> pool(distinct);
    for (Row& row : pool) {
      for (const Field& field : schema_) row.push_back(RandomOrNull(field));
    }
    if (distinct == count) return pool;
    std::vector<Row> rows;
    while (rows.size() < count) {
      const Row& row = pool[random_() % distinct];
      rows.resize(std::min(count, rows.size() + 1 + random_() % max_run), row);
    }
    return rows;
  }

  void UseEveryScalarType() {
    for (const TypeId id :
         {TypeId::kBool, TypeId::kInt8, TypeId::kInt16, TypeId::kInt32, TypeId::kInt64,
          TypeId::kFloat, TypeId::kDouble, TypeId::kDate, TypeId::kTimestamp, TypeId::kTimestampNtz,
          TypeId::kString, TypeId::kBinary}) {
      schema_.push_back(Column(Type::Of(id).ToString(), id));
    }
    for (const int digits : {9, 10, 18, 19, 38}) {
      schema_.push_back(Column(Cat("decimal", digits), Type::Decimal(digits, 2)));
    }
    schema_.push_back(Column("required", TypeId::kInt32, false));
  }

  // Writes one column, checks that it reads back, and returns its chunk.
  template <typename Generator>
  parquet::ColumnChunk WriteColumn(TypeId id, int count, const Generator& generate) {
    schema_ = {Column("a", id)};
    std::vector<Row> rows(count);
    for (int i = 0; i < count; ++i) rows[i] = {generate(i)};
    const Files files = Write(rows);
    EXPECT_TRUE(Same(Read(files), rows));
    return Open(files[0]->object.key)->metadata().row_groups[0].columns[0];
  }

  template <typename Generator>
  parquet::ColumnMetadata Chosen(TypeId id, const Generator& generate) {
    return WriteColumn(id, 9000, generate).meta_data.value_or(parquet::ColumnMetadata());
  }

  parquet::Statistics StatisticsOf(TypeId id, const Row& values) {
    const auto chunk = WriteColumn(id, values.size(), [&](int i) { return values[i]; });
    parquet::Statistics statistics = chunk.meta_data.value_or(parquet::ColumnMetadata())
                                         .statistics.value_or(parquet::Statistics());
    EXPECT_EQ(chunk.column_index_offset.has_value(), statistics.max_value.has_value());
    return statistics;
  }

  std::mt19937_64 random_{1};
};

TEST_F(DataFiles, ScalarsComeBackUnchanged) {
  UseEveryScalarType();
  for (const auto& rows : {RandomRows(1, 1, 1), RandomRows(129, 129, 1), RandomRows(4500, 4500, 1),
                           RandomRows(4097, 300, 1), RandomRows(5000, 3, 100)}) {
    EXPECT_TRUE(Same(Read(Write(rows)), rows)) << rows.size() << " rows";
  }
  const std::vector<Row> rows = RandomRows(500, 100, 3);
  for (const auto codec : {parquet::Codec::kSnappy, parquet::Codec::kUncompressed}) {
    options_.codec = codec;
    EXPECT_TRUE(Same(Read(Write(rows)), rows));
  }
}

TEST_F(DataFiles, SortsOnEveryScalarType) {
  UseEveryScalarType();
  const std::vector<Row> rows = RandomRows(300, 300, 1);
  for (int field = 0; field + 1 < static_cast<int>(schema_.size()); ++field) {
    options_.sort_columns = {field, field + 1};
    EXPECT_TRUE(Same(Read(Write(rows)), Sorted(rows))) << schema_[field].name;
  }
}

TEST_F(DataFiles, NestedValuesComeBackUnchanged) {
  const auto list = [](Field element) { return Type{TypeId::kList, 0, 0, {std::move(element)}}; };
  const Type point{TypeId::kStruct,
                   0,
                   0,
                   {Column("x", TypeId::kDouble, false), Column("y", Type::Decimal(30, 1)),
                    Column("flags", list(Column("element", TypeId::kBool, false)))}};
  const Type map{
      TypeId::kMap, 0, 0, {Column("key", TypeId::kString, false), Column("value", point)}};
  schema_ = {
      Column("point", point), Column("map", map), Column("id", TypeId::kInt32),
      Column("grid", list(Column("element", list(Column("element", TypeId::kInt16)))), false)};
  options_.sort_columns = {2};
  for (const auto& rows : {RandomRows(4500, 4500, 1), RandomRows(4500, 5, 50)}) {
    const Files files = Write(rows);
    EXPECT_TRUE(Same(Read(files), Sorted(rows)));
    // Sorting columns count leaves, not fields.
    EXPECT_EQ(Open(files[0]->object.key)->metadata().row_groups[0].sorting_columns[0].column_idx,
              7);
  }
}

TEST_F(DataFiles, ChoosesEncodingsByTheValues) {
  const auto encoding = [&](TypeId id, const auto& generate) {
    return Chosen(id, generate).encodings.back();
  };
  EXPECT_EQ(encoding(TypeId::kInt32, [&](int) { return Int128{random_() % 500}; }),
            Encoding::kRleDictionary);
  EXPECT_EQ(encoding(TypeId::kString, [&](int) { return Cat("city ", random_() % 500); }),
            Encoding::kRleDictionary);
  EXPECT_EQ(encoding(TypeId::kInt64, [](int i) { return Int128{i} * 3; }),
            Encoding::kDeltaBinaryPacked);
  EXPECT_EQ(encoding(TypeId::kString, [&](int) { return Cat(random_()); }),
            Encoding::kDeltaLengthByteArray);
  EXPECT_EQ(encoding(TypeId::kString, [](int i) { return Cat("/a/long/shared/path/", i); }),
            Encoding::kDeltaByteArray);
  EXPECT_EQ(encoding(TypeId::kInt64, [&](int) { return Int128{static_cast<int64_t>(random_())}; }),
            Encoding::kPlain);
  EXPECT_EQ(encoding(TypeId::kString, [](int) { return Value(); }), Encoding::kPlain);
}

TEST_F(DataFiles, DeltasWrapAroundAndTakeEveryWidth) {
  for (const TypeId id : {TypeId::kInt32, TypeId::kInt64}) {
    const int bits = id == TypeId::kInt32 ? 32 : 64;
    const auto generate = [&](int i) {
      const uint64_t offset = random_() >> (63 - i / 128 % bits);
      const uint64_t wrapped = (uint64_t{1} << (bits - 1)) - 5 + offset;
      return id == TypeId::kInt32 ? Int128{static_cast<int32_t>(wrapped)}
                                  : Int128{static_cast<int64_t>(wrapped)};
    };
    EXPECT_EQ(Chosen(id, generate).encodings.back(), Encoding::kDeltaBinaryPacked);
  }
}

TEST_F(DataFiles, APageOfNullsFitsEveryEncoding) {
  const auto with_gap = [](const auto& generate) {
    return [=](int i) { return i >= 4096 && i < 8192 ? Value() : Value(generate(i)); };
  };
  Chosen(TypeId::kInt64, with_gap([](int i) { return Int128{i}; }));
  Chosen(TypeId::kString, with_gap([](int i) { return Cat(i % 3); }));
  Chosen(TypeId::kString, with_gap([](int i) { return Cat("a shared prefix ", i); }));
  Chosen(TypeId::kBool, with_gap([](int i) { return Int128{i % 2}; }));
}

TEST_F(DataFiles, CompressesOnlyWhatShrinks) {
  EXPECT_EQ(Chosen(TypeId::kString, [&](int) { return Cat(random_()); }).codec,
            parquet::Codec::kZstd);
  EXPECT_EQ(Chosen(TypeId::kInt32, [&](int) { return Int128{random_() % 256}; }).codec,
            parquet::Codec::kUncompressed);
}

TEST_F(DataFiles, FloatBoundsTakeInBothZerosAndYieldToNan) {
  const parquet::Statistics zeros = StatisticsOf(TypeId::kFloat, {0.0, Value(), -0.0});
  EXPECT_EQ(zeros.min_value, std::string("\0\0\0\x80", 4));
  EXPECT_EQ(zeros.max_value, std::string(4, '\0'));
  EXPECT_EQ(zeros.null_count, 1);
  EXPECT_EQ(zeros.nan_count, 0);

  const parquet::Statistics nan = StatisticsOf(TypeId::kDouble, {1.0, double{NAN}, double{NAN}});
  EXPECT_FALSE(nan.min_value || nan.max_value);
  EXPECT_EQ(nan.nan_count, 2);
}

TEST_F(DataFiles, LongStringsGetShortTrueBounds) {
  const std::string stem(63, 'a');
  const parquet::Statistics exact = StatisticsOf(TypeId::kString, {stem + "b"});
  EXPECT_EQ(exact.max_value, stem + "b");
  EXPECT_EQ(exact.is_max_value_exact, true);

  const parquet::Statistics split = StatisticsOf(TypeId::kString, {stem + "é"});
  EXPECT_EQ(split.min_value, stem);
  EXPECT_EQ(split.max_value, stem.substr(1) + "b");
  EXPECT_EQ(split.is_min_value_exact, false);
  EXPECT_EQ(split.is_max_value_exact, false);

  // The last byte of this character is the highest that UTF-8 allows there.
  EXPECT_EQ(StatisticsOf(TypeId::kString, {stem.substr(3) + "éÿz"}).max_value,
            stem.substr(3) + "ê");
  EXPECT_EQ(StatisticsOf(TypeId::kBinary, {"a" + std::string(70, '\xff')}).max_value, "b");
  EXPECT_FALSE(StatisticsOf(TypeId::kBinary, {std::string(70, '\xff')}).max_value);
}

TEST_F(DataFiles, CutsBlockletsAndFilesToSize) {
  schema_ = {Column("a", TypeId::kInt64, false)};
  options_.blocklet_rows = 1000;
  options_.file_size_bytes = 25'000;
  std::vector<Row> rows(6500);
  for (Row& row : rows) row = {Int128{static_cast<int64_t>(random_())}};
  const Files files = Write(rows);
  ASSERT_EQ(files.size(), 3);
  EXPECT_EQ(Open(files[0]->object.key)->num_row_groups(), 3);
  EXPECT_EQ(files[1]->num_rows, 3000);
  EXPECT_EQ(files[2]->num_rows, 500);
  EXPECT_TRUE(Same(Read(files), rows));
}

TEST_F(DataFiles, HugeValuesEndPagesAndBlockletsEarly) {
  SetMemoryLimit(4 << 20);
  schema_ = {Column("a", TypeId::kInt32), Column("b", TypeId::kString)};
  options_.sort_columns = {1};
  std::vector<Row> rows(6);
  for (int i = 0; i < 6; ++i) rows[i] = {Int128{i}, std::string(3 << 20, 'x') + Cat(9 - i)};
  const Files files = Write(rows);
  EXPECT_EQ(Open(files[0]->object.key)->num_row_groups(), 3);
  EXPECT_TRUE(Same(Read(files), Sorted(rows)));
}

TEST_F(DataFiles, RefusesWhatItCannotWrite) {
  const auto create = [&] { PendingRows(schema_, options_); };
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "no columns", create));
  schema_ = {Column("u", TypeId::kUuid)};
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "\"u\"", create));
  schema_ = {Column("s", TypeId::kStruct)};
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "\"s\"", create));
  schema_[0].type.children = {Column("x", TypeId::kInt32)};
  options_.sort_columns = {0};
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "cannot sort on column \"s\"", create));
}

}  // namespace
}  // namespace carbonlake
