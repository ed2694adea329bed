#include "core/exec/int256.h"

#include <gtest/gtest.h>

#include <random>

namespace carbonlake::exec {
namespace {

std::string Digits(const Int256& number, int scale = 0) {
  std::string text;
  number.AppendTo(text, scale);
  return text;
}

// Runs of nines and zeros make carries, and wrong estimates of a quotient, likely.
Int256 RandomNumber(std::mt19937_64& random, std::string* text) {
  *text = std::to_string(1 + random() % 9);
  const uint64_t style = random() % 3;
  for (uint64_t rest = random() % 75; rest > 0; --rest) {
    *text +=
        static_cast<char>('0' + (style == 0 || random() % 20 == 0 ? random() % 10 : style % 2 * 9));
  }
  Int256 number;
  for (const char digit : *text) number = number * 10 + (digit - '0');
  if (random() % 2 == 0) return number;
  text->insert(0, "-");
  return -number;
}

TEST(Int256Test, PrintsAtAScale) {
  EXPECT_EQ(Digits(0), "0");
  EXPECT_EQ(Digits(-5, 3), "-0.005");
  EXPECT_EQ(Digits(Int256::TenTo(74) - 1, 72), "99." + std::string(72, '9'));
}

TEST(Int256Test, DividesCountsAndEncodesRandomNumbers) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::string text;
  for (int round = 0; round < 4'000; ++round) {
    const Int256 b = RandomNumber(random, &text);
    const Int256 a = RandomNumber(random, &text);
    ASSERT_EQ(Digits(a), text);
    ASSERT_EQ(a.CountDigits(), std::ssize(text) - (a.negative() ? 1 : 0));

    Int256 remainder;
    const Int256 quotient = a.Divide(b, &remainder);
    ASSERT_TRUE(quotient * b + remainder == a && remainder.Abs() < b.Abs() &&
                quotient.Abs() <= a.Abs() &&
                (remainder == 0 || remainder.negative() == a.negative()))
        << text << " / " << Digits(b);

    Int128 low = 0;
    const Int256 high = a.Split(&low);
    ASSERT_TRUE(high * (Int128{1} << 126) + low == a) << text;

    std::string left(Int256::kEncodedBytes, '\0');
    std::string right = left;
    a.Encode(left.data());
    b.Encode(right.data());
    ASSERT_TRUE(Int256::Decode(left) == a && (left < right) == (a < b)) << text;
  }
}

}  // namespace
}  // namespace carbonlake::exec
