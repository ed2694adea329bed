#include "core/exec/int256.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "core/base/buffer.h"

namespace carbonlake::exec {
namespace {

constexpr UInt128 kWideSignBit = UInt128{1} << 127;

uint64_t Top(UInt128 value) { return static_cast<uint64_t>(value >> 64); }
uint64_t Bottom(UInt128 value) { return static_cast<uint64_t>(value); }

int BitsOf(UInt128 value) {
  return Top(value) != 0 ? 128 - std::countl_zero(Top(value))
                         : 64 - std::countl_zero(Bottom(value));
}

UInt128 SwapBytes(UInt128 value) {
  return UInt128{__builtin_bswap64(Bottom(value))} << 64 | __builtin_bswap64(Top(value));
}

}  // namespace

const Int256& Int256::TenTo(int exponent) {
  static const auto kPowers = [] {
    std::array<Int256, kMaxDigits + 1> powers{Int256(1)};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  return kPowers.at(exponent);
}

Int256 Int256::Decode(std::string_view bytes) {
  return {SwapBytes(LoadUnaligned<UInt128>(bytes.data())) ^ kWideSignBit,
          SwapBytes(LoadUnaligned<UInt128>(bytes.data() + sizeof(UInt128)))};
}

void Int256::Encode(char* out) const {
  const std::array<UInt128, 2> halves = {SwapBytes(static_cast<UInt128>(high_) ^ kWideSignBit),
                                         SwapBytes(low_)};
  std::memcpy(out, halves.data(), kEncodedBytes);
}

int Int256::CountBits() const {
  return high_ != 0 ? 128 + BitsOf(static_cast<UInt128>(high_)) : BitsOf(low_);
}

int Int256::CountDigits() const {
  const Int256 magnitude = Abs();
  // 1233 / 4096 is just under the logarithm of 2.
  const int digits = std::min(magnitude.CountBits() * 1233 >> 12, kMaxDigits);
  return digits + (magnitude >= TenTo(digits) ? 1 : 0);
}

void Int256::AppendTo(std::string& out, int scale) const {
  std::array<char, 96> text;
  char* const end = text.data() + text.size();
  char* first = end;
  Int256 rest = Abs();
  while (!rest.fits_64() && first - text.data() > 20) {
    Int256 digit;
    rest = rest.DivideMagnitudes(10, &digit);
    *--first = static_cast<char>('0' + digit.low());
  }
  for (uint64_t small = Bottom(rest.low_); small != 0 || end - first <= scale; small /= 10) {
    *--first = static_cast<char>('0' + small % 10);
  }
  if (negative()) out += '-';
  out.append(first, end - scale);
  if (scale > 0) out.append(1, '.').append(end - scale, end);
}

Int256 Int256::operator*(const Int256& other) const {
  const UInt128 lowest = UInt128{Bottom(low_)} * Bottom(other.low_);
  const UInt128 left = UInt128{Top(low_)} * Bottom(other.low_) + Top(lowest);
  const UInt128 right = UInt128{Bottom(low_)} * Top(other.low_) + Bottom(left);
  const UInt128 high = UInt128{Top(low_)} * Top(other.low_) + Top(left) + Top(right) +
                       static_cast<UInt128>(high_) * other.low_ +
                       low_ * static_cast<UInt128>(other.high_);
  return {high, right << 64 | Bottom(lowest)};
}

Int256 Int256::ShiftLeft(int bits) const {
  if (bits == 0) return *this;
  if (bits >= 128) return {low_ << (bits - 128), 0};
  return {static_cast<UInt128>(high_) << bits | low_ >> (128 - bits), low_ << bits};
}

Int256 Int256::DivideMagnitudes(const Int256& divisor, Int256* remainder) const {
  if (high_ == 0 && divisor.high_ == 0) {
    const UInt128 quotient = low_ / divisor.low_;
    *remainder = {0, low_ - quotient * divisor.low_};
    return {0, quotient};
  }
  // Each step takes off a multiple that the leading bits prove to fit, and so gains some 60 bits.
  const auto leading = [](const Int256& value, int dropped_bits) {
    const auto high = static_cast<UInt128>(value.high_);
    if (dropped_bits >= 128) return high >> (dropped_bits - 128);
    return dropped_bits == 0 ? value.low_
                             : high << (128 - dropped_bits) | value.low_ >> dropped_bits;
  };
  const int divisor_dropped = std::max(divisor.CountBits() - 63, 0);
  const UInt128 estimate = leading(divisor, divisor_dropped) + (divisor_dropped > 0 ? 1 : 0);
  Int256 quotient;
  Int256 rest = *this;
  while (rest >= divisor && !divisor.negative()) {
    const int dropped = std::max(rest.CountBits() - 127, divisor_dropped);
    const Int256 step = Int256(0, std::max(leading(rest, dropped) / estimate, UInt128{1}))
                            .ShiftLeft(dropped - divisor_dropped);
    quotient = quotient + step;
    rest = rest - step * divisor;
  }
  *remainder = rest;
  return quotient;
}

Int256 Int256::Divide(const Int256& divisor, Int256* remainder) const {
  const Int256 quotient = Abs().DivideMagnitudes(divisor.Abs(), remainder);
  if (negative()) *remainder = -*remainder;
  return negative() != divisor.negative() ? -quotient : quotient;
}

Int128 Int256::Split(Int128* remainder) const {
  const Int256 magnitude = Abs();
  const UInt128 sign = negative() ? ~UInt128{0} : 1;
  *remainder = static_cast<Int128>((magnitude.low_ << 2 >> 2) * sign);
  return static_cast<Int128>(static_cast<UInt128>(magnitude.ShiftLeft(2).high_) * sign);
}

}  // namespace carbonlake::exec
