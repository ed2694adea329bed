#include "core/exec/selection.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace carbonlake::exec {
namespace {

TEST(SelectBitsTest, ListsTheSetBitsBelowTheCount) {
  std::mt19937 random(1);
  for (const uint32_t percent : {0, 1, 50, 99, 100}) {
    for (const uint32_t count : {1U, 63U, 64U, 65U, kBatchRows}) {
      std::vector<uint64_t> words(kBatchRows / 64);
      std::vector<uint32_t> expected;
      for (uint32_t i = 0; i < kBatchRows; ++i) {
        if (random() % 100 >= percent) continue;
        words[i / 64] |= uint64_t{1} << (i % 64);
        if (i < count) expected.push_back(i);
      }
      Positions room;
      uint32_t* positions = room.data();
      EXPECT_EQ(std::vector(positions, positions + SelectBits(words.data(), count, positions)),
                expected);
    }
  }
}

}  // namespace
}  // namespace carbonlake::exec
