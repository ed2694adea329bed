#include "core/base/unpack.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <random>
#include <vector>

#include "core/base/buffer.h"

namespace carbonlake {
namespace {

constexpr size_t kCounts[] = {1, 7, 8, 33, 300};
constexpr size_t kRoom = 300 + Buffer::kPaddingBytes;

// Runs each test on every instruction set that the CPU has, the portable one included.
class UnpackTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(GetParam());
    std::mt19937 random(1);
    std::generate(bytes_.begin(), bytes_.end(), random);
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  const char* input() const { return bytes_.data() + 1; }  // Unaligned.

  uint64_t BitByBit(int width, size_t index) const {
    uint64_t value = 0;
    for (int i = 0; i < width; ++i) {
      const size_t bit = index * width + i;
      value |= static_cast<uint64_t>((input()[bit / 8] >> (bit % 8)) & 1) << i;
    }
    return value;
  }

  template <typename T>
  void CheckBits() {
    for (int width = 0; width <= int{sizeof(T) * 8}; ++width) {
      for (const size_t count : kCounts) {
        std::vector<T> out(kRoom);
        UnpackBits(input(), width, count, out.data());
        for (size_t i = 0; i < count; ++i) ASSERT_EQ(out[i], BitByBit(width, i)) << width;
      }
    }
  }

  template <typename T>
  void CheckDeltas() {
    for (int width = 0; width <= 64; ++width) {
      std::vector<T> out(kRoom, 9);
      UnpackDeltas(input(), width, 300, static_cast<T>(-5), out.data() + 1);
      for (size_t i = 0; i < 300; ++i) {
        ASSERT_EQ(out[i + 1], static_cast<T>(out[i] - 5 + BitByBit(width, i))) << width;
      }
    }
  }

  template <typename T>
  void CheckRange() {
    for (const size_t count : kCounts) {
      std::vector<T> values(count);
      std::memcpy(values.data(), input(), count * sizeof(T));
      const IntegerRange range = FindRange<T>(input(), count);
      EXPECT_EQ(range.min, *std::min_element(values.begin(), values.end()));
      EXPECT_EQ(range.max, *std::max_element(values.begin(), values.end()));
    }
  }

  template <typename T>
  void CheckRoundTrip(T base) {
    for (const int width_bytes : {1, 2, 4}) {
      std::vector<T> values(kRoom);
      for (size_t i = 0; i < 300; ++i) values[i] = base + int64_t(BitByBit(width_bytes * 8, i));
      std::vector<uint32_t> narrow(kRoom);
      std::vector<int64_t> wide(kRoom);
      std::vector<uint32_t> codes(kRoom);
      NarrowIntegers(values.data(), 300, base, width_bytes, narrow.data());
      WidenIntegers<int64_t>(narrow.data(), width_bytes, 300, base, wide.data());
      WidenIntegers<uint32_t>(narrow.data(), width_bytes, 300, 0, codes.data());
      for (size_t i = 0; i < 300; ++i) {
        ASSERT_EQ(wide[i], values[i]);
        ASSERT_EQ(codes[i], BitByBit(width_bytes * 8, i));
      }
    }
  }

 private:
  std::vector<char> bytes_ = std::vector<char>(kRoom * 8);
};

TEST_P(UnpackTest, UnpacksEveryWidth) {
  CheckBits<uint8_t>();
  CheckBits<uint16_t>();
  CheckBits<uint32_t>();
}

TEST_P(UnpackTest, SumsDeltasWithWrapping) {
  CheckDeltas<uint32_t>();
  CheckDeltas<uint64_t>();
}

TEST_P(UnpackTest, FindsRanges) {
  CheckRange<uint8_t>();
  CheckRange<uint16_t>();
  CheckRange<uint32_t>();
  CheckRange<int32_t>();
  CheckRange<int64_t>();
}

TEST_P(UnpackTest, WidensWhatItNarrowed) {
  CheckRoundTrip<int32_t>(INT32_MIN);
  CheckRoundTrip<int64_t>(INT64_MIN);
  CheckRoundTrip<int64_t>(-100);
}

TEST_P(UnpackTest, GathersNearAndFarIntegers) {
  std::vector<uint16_t> slots(8000);
  std::mt19937 random(2);
  std::generate(slots.begin(), slots.end(), random);
  const auto* bytes = reinterpret_cast<const uint8_t*>(slots.data());
  constexpr uint32_t kFirst = -5;
  for (const uint32_t most_apart : {1, 2, 4, 9, 20}) {
    std::vector<uint32_t> offsets = {5};
    while (offsets.size() < 301) offsets.push_back(offsets.back() + 1 + random() % most_apart);
    offsets.erase(offsets.begin() + 100);
    offsets.push_back(offsets.back() + 1);
    for (const int width : {1, 2}) {
      std::vector<uint32_t> codes(kRoom);
      std::vector<int64_t> integers(kRoom);
      GatherIntegers(bytes, width, kFirst, offsets.data(), 301, 3U, codes.data());
      GatherIntegers(bytes, width, kFirst, offsets.data(), 301, int64_t{-9}, integers.data());
      for (size_t i = 0; i < offsets.size(); ++i) {
        const int64_t slot = width == 1 ? bytes[offsets[i] - 5] : slots[offsets[i] - 5];
        ASSERT_EQ(codes[i], slot + 3);
        ASSERT_EQ(integers[i], slot - 9);
      }
    }
  }
}

TEST_P(UnpackTest, ListsSetBits) {
  const uint64_t words[] = {0x8000000000000105, 0, 4};
  std::vector<uint32_t> positions(kRoom);
  positions.resize(ListBits(words, 3, positions.data()));
  EXPECT_EQ(positions, (std::vector<uint32_t>{0, 2, 8, 63, 130}));
}

TEST_P(UnpackTest, ZeroesInvalidValues) {
  std::vector<uint8_t> valid(37);
  for (size_t i = 0; i < valid.size(); ++i) valid[i] = BitByBit(1, i);
  std::vector<int64_t> values(38, -7);
  ZeroInvalid(valid.data(), 37, values.data());
  for (size_t i = 0; i < 37; ++i) EXPECT_EQ(values[i], valid[i] * -7);
  EXPECT_EQ(values[37], -7);
}

// A set that has no kernels of its own falls back to the portable ones.
std::vector<int64_t> Targets() {
  std::vector<int64_t> targets;
  for (int64_t rest = hwy::SupportedTargets(); rest != 0; rest &= rest - 1) {
    targets.push_back(rest & -rest);
  }
  return targets;
}

INSTANTIATE_TEST_SUITE_P(EveryTarget, UnpackTest, testing::ValuesIn(Targets()));

}  // namespace
}  // namespace carbonlake
