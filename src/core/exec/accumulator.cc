#include "core/exec/accumulator.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/error.h"
#include "core/exec/arithmetic.h"
#include "core/exec/order.h"

namespace carbonlake::exec {
namespace {

// Up to this many digits, a sum would need a trillion rows to pass 38.
constexpr int kMaxNarrowSumDigits = 26;

// Calls add(slot, value) for each row that is not NULL, reading through a dictionary if need be.
template <typename T, typename Add>
void ForEachValue(const Vector& in, const uint32_t* __restrict slots, Add add) {
  const uint32_t count = in.size;
  const Vector& flat = in.coded() ? in.dictionary->entries : in;
  const T* __restrict values = flat.data<T>();
  const uint8_t* __restrict valid = flat.valid;
  const uint32_t* __restrict codes = in.codes;
  if (valid != nullptr) {
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t at = codes != nullptr ? codes[i] : i;
      if (valid[at] != 0) add(slots[i], values[at]);
    }
  } else if (codes != nullptr) {
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; ++i) add(slots[i], values[codes[i]]);
  } else {
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; ++i) add(slots[i], values[i]);
  }
}

// As ForEachValue(), but a wide decimal may have come as kInt64.
template <typename T, typename Add>
void ForEachNumber(const Vector& in, const uint32_t* slots, Add add) {
  if constexpr (KindOf<T>() == Kind::kInt128) {
    if (in.kind == Kind::kInt64) return ForEachValue<int64_t>(in, slots, add);
  }
  ForEachValue<T>(in, slots, add);
}

class Count final : public Accumulator {
 public:
  void Grow(size_t slots) override { counts_.resize(slots); }

  void Update(const Vector* values, const uint32_t* slots, uint32_t count) override {
    int64_t* __restrict counts = counts_.data();
    const bool coded = values != nullptr && values->coded();
    const uint8_t* valid = nullptr;
    if (values != nullptr) valid = coded ? values->dictionary->entries.valid : values->valid;
    if (valid == nullptr) {
#pragma GCC unroll 4
      for (uint32_t i = 0; i < count; ++i) ++counts[slots[i]];
    } else {
      for (uint32_t i = 0; i < count; ++i) counts[slots[i]] += valid[coded ? values->codes[i] : i];
    }
  }

  void Merge(const Accumulator& other, const uint32_t* from, const uint32_t* to,
             uint32_t count) override {
    const auto& counts = static_cast<const Count&>(other).counts_;
    for (uint32_t i = 0; i < count; ++i) counts_[to[i]] += counts[from[i]];
  }

  void Finish(const uint32_t* slots, uint32_t count, Vector* out) const override {
    int64_t* results = out->MakeFlat<int64_t>(count);
    for (uint32_t i = 0; i < count; ++i) results[i] = counts_[slots[i]];
  }

  size_t memory_bytes() const override { return counts_.capacity() * sizeof(int64_t); }

 private:
  std::vector<int64_t> counts_;
};

// The digits of high * 2^128 + low.
std::string WideDigits(int64_t high, Int128 low) {
  if (low < 0) --high;  // From here on `low` counts as unsigned.
  const bool negative = high < 0;
  UInt128 bottom = low;
  auto top = static_cast<uint64_t>(high);
  if (negative) {
    bottom = -bottom;
    top = ~top + (bottom == 0 ? 1 : 0);
  }
  std::array<uint64_t, 3> words = {top, static_cast<uint64_t>(bottom >> 64),
                                   static_cast<uint64_t>(bottom)};
  std::string digits;
  do {
    UInt128 rest = 0;
    for (uint64_t& word : words) {
      rest = rest << 64 | word;
      word = static_cast<uint64_t>(rest / 10);
      rest %= 10;
    }
    digits += static_cast<char>('0' + rest);
  } while ((words[0] | words[1] | words[2]) != 0);
  if (negative) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

// Adds in T and lets it wrap. The rare wraps are counted apart, which keeps the common step short.
template <typename T>
class ExactSum final : public Accumulator {
 public:
  explicit ExactSum(bool as_digits) : as_digits_(as_digits) {}

  void Grow(size_t slots) override { states_.resize(slots); }

  void Update(const Vector* values, const uint32_t* slots, uint32_t /*count*/) override {
    State* states = states_.data();
    ForEachNumber<T>(*values, slots, [=](uint32_t slot, T value) { states[slot].Add(value); });
  }

  void Merge(const Accumulator& other, const uint32_t* from, const uint32_t* to,
             uint32_t count) override {
    for (uint32_t i = 0; i < count; ++i) {
      const State& source = static_cast<const ExactSum&>(other).states_[from[i]];
      if (!source.seen) continue;
      states_[to[i]].Add(source.sum);
      states_[to[i]].AddWraps(source.wraps);
    }
  }

  void Finish(const uint32_t* slots, uint32_t count, Vector* out) const override {
    if (as_digits_) {
      out->arena.Clear();
      auto* results = out->MakeFlat<std::string_view>(count);
      for (uint32_t i = 0; i < count; ++i) {
        results[i] = out->arena.Copy(WideDigits(states_[slots[i]].wraps, states_[slots[i]].sum));
      }
    } else {
      Int128* results = out->MakeFlat<Int128>(count);
      for (uint32_t i = 0; i < count; ++i) {
        const State& state = states_[slots[i]];
        if (sizeof(T) == sizeof(Int128) && state.wraps != 0) ThrowOutOfRange(Type::Decimal(38, 0));
        results[i] = state.sum + state.wraps * (Int128{1} << 64);
      }
    }
    uint8_t* valid = out->MakeValid();
    for (uint32_t i = 0; i < count; ++i) valid[i] = states_[slots[i]].seen;
  }

  size_t memory_bytes() const override { return states_.capacity() * sizeof(State); }

 private:
  struct State {
    T sum = 0;
    int32_t wraps = 0;
    bool seen = false;

    void Add(T value) {
      seen = true;
      if (__builtin_add_overflow(sum, value, &sum)) [[unlikely]]
        AddWraps(value < 0 ? -1 : 1);
    }
    void AddWraps(int32_t more) {
      if (__builtin_add_overflow(wraps, more, &wraps)) ThrowOutOfRange(Type::Decimal(38, 0));
    }
  };

  const bool as_digits_;
  std::vector<State> states_;
};

// Folds values into a state of their own type, with a Step that has a T kStart and T Next(T, T).
template <typename T, typename Step>
class Fold final : public Accumulator {
 public:
  void Grow(size_t slots) override { states_.resize(slots); }

  void Update(const Vector* values, const uint32_t* slots, uint32_t /*count*/) override {
    State* states = states_.data();
    ForEachNumber<T>(*values, slots, [=](uint32_t slot, T value) { states[slot].Add(value); });
  }

  void Merge(const Accumulator& other, const uint32_t* from, const uint32_t* to,
             uint32_t count) override {
    for (uint32_t i = 0; i < count; ++i) {
      const State& source = static_cast<const Fold&>(other).states_[from[i]];
      if (source.seen) states_[to[i]].Add(source.value);
    }
  }

  void Finish(const uint32_t* slots, uint32_t count, Vector* out) const override {
    T* results = out->MakeFlat<T>(count);
    uint8_t* valid = out->MakeValid();
    for (uint32_t i = 0; i < count; ++i) {
      const State& state = states_[slots[i]];
      valid[i] = state.seen;
      results[i] = state.seen ? state.value : T{};
    }
  }

  size_t memory_bytes() const override { return states_.capacity() * sizeof(State); }

 private:
  struct State {
    T value = Step::kStart;
    bool seen = false;

    void Add(T next) {
      seen = true;
      value = Step::Next(value, next);
    }
  };

  std::vector<State> states_;
};

template <typename Precision>
struct AddFloats {
  static constexpr double kStart = -0.0;  // Adding it changes nothing, not even a zero's sign.

  static double Next(double sum, double value) {
    const double result = static_cast<Precision>(sum + value);
    if (std::isinf(result) && !std::isinf(sum) && !std::isinf(value)) [[unlikely]] {
      ThrowOutOfRange(Type::Of(TypeId::kDouble));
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

class StringExtreme final : public Accumulator {
 public:
  explicit StringExtreme(bool greatest) : greatest_(greatest) {}

  void Grow(size_t slots) override { states_.resize(slots); }

  void Update(const Vector* values, const uint32_t* slots, uint32_t /*count*/) override {
    ForEachValue<std::string_view>(*values, slots,
                                   [this](auto slot, auto text) { Add(slot, text); });
  }

  void Merge(const Accumulator& other, const uint32_t* from, const uint32_t* to,
             uint32_t count) override {
    for (uint32_t i = 0; i < count; ++i) {
      const auto& source = static_cast<const StringExtreme&>(other).states_[from[i]];
      if (source) Add(to[i], *source);
    }
  }

  void Finish(const uint32_t* slots, uint32_t count, Vector* out) const override {
    out->arena.Clear();
    auto* results = out->MakeFlat<std::string_view>(count);
    uint8_t* valid = out->MakeValid();
    for (uint32_t i = 0; i < count; ++i) {
      const auto& state = states_[slots[i]];
      valid[i] = state.has_value();
      results[i] = state ? out->arena.Copy(*state) : std::string_view();
    }
  }

  size_t memory_bytes() const override {
    return states_.capacity() * sizeof(states_[0]) + string_bytes_;
  }

 private:
  void Add(uint32_t slot, std::string_view text) {
    std::optional<std::string>& best = states_[slot];
    if (best && (greatest_ ? text <= *best : text >= *best)) return;
    string_bytes_ -= best ? best->capacity() : 0;
    best = text;
    string_bytes_ += best->capacity();
  }

  const bool greatest_;
  std::vector<std::optional<std::string>> states_;
  size_t string_bytes_ = 0;
};

std::unique_ptr<Accumulator> CreateSum(const Type& input, const Type& result) {
  if (input.id == TypeId::kFloat) return std::make_unique<Fold<double, AddFloats<float>>>();
  if (input.id == TypeId::kDouble) return std::make_unique<Fold<double, AddFloats<double>>>();
  if (input.kind() == Kind::kInt64) return std::make_unique<ExactSum<int64_t>>(false);
  return std::make_unique<ExactSum<Int128>>(result.kind() == Kind::kBytes);
}

}  // namespace

Type ResultType(const Aggregate& aggregate) {
  if (aggregate.function <= AggregateFunction::kCountDistinct) return Type::Of(TypeId::kInt64);
  const Type& input = aggregate.input->type;
  if (aggregate.function != AggregateFunction::kSum || input.floating()) return input;
  if (!input.integer() && input.id != TypeId::kDecimal) {
    throw Error(ErrorCode::kUnsupported, Cat("cannot sum values of type ", input.ToString()));
  }
  if (input.precision > kMaxNarrowSumDigits) return Type::Of(TypeId::kString);
  return Type::Decimal(kMaxDecimalDigits, input.scale);
}

std::unique_ptr<Accumulator> Accumulator::Create(const Aggregate& aggregate) {
  if (aggregate.function == AggregateFunction::kCount) return std::make_unique<Count>();
  const Type& input = aggregate.input->type;
  if (aggregate.function == AggregateFunction::kSum) return CreateSum(input, ResultType(aggregate));
  const bool greatest = aggregate.function == AggregateFunction::kMax;
  return DispatchKind(input.kind(), [&]<typename T>(T) -> std::unique_ptr<Accumulator> {
    if constexpr (KindOf<T>() == Kind::kBytes) {
      return std::make_unique<StringExtreme>(greatest);
    } else {
      if (greatest) return std::make_unique<Fold<T, KeepExtreme<T, true>>>();
      return std::make_unique<Fold<T, KeepExtreme<T, false>>>();
    }
  });
}

}  // namespace carbonlake::exec
