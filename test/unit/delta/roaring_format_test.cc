// Our bitmaps against CRoaring's, in both directions.
#include "core/delta/roaring_format.h"

#include <gtest/gtest.h>
#include <roaring/roaring.h>

#include <memory>
#include <random>
#include <set>

#include "core/base/error.h"
#include "core/delta/positions.h"

namespace carbonlake::delta {
namespace {

using Values = std::set<uint32_t>;
using TheirBitmap = std::unique_ptr<roaring_bitmap_t, decltype(&roaring_bitmap_free)>;

// Arrays, bitmaps and runs, and sizes on either side of the line between the first two.
Values RandomValues(std::mt19937& random, int containers) {
  Values values;
  for (int i = 0; i < containers; ++i) {
    const uint32_t base = (i == 1 ? 0xffff : random() % 20) << 16;
    const uint32_t count = std::array{1, 30, 4096, 4097, 9000}[random() % 5];
    const uint32_t step = std::array{1, 2, 7}[random() % 3];
    const uint32_t first = random() % 2 == 0 ? 0 : 0xffff - (count - 1) * step;
    for (uint32_t j = 0; j < count; ++j) values.insert(base + first + j * step);
  }
  return values;
}

Positions PositionsOf(const Values& values) {
  Positions positions;
  for (const uint32_t value : values) positions.Add(value);
  return positions;
}

Values Parse(std::string_view bytes) {
  Values values;
  TakeRoaring(bytes, [&](uint64_t begin, uint64_t end) {
    for (; begin < end; ++begin) values.insert(values.end(), begin);
  });
  EXPECT_TRUE(bytes.empty());
  return values;
}

std::string Serialized(const Positions& positions) {
  std::string bytes;
  positions.Serialize(&bytes);
  return bytes;
}

TEST(RoaringFormat, AgreesWithCRoaring) {
  std::mt19937 random(1);
  for (int round = 0; round < 24; ++round) {
    const Values values = RandomValues(random, round % 12);
    const TheirBitmap theirs(roaring_bitmap_create(), roaring_bitmap_free);
    for (const uint32_t value : values) roaring_bitmap_add(theirs.get(), value);
    if (round >= 12) roaring_bitmap_run_optimize(theirs.get());
    std::string bytes(roaring_bitmap_portable_size_in_bytes(theirs.get()), '\0');
    roaring_bitmap_portable_serialize(theirs.get(), bytes.data());
    EXPECT_TRUE(Parse(bytes) == values) << round;
    EXPECT_THROW(Parse(std::string_view(bytes).substr(0, bytes.size() - 1)), Error);

    // Equal bytes vouch for the offsets too, which neither reader uses.
    const std::string ours = Serialized(PositionsOf(values));
    EXPECT_TRUE(round < 12 || ours == bytes) << round;
    const TheirBitmap read(roaring_bitmap_portable_deserialize_safe(ours.data(), ours.size()),
                           roaring_bitmap_free);
    EXPECT_TRUE(read && roaring_bitmap_equals(read.get(), theirs.get())) << round;
  }
}

TEST(Positions, ActAsASet) {
  std::mt19937 random(2);
  for (int round = 0; round < 8; ++round) {
    Values values = RandomValues(random, 3);
    const Values added = RandomValues(random, 3);
    const Values removed = round % 4 == 0 ? values : RandomValues(random, 8);
    Positions positions = PositionsOf(values);
    EXPECT_FALSE(positions.Add(*values.begin()));
    positions.Add(PositionsOf(added));
    positions.Remove(PositionsOf(removed));
    values.insert(added.begin(), added.end());
    for (const uint32_t value : removed) values.erase(value);
    EXPECT_TRUE(Parse(Serialized(positions)) == values);
    EXPECT_EQ(positions.count(), values.size());
    EXPECT_EQ(positions.end(), values.empty() ? 0 : uint64_t{*values.rbegin()} + 1);
    for (const uint32_t value : added) ASSERT_EQ(positions.Contains(value), values.contains(value));
  }
}

TEST(Positions, ConvertFromAndToMasks) {
  RowMask mask;
  for (const uint64_t row : {1, 63, 64, 69, 70, 5000}) mask.Add(row);
  Positions positions;
  positions.Add(mask, 70);
  positions.AddFirst(3);
  EXPECT_EQ(Parse(Serialized(positions)), (Values{0, 1, 2, 63, 64, 69}));
  positions.AddTo(&mask);
  EXPECT_EQ(mask.count(), 8U);
  EXPECT_THROW(positions.Add(Positions::kLimit), Error);
}

}  // namespace
}  // namespace carbonlake::delta
