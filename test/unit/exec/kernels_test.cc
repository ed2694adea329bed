#include "core/exec/kernels.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <map>
#include <random>

#include "core/base/calendar.h"
#include "core/exec/interner.h"
#include "core/exec/like.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {
namespace {

// Runs `body` on each instruction set that this processor has, the portable one included.
template <typename Body>
void OnEveryTarget(Body body) {
  for (auto targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest((targets & -targets) | HWY_STATIC_TARGET);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

template <typename T>
void CheckRanges() {
  using Unsigned = std::make_unsigned_t<T>;
  std::mt19937 random(1);
  for (const uint32_t count : {1U, 63U, 64U, 65U, kBatchRows}) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(random() % 20) - 10;
    for (const auto& [low, span] : {std::pair(2, 0), {-3, 6}, {5, -4}}) {
      std::vector<uint32_t> expected;
      for (uint32_t i = 0; i < count; ++i) {
        if (Unsigned(values[i] - low) <= Unsigned(span)) expected.push_back(i);
      }
      Positions positions;
      const uint32_t found = SelectInRange(values.data(), count, low, span, positions.data());
      EXPECT_EQ(std::vector(positions.data(), positions.data() + found), expected);
    }
  }
}

TEST(Kernels, SelectInRange) {
  OnEveryTarget(CheckRanges<uint32_t>);
  OnEveryTarget(CheckRanges<int64_t>);
}

TEST(Kernels, FindExtent) {
  OnEveryTarget([] {
    for (uint32_t place = 0; place < 19; ++place) {
      std::vector<int64_t> values(20, 5);
      values[place] = INT64_MIN;
      values[place + 1] = 7;
      const Extent extent = FindExtent(values.data(), 20);
      EXPECT_EQ(std::pair(extent.min, extent.max), std::pair(INT64_MIN, int64_t{7}));
    }
  });
}

TEST(Interner, KeepsIdsBetweenArrayAndHashTable) {
  const auto interner = Interner::Create(Kind::kInt64);
  std::map<std::optional<int64_t>, uint32_t> expected;
  std::mt19937_64 random(4);
  std::vector<uint32_t> ids(kBatchRows);
  Vector batch;
  // Close together; too far apart, until enough values have come; and then far apart for good.
  for (int round = 0; round < 20; ++round) {
    const uint64_t spread = round < 2 ? 3000 : round < 17 ? 300'000 : UINT64_MAX;
    int64_t* values = batch.MakeFlat<int64_t>(kBatchRows);
    uint8_t* valid = batch.MakeValid();
    for (uint32_t i = 0; i < kBatchRows; ++i) {
      valid[i] = i % 100 != 99;
      values[i] = valid[i] != 0 ? static_cast<int64_t>(random() % (i % 2 == 0 ? spread : 50)) : 0;
    }
    interner->Intern(batch, ids.data());
    for (uint32_t i = 0; i < kBatchRows; ++i) {
      const auto value = valid[i] != 0 ? std::optional(values[i]) : std::nullopt;
      ASSERT_EQ(ids[i], expected.try_emplace(value, expected.size()).first->second);
    }
  }
}

TEST(Kernels, FindSubstringIgnoresWhatFollowsTheEnd) {
  std::mt19937 random(2);
  std::string text(300 + Buffer::kPaddingBytes, 'a');
  for (char& letter : text) letter = static_cast<char>('a' + random() % 3);
  OnEveryTarget([&] {
    for (size_t size = 0; size <= 300; ++size) {
      const std::string needle = text.substr(random() % 290, 1 + random() % 9);
      const size_t at = std::string_view(text.data(), size).find(needle);
      EXPECT_EQ(FindSubstring(text.data(), text.data() + size, needle),
                at == std::string::npos ? nullptr : &text[at]);
    }
  });
}

bool SlowLike(std::u16string_view text, std::u16string_view pattern) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] == u'%') {
    return SlowLike(text, pattern.substr(1)) ||
           (!text.empty() && SlowLike(text.substr(1), pattern));
  }
  return !text.empty() && (pattern[0] == u'_' || pattern[0] == text[0]) &&
         SlowLike(text.substr(1), pattern.substr(1));
}

TEST(Like, AgreesWithTheDefinition) {
  std::mt19937 random(3);
  const auto draw = [&](size_t letters) {
    std::pair<std::u16string, std::string> both;
    for (size_t length = random() % 7; length > 0; --length) {
      const size_t letter = random() % letters;
      both.first += u"abé%_"[letter];
      both.second += std::array{"a", "b", "é", "%", "_"}[letter];
    }
    return both;
  };
  for (int i = 0; i < 30000; ++i) {
    const auto text = draw(3);
    const auto pattern = draw(5);
    ASSERT_EQ(LikePattern(pattern.second).Matches(text.second), SlowLike(text.first, pattern.first))
        << text.second << " LIKE " << pattern.second;
  }
}

TEST(Calendar, CountsDaysFrom1970) {
  EXPECT_EQ(DaysFromCivil({1970, 1, 1}), 0);
  EXPECT_EQ(DaysFromCivil({2000, 3, 1}), 11017);
  EXPECT_EQ(DaysFromCivil({-4713, 11, 24}), -2440588);
  for (int64_t days = -900000; days < 200000; ++days) {
    ASSERT_EQ(DaysFromCivil(CivilFromDays(days)), days);
  }
}

}  // namespace
}  // namespace carbonlake::exec
