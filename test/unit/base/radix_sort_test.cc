#include "core/base/radix_sort.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "core/base/arena.h"

namespace carbonlake {
namespace {

template <typename Key>
void ExpectStableOrder(const std::vector<Key>& keys) {
  std::vector<uint32_t> expected(keys.size());
  std::iota(expected.begin(), expected.end(), 0);
  std::stable_sort(expected.begin(), expected.end(),
                   [&](uint32_t a, uint32_t b) { return keys[a] < keys[b]; });
  EXPECT_TRUE(SortedOrder(keys, [] {}) == expected) << keys.size() << " keys";
}

TEST(RadixSort, OrdersStringsWithZerosPrefixesAndTies) {
  std::mt19937_64 random(1);
  for (const size_t count : {0, 1, 30, 5000}) {
    Arena arena;
    std::vector<std::string_view> keys;
    while (keys.size() < count) {
      std::string key(random() % 3 * 7, 'p');
      for (size_t size = random() % 10; size > 0; --size) key += "\0\0a\xff"[random() % 4];
      keys.push_back(arena.Copy(key));
    }
    ExpectStableOrder(keys);
  }
}

TEST(RadixSort, OrdersNumbersOfEveryMagnitude) {
  std::mt19937_64 random(2);
  std::vector<uint64_t> keys(5000);
  for (uint64_t& key : keys) {
    const uint64_t shift = random() % 64;
    key = random() >> shift;
  }
  ExpectStableOrder(keys);
}

}  // namespace
}  // namespace carbonlake
