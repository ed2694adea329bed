#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "core/base/types.h"

namespace carbonlake::exec {

// A signed integer for the digits of wide decimals. Its arithmetic wraps.
class Int256 {
 public:
  static constexpr int kMaxDigits = 76;
  static constexpr size_t kEncodedBytes = 32;

  Int256() = default;
  Int256(Int128 value) : high_(value >> 127), low_(value) {}

  // For an exponent of 0 to kMaxDigits.
  static const Int256& TenTo(int exponent);

  // The encoded bytes compare as the numbers do.
  static Int256 Decode(std::string_view bytes);
  void Encode(char* out) const;

  bool negative() const { return high_ < 0; }
  bool fits_128() const { return high_ == low() >> 127; }
  bool fits_64() const { return fits_128() && low() == static_cast<int64_t>(low_); }
  Int128 low() const { return static_cast<Int128>(low_); }

  Int256 Abs() const { return negative() ? -*this : *this; }
  // The decimal digits of the absolute value: none for zero.
  int CountDigits() const;
  // With `scale` digits after the point.
  void AppendTo(std::string& out, int scale) const;

  // Rounds toward zero. `divisor` is not zero.
  Int256 Divide(const Int256& divisor, Int256* remainder) const;
  // As Divide(), by 2 to the power of 126.
  Int128 Split(Int128* remainder) const;

  Int256 operator-() const { return Int256(~static_cast<UInt128>(high_), ~low_) + 1; }
  Int256 operator+(const Int256& other) const {
    const UInt128 low = low_ + other.low_;
    return {static_cast<UInt128>(high_) + static_cast<UInt128>(other.high_) + (low < low_ ? 1 : 0),
            low};
  }
  Int256 operator-(const Int256& other) const { return *this + -other; }
  Int256 operator*(const Int256& other) const;
  std::strong_ordering operator<=>(const Int256& other) const = default;  // NOLINT(*-nullptr)

 private:
  Int256(UInt128 high, UInt128 low) : high_(static_cast<Int128>(high)), low_(low) {}

  // These take values that are not negative.
  int CountBits() const;
  Int256 DivideMagnitudes(const Int256& divisor, Int256* remainder) const;
  Int256 ShiftLeft(int bits) const;

  Int128 high_ = 0;
  UInt128 low_ = 0;
};

}  // namespace carbonlake::exec
