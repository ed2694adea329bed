#include "core/exec/kernels.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <random>

#include "core/base/calendar.h"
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
  for (const uint32_t count : {1U, 15U, 16U, 17U, kBatchRows}) {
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
    return SlowLike(text, pattern.substr(1)) || (!text.empty() && SlowLike(text.substr(1), pattern));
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
