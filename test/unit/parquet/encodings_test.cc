// The byte-level formats: Thrift, codecs, value encodings and variants.
#include "core/parquet/encodings.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/parquet/variant.h"
#include "unit/parquet/file_builder.h"

namespace carbonlake::parquet::test {
namespace {

constexpr ErrorCode kCorrupt = ErrorCode::kCorrupt;

// Input with the padding that decoders may read.
class Padded {
 public:
  explicit Padded(const std::string& bytes) : bytes_(bytes + std::string(64, '\xff')) {}
  std::string_view view() const { return {bytes_.data(), bytes_.size() - 64}; }

 private:
  std::string bytes_;
};

std::vector<uint32_t> Rle(const std::string& bytes, int bit_width, uint32_t count) {
  std::vector<uint32_t> out(count + Buffer::kPaddingBytes);
  DecodeRle(Padded(bytes).view(), bit_width, count, out.data());
  out.resize(count);
  return out;
}

// A delta stream of two values: blocks of 128, in four miniblocks of no bits.
std::string TwoDeltas(int first, int delta) {
  const auto zigzag = [](int value) { return uint8_t(value < 0 ? -2 * value - 1 : 2 * value); };
  return Bytes({0x80, 1, 4, 2, zigzag(first), zigzag(delta), 0, 0, 0, 0});
}

std::string Strings(Encoding encoding, const std::string& bytes, uint32_t count) {
  Buffer offsets;
  Buffer data;
  MemoryAccount account;
  MemoryClaim claim(&account);
  DecodeByteArrays(encoding, Padded(bytes).view(), count, &offsets, &data, claim);
  std::string joined;
  for (const uint32_t* end = offsets.data<uint32_t>(); count-- > 0; ++end) {
    joined += std::string(data.data<char>() + end[0], end[1] - end[0]) + '|';
  }
  return joined;
}

TEST(ThriftTest, SerializesTheSpecifiedBytes) {
  std::string bytes;
  Serialize(OffsetIndex{{{4, 100, 0}}}, &bytes);
  EXPECT_EQ(bytes, Bytes({0x19, 0x1c, 0x16, 8, 0x15, 0xc8, 1, 0x16, 0, 0, 0}));
}

TEST(ThriftTest, ParsesWhatItSerialized) {
  FileMetadata metadata{.column_orders = std::vector(20, ColumnOrder::kIeee754Total)};
  metadata.schema = {Column("t", PhysicalType::kInt64, Repetition::kOptional,
                            {{.kind = LogicalKind::kTimestamp, .unit = TimeUnit::kNanos}})};
  const Statistics statistics{.is_max_value_exact = false, .nan_count = INT64_MAX};
  metadata.row_groups = {{.columns = {{.meta_data = ColumnMetadata{.statistics = statistics}}},
                          .sorting_columns = {{3, true, false}}}};
  std::string bytes;
  Serialize(metadata, &bytes);
  FileMetadata parsed;
  EXPECT_EQ(Parse(bytes + "more", &parsed).consumed_bytes, bytes.size());
  EXPECT_EQ(parsed.column_orders, metadata.column_orders);
  EXPECT_TRUE(parsed.row_groups.at(0).sorting_columns.at(0).descending);
  std::string again;
  Serialize(parsed, &again);
  EXPECT_EQ(again, bytes);
}

TEST(ThriftTest, SkipsFieldsOfUnknownIdOrUnexpectedType) {
  // Fields 1 to 3; field 4 as a list of booleans; field 300 as a map from a byte to a string.
  const std::string bytes =
      Bytes({0x15, 0, 0x15, 2, 0x15, 4, 0x19, 0x21, 1, 2, 0x0b, 0xd8, 4, 1, 0x38, 7, 1, 'x', 0});
  PageHeader header;
  EXPECT_EQ(Parse(bytes, &header).consumed_bytes, bytes.size());
  EXPECT_EQ(header.compressed_page_size, 2);
  EXPECT_FALSE(header.crc);
}

TEST(ThriftTest, RefusesDamage) {
  OffsetIndex index;
  EXPECT_TRUE(Throws(kCorrupt, "required", [&] { Parse(Bytes({0}), &index); }));
  EXPECT_TRUE(Throws(kCorrupt, "ends", [&] { Parse(Bytes({0x19, 0xfc, 0xff, 0x7f}), &index); }));
  EXPECT_TRUE(Throws(ErrorCode::kLimitExceeded, "levels of nesting",
                     [&] { Parse(std::string(9999, '\x2c'), &index); }));
  EXPECT_TRUE(Throws(kCorrupt, "too long", [&] { Parse("\x26" + std::string(11, -1), &index); }));
}

TEST(CodecTest, DecompressesOnlyToTheStatedSize) {
  const std::string text(1000, 'a');
  for (const Codec codec : {Codec::kUncompressed, Codec::kSnappy, Codec::kZstd}) {
    Buffer scratch;
    const std::string_view compressed = Compress(codec, text, &scratch);
    std::string out(1000, 0);
    Decompress(codec, compressed, out);
    EXPECT_EQ(out, text);
    for (const size_t size : {999, 1001}) {
      out.resize(size);
      EXPECT_TRUE(Throws(kCorrupt, "size", [&] { Decompress(codec, compressed, out); }));
    }
  }
}

TEST(CodecTest, DecompressesTheStartOfBlocksWithoutTheRest) {
  std::string text;
  for (uint64_t i = 0; text.size() < 100'000; ++i) text += Cat("entry ", i * i);
  Buffer scratch;
  const std::string_view compressed = CompressInBlocks(Codec::kZstd, text, &scratch, 2);
  const std::string_view half = compressed.substr(0, compressed.size() / 2);
  std::string out(20'000, 0);
  ASSERT_TRUE(DecompressStart(Codec::kZstd, half, out));
  EXPECT_EQ(out, text.substr(0, out.size()));
  out.resize(text.size());
  EXPECT_FALSE(DecompressStart(Codec::kZstd, half, out));
  Decompress(Codec::kZstd, compressed, out);
  EXPECT_EQ(out, text);
}

TEST(CodecTest, ReadsLz4WithOrWithoutHadoopFraming) {
  const std::string block = Bytes({0x20, 'a', 'b'});
  const std::string framed = Bytes({0, 0, 0, 3}) + block;
  std::string out(6, 0);
  Decompress(Codec::kLz4, Bytes({0, 0, 0, 4}) + framed + framed + Bytes({0, 0, 0, 2}) + framed,
             out);
  EXPECT_EQ(out, "ababab");
  out = "..";
  Decompress(Codec::kLz4, block, out);
  EXPECT_EQ(out, "ab");
  EXPECT_TRUE(Throws(ErrorCode::kUnsupported, "LZO", [&] { Decompress(Codec::kLzo, block, out); }));
}

TEST(CodecTest, ComputesTheStandardCrc) { EXPECT_EQ(Crc32("6789", Crc32("12345")), 0xcbf43926); }

TEST(EncodingsTest, DecodesRunsAndPackedGroups) {
  using Values = std::vector<uint32_t>;
  EXPECT_EQ(Rle(Bytes({4, 5, 3, 0x88, 0xc6, 0xfa}), 3, 10), (Values{5, 5, 0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(Rle(Bytes({3, 0x88}), 3, 2), (Values{0, 1}));  // Without its padding.
  EXPECT_EQ(Rle(Bytes({2, 1, 2, 3, 0xff}), 32, 1), Values{0xff030201});
  EXPECT_EQ(Rle("", 0, 2), (Values{0, 0}));
  EXPECT_TRUE(Throws(kCorrupt, "ends", [] { Rle(Bytes({3, 0x88}), 3, 3); }));
  EXPECT_TRUE(Throws(kCorrupt, "bit width", [] { Rle(Bytes({2, 8}), 3, 1); }));
}

TEST(EncodingsTest, DecodesLegacyLevelsFromTheHighestBit) {
  std::vector<uint8_t> out(8);
  DecodeBitPackedLevels(Padded(Bytes({0x05, 0x39, 0x77})).view(), 3, 8, out.data());
  EXPECT_EQ(out, (std::vector<uint8_t>{0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST(EncodingsTest, DeltasWrapAndIgnoreUnusedWidths) {
  const Padded bytes(Bytes({0x80, 1, 4, 2, 0xfe, 0xff, 0xff, 0xff, 0x0f, 2, 0, 255, 255, 255}));
  ByteReader in(bytes.view());
  Buffer out;
  MemoryAccount account;
  MemoryClaim claim(&account);
  const auto* values = DecodeDeltas<uint32_t>(in, 2, &out, claim);
  EXPECT_EQ(int32_t(values[0]), INT32_MAX);
  EXPECT_EQ(int32_t(values[1]), INT32_MIN);
}

TEST(EncodingsTest, DecodesByteArraysAndChecksTheirLengths) {
  constexpr Encoding kLengths = Encoding::kDeltaLengthByteArray;
  constexpr Encoding kPrefixes = Encoding::kDeltaByteArray;
  EXPECT_EQ(Strings(Encoding::kPlain, PlainStrings({"", "abc"}), 2), "|abc|");
  EXPECT_EQ(Strings(kLengths, TwoDeltas(3, -2) + "abcd", 2), "abc|d|");
  EXPECT_EQ(Strings(kPrefixes, TwoDeltas(0, 2) + TwoDeltas(3, -2) + "abcd", 2), "abc|abd|");
  EXPECT_EQ(Strings(kPrefixes, TwoDeltas(0, 2) + TwoDeltas(3, -2) + "abcd", 1), "abc|");
  EXPECT_TRUE(Throws(kCorrupt, "ends", [] { Strings(Encoding::kPlain, Plain({-1}), 1); }));
  EXPECT_TRUE(Throws(kCorrupt, "ends", [] { Strings(kLengths, TwoDeltas(1, -2) + "abcd", 2); }));
  EXPECT_TRUE(Throws(kCorrupt, "number", [] { Strings(kLengths, TwoDeltas(1, 0) + "abcd", 3); }));
  EXPECT_TRUE(Throws(kCorrupt, "prefix",
                     [] { Strings(kPrefixes, TwoDeltas(0, 4) + TwoDeltas(3, -2) + "abcd", 2); }));
}

// The keys are "a" and "b".
std::string Json(const std::string& value, uint8_t version = 1) {
  Type stored = Type::Of(TypeId::kStruct);
  stored.children = {{"value", Type::Of(TypeId::kBinary)}, {"metadata", Type::Of(TypeId::kBinary)}};
  const std::string metadata = Bytes({version, 2, 0, 1, 2, 'a', 'b'});
  MemoryAccount account;
  return VariantToJson('\1' + PlainStrings({value}) + '\1' + PlainStrings({metadata}), stored,
                       &account);
}

std::string Primitive(int type, const std::string& bytes) { return Json(char(type << 2) + bytes); }

TEST(VariantTest, SpellsEveryPrimitive) {
  EXPECT_EQ(Primitive(0, ""), "null");
  EXPECT_EQ(Primitive(2, ""), "false");
  EXPECT_EQ(Primitive(4, Plain<int16_t>({-300})), "-300");
  EXPECT_EQ(Primitive(6, Plain({INT64_MIN})), "-9223372036854775808");
  EXPECT_EQ(Primitive(7, Plain<double>({-INFINITY})), R"("-Infinity")");
  EXPECT_EQ(Primitive(8, '\3' + Plain({-5})), "-0.005");
  EXPECT_EQ(Primitive(10, '\1' + Plain({PowerOfTen(25) + 5})), "1000000000000000000000000.5");
  EXPECT_EQ(Primitive(11, Plain({-719163})), R"("0001-12-31 BC")");
  EXPECT_EQ(Primitive(12, Plain<int64_t>({1'500'000})), R"("1970-01-01T00:00:01.5+00:00")");
  EXPECT_EQ(Primitive(14, Plain({0.1F})), "0.1");
  EXPECT_EQ(Primitive(15, PlainStrings({"abc\xff"})), R"("YWJj/w==")");
  EXPECT_EQ(Primitive(16, PlainStrings({"\"\n"})), R"("\"\u000a")");
  EXPECT_EQ(Primitive(17, Plain<int64_t>({3'600'000'000})), R"("01:00:00")");
  EXPECT_EQ(Primitive(19, Plain<int64_t>({-1})), R"("1969-12-31T23:59:59.999999")");
  EXPECT_EQ(Primitive(20, "0123456789abcdef"), R"("30313233-3435-3637-3839-616263646566")");
}

TEST(VariantTest, FollowsOffsetsInAnyOrder) {
  EXPECT_EQ(Json(Bytes({2, 2, 0, 1, 2, 0, 9, 5, 'x', 3, 2, 0, 1, 2, 4, 0})),
            R"({"a":[true,null],"b":"x"})");
}

TEST(VariantTest, RefusesDamageAndTheUnknown) {
  EXPECT_TRUE(Throws(kCorrupt, "key", [] { Json(Bytes({2, 1, 2, 0, 1, 0})); }));
  EXPECT_TRUE(Throws(kCorrupt, "offset", [] { Json(Bytes({3, 1, 0, 9, 0})); }));
  EXPECT_TRUE(Throws(ErrorCode::kUnsupported, "type 40", [] { Primitive(40, ""); }));
  EXPECT_TRUE(Throws(ErrorCode::kUnsupported, "version 2", [] { Json(Bytes({0}), 2); }));
  std::string deep = Bytes({0});
  for (int i = 0; i < 600; ++i) {
    deep.insert(0, Bytes({7, 1}) + Plain<uint16_t>({0, uint16_t(deep.size())}));
  }
  EXPECT_TRUE(Throws(ErrorCode::kLimitExceeded, "levels", [&] { Json(deep); }));
}

}  // namespace
}  // namespace carbonlake::parquet::test
