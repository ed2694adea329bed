// The states of aggregates over numbers. Each takes values of type Input with Add(), and others of
// its kind with Merge(). Each is plain data without padding, for which any bytes are safe.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/exec/order.h"
#include "core/exec/wide_vector.h"

namespace carbonlake::exec {

// A little-endian integer in two's complement.
template <size_t kWords>
using WideInteger = std::array<uint64_t, kWords>;

// Adds in T and lets it wrap. The rare wraps are counted apart, which keeps the common step short.
template <typename T>
struct __attribute__((packed, aligned(8))) ExactSumState {
  using Input = T;

  T sum = 0;
  int32_t wraps = 0;
  uint32_t seen = 0;

  void Add(T value) {
    seen = 1;
    T next;
    if (__builtin_add_overflow(sum, value, &next)) [[unlikely]] {
      AddWraps(value < 0 ? -1 : 1);
    }
    sum = next;
  }

  void Merge(const ExactSumState& other) {
    if (other.seen == 0) return;
    Add(other.sum);
    AddWraps(other.wraps);
  }

  Int128 Total() const {
    if (sizeof(T) == sizeof(Int128) && wraps != 0) Overflow();
    return sum + wraps * (Int128{1} << 64);
  }

  // For a T of 128 bits.
  WideInteger<3> WideTotal() const {
    return {static_cast<uint64_t>(sum), static_cast<uint64_t>(Int128{sum} >> 64),
            static_cast<uint64_t>(int64_t{wraps} - (sum < 0 ? 1 : 0))};
  }

 private:
  [[noreturn]] static void Overflow() { ThrowOutOfRange(Type::Decimal(kMaxDecimalDigits, 0)); }

  void AddWraps(int32_t more) {
    int32_t next;
    if (__builtin_add_overflow(wraps, more, &next)) Overflow();
    wraps = next;
  }
};

// The sum of squares. Its kWords hold 2^63 of the greatest.
template <typename T>
struct ExactSquaresState {
  using Input = T;
  static constexpr size_t kWords = sizeof(T) / 4 + 1;

  WideInteger<kWords> words{};

  void Add(T value) {
    const UInt128 size = value < 0 ? -static_cast<UInt128>(value) : static_cast<UInt128>(value);
    const auto low = static_cast<uint64_t>(size);
    AddAt(0, UInt128{low} * low);
    if constexpr (sizeof(T) == sizeof(Int128)) {
      const auto high = static_cast<uint64_t>(size >> 64);
      if (high == 0) return;
      AddAt(1, UInt128{low} * high * 2);  // `high` has 63 bits, or else `low` is zero.
      AddAt(2, UInt128{high} * high);
    }
  }

  void Merge(const ExactSquaresState& other) {
    for (size_t word = 0; word < kWords; ++word) AddAt(word, other.words[word]);
  }

 private:
  void AddAt(size_t word, UInt128 amount) {
    for (; word < kWords && amount != 0; ++word) {
      const bool carry =
          __builtin_add_overflow(words[word], static_cast<uint64_t>(amount), &words[word]);
      amount = (amount >> 64) + (carry ? 1 : 0);
    }
  }
};

[[noreturn]] inline void ThrowFloatOverflow() { ThrowOutOfRange(Type::Of(TypeId::kDouble)); }

// The sum of squared deviations from the mean, by the method of Youngs and Cramer, which does not
// lose small differences between large values. PostgreSQL uses it too, so overflow is the same.
struct DeviationsState {
  using Input = double;

  double count = 0;
  double sum = 0;
  double squares = 0;

  void Add(double value) {
    const double previous = sum;
    count += 1;
    sum += value;
    if (count > 1) {
      const double spread = value * count - sum;
      squares += spread * spread * (1 / (count * (count - 1)));
    }
    if (std::isfinite(sum) && !std::isinf(squares)) [[likely]] {
      return;
    }
    if (std::isfinite(previous) && std::isfinite(value)) ThrowFloatOverflow();
    squares = std::numeric_limits<double>::quiet_NaN();
  }

  void Merge(const DeviationsState& other) {
    if (count == 0) {
      *this = other;
    } else if (other.count != 0) {
      const bool finite = std::isfinite(sum) && std::isfinite(other.sum);
      const double gap = sum / count - other.sum / other.count;
      squares += other.squares + count * other.count / (count + other.count) * gap * gap;
      count += other.count;
      sum += other.sum;
      if (finite && (std::isinf(sum) || std::isinf(squares))) ThrowFloatOverflow();
    }
  }
};

// Folds values into one of their own type, with a Step that has a T kStart and T Next(T, T).
template <typename T, typename Step>
struct __attribute__((packed, aligned(8))) FoldState {
  using Input = T;

  T value = Step::kStart;
  uint64_t seen = 0;

  void Add(T next) {
    seen = 1;
    value = Step::Next(value, next);
  }

  void Merge(const FoldState& other) {
    if (other.seen != 0) Add(other.value);
  }
};

template <typename Precision>
struct AddFloats {
  static constexpr double kStart = -0.0;  // Adding it changes nothing, not even a zero's sign.

  static double Next(double sum, double value) {
    const double result = static_cast<Precision>(sum + value);
    if (std::isinf(result) && !std::isinf(sum) && !std::isinf(value)) [[unlikely]] {
      ThrowFloatOverflow();
    }
    return result;
  }
};

template <typename T, bool kGreatest>
struct KeepExtreme {
  static constexpr T Start() {
    if constexpr (KindOf<T>() == Kind::kDouble) {
      return kGreatest ? -HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    } else {
      const auto greatest = static_cast<T>(~UInt128{0} >> (129 - 8 * sizeof(T)));
      return kGreatest ? -greatest - 1 : greatest;
    }
  }
  static constexpr T kStart = Start();

  static T Next(T best, T value) {
    return (kGreatest ? Less(best, value) : Less(value, best)) ? value : best;
  }
};

}  // namespace carbonlake::exec
