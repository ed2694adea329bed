#include "core/exec/accumulator.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "core/base/error.h"
#include "core/base/large_array.h"
#include "core/exec/aggregate_states.h"

namespace carbonlake::exec {
namespace {

// A sum needs a trillion rows to have this many more digits than its input.
constexpr int kSumDigits = 12;

constexpr int kUInt64Digits = 20;

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

// What all accumulators of plain states share. A state travels as its bytes.
template <typename State>
class StateArray : public Accumulator {
 public:
  void Grow(size_t slots) final { states_.Extend(slots); }

  void Merge(const Accumulator& other, const uint32_t* from, const uint32_t* to,
             uint32_t count) final {
    const State* sources = static_cast<const StateArray&>(other).states_.data();
    for (uint32_t i = 0; i < count; ++i) states_[to[i]].Merge(sources[from[i]]);
  }

  void Export(const uint32_t* slots, uint32_t count, Vector* out) const final {
    Carrier* carriers = out->MakeFlat<Carrier>(count);
    for (uint32_t i = 0; i < count; ++i) {
      if constexpr (kAsBytes) {
        carriers[i] = BytesOf(states_[slots[i]]);
      } else {
        carriers[i] = std::bit_cast<Carrier>(states_[slots[i]]);
      }
    }
  }

  void Import(const Vector& states, const uint32_t* slots) final {
    if (states.kind != KindOf<Carrier>()) ThrowBadState();
    const Carrier* carriers = states.data<Carrier>();
    for (uint32_t i = 0; i < states.size; ++i) {
      if constexpr (kAsBytes) {
        if (carriers[i].size() != sizeof(State)) ThrowBadState();
        std::array<char, sizeof(State)> bytes;
        carriers[i].copy(bytes.data(), bytes.size());
        states_[slots[i]].Merge(std::bit_cast<State>(bytes));
      } else {
        states_[slots[i]].Merge(std::bit_cast<State>(carriers[i]));
      }
    }
  }

  size_t memory_bytes() const final { return states_.memory_bytes(); }

 protected:
  LargeArray<State> states_;

 private:
  static constexpr bool kAsBytes = sizeof(State) > sizeof(Int128);
  using Number = std::conditional_t<sizeof(State) == sizeof(int64_t), int64_t, Int128>;
  using Carrier = std::conditional_t<kAsBytes, std::string_view, Number>;
};

struct CountState {
  int64_t count = 0;

  void Merge(const CountState& other) {
    if (__builtin_add_overflow(count, other.count, &count)) ThrowBadState();
  }
};

class Count final : public StateArray<CountState> {
 public:
  void Update(const Vector* values, const uint32_t* slots, uint32_t count) override {
    CountState* __restrict states = states_.data();
    const bool coded = values != nullptr && values->coded();
    const uint8_t* valid = nullptr;
    if (values != nullptr) valid = coded ? values->dictionary->entries.valid : values->valid;
    if (valid == nullptr) {
#pragma GCC unroll 4
      for (uint32_t i = 0; i < count; ++i) ++states[slots[i]].count;
    } else {
      for (uint32_t i = 0; i < count; ++i) {
        states[slots[i]].count += valid[coded ? values->codes[i] : i];
      }
    }
  }

  void Finish(const uint32_t* slots, uint32_t count, Vector* out) const override {
    Export(slots, count, out);
  }
};

// `Result` gives a state's result, or nothing for NULL. Any bytes that it makes go in the arena.
template <typename State, typename Result>
class NumberAccumulator final : public StateArray<State> {
 public:
  explicit NumberAccumulator(Result result) : result_(result) {}

  void Update(const Vector* values, const uint32_t* slots, uint32_t /*count*/) override {
    using Input = typename State::Input;
    State* states = this->states_.data();
    const auto add = [=](uint32_t slot, Input value) { states[slot].Add(value); };
    if constexpr (KindOf<Input>() == Kind::kInt128) {
      if (values->kind == Kind::kInt64) return ForEachValue<int64_t>(*values, slots, add);
    }
    ForEachValue<Input>(*values, slots, add);
  }

  void Finish(const uint32_t* slots, uint32_t count, Vector* out) const override {
    using T = typename std::invoke_result_t<Result, const State&, Arena&>::value_type;
    out->arena.Clear();
    T* results = out->MakeFlat<T>(count);
    uint8_t* valid = out->MakeValid();
    for (uint32_t i = 0; i < count; ++i) {
      const std::optional<T> result = result_(this->states_[slots[i]], out->arena);
      valid[i] = result.has_value();
      results[i] = result.value_or(T{});
    }
  }

 private:
  const Result result_;
};

template <typename State, typename Result>
std::unique_ptr<Accumulator> Make(Result result) {
  return std::make_unique<NumberAccumulator<State, Result>>(result);
}

template <typename T>
std::optional<T> ValueIf(bool present, T value) {
  return present ? std::optional(value) : std::nullopt;
}

template <typename T, typename Step>
std::unique_ptr<Accumulator> MakeFold() {
  return Make<FoldState<T, Step>>(
      [](const auto& state, Arena&) { return ValueIf<T>(state.seen != 0, state.value); });
}

std::unique_ptr<Accumulator> MakeSum(const Type& input, Kind result) {
  if (input.id == TypeId::kFloat) return MakeFold<double, AddFloats<float>>();
  if (input.id == TypeId::kDouble) return MakeFold<double, AddFloats<double>>();
  if (result == Kind::kInt64) {
    return Make<ExactSumState<int64_t>>([](const auto& state, Arena&) {
      if (state.wraps != 0) ThrowOutOfRange(Type::Of(TypeId::kInt64));
      return ValueIf<int64_t>(state.seen != 0, state.sum);
    });
  }
  if (result == Kind::kBytes) {
    return Make<ExactSumState<Int128>>([](const auto& state, Arena& arena) {
      return ValueIf(state.seen != 0, arena.Copy(BytesOf(state.WideTotal())));
    });
  }
  const auto total = [](const auto& state, Arena&) {
    return ValueIf(state.seen != 0, state.Total());
  };
  return input.kind() == Kind::kInt64 ? Make<ExactSumState<int64_t>>(total)
                                      : Make<ExactSumState<Int128>>(total);
}

std::unique_ptr<Accumulator> MakeSquares(const Type& input) {
  if (input.floating()) {
    return Make<DeviationsState>(
        [](const auto& state, Arena&) { return std::optional(state.squares); });
  }
  const auto words = [](const auto& state, Arena&) { return std::optional(BytesOf(state.words)); };
  return input.kind() == Kind::kInt64 ? Make<ExactSquaresState<int64_t>>(words)
                                      : Make<ExactSquaresState<Int128>>(words);
}

std::unique_ptr<Accumulator> MakeExtreme(const Aggregate& aggregate) {
  return DispatchKind(aggregate.input->type.kind(), [&]<typename T>(T) {
    if constexpr (KindOf<T>() == Kind::kBytes) {
      return MakeStringExtreme(aggregate);
    } else {
      return aggregate.function == AggregateFunction::kMax ? MakeFold<T, KeepExtreme<T, true>>()
                                                           : MakeFold<T, KeepExtreme<T, false>>();
    }
  });
}

Type ExactSumType(const Type& input) {
  if (input.integer() && input.id < TypeId::kInt64) return Type::Of(TypeId::kInt64);
  const int digits = (input.integer() ? kUInt64Digits : input.precision) + kSumDigits;
  if (digits > kMaxDecimalDigits) return Type::Of(TypeId::kBinary);
  return Type::Decimal(std::max(digits, kMaxInt64Digits + 1), input.scale);
}

}  // namespace

void ThrowBadState() { throw Error(ErrorCode::kCorrupt, "invalid partial aggregate"); }

Type ResultType(const Aggregate& aggregate) {
  const AggregateFunction function = aggregate.function;
  if (function == AggregateFunction::kCount) return Type::Of(TypeId::kInt64);
  const Type& input = aggregate.input->type;
  if (function == AggregateFunction::kMin || function == AggregateFunction::kMax) return input;
  if (!input.floating() && !input.integer() && input.id != TypeId::kDecimal) {
    throw Error(ErrorCode::kUnsupported, Cat("cannot sum values of type ", input.ToString()));
  }
  if (function == AggregateFunction::kSquares) {
    return Type::Of(input.floating() ? TypeId::kDouble : TypeId::kBinary);
  }
  return input.floating() ? input : ExactSumType(input);
}

std::unique_ptr<Accumulator> Accumulator::Create(const Aggregate& aggregate) {
  switch (aggregate.function) {
    case AggregateFunction::kCount:
      return std::make_unique<Count>();
    case AggregateFunction::kSum:
      return MakeSum(aggregate.input->type, ResultType(aggregate).kind());
    case AggregateFunction::kSquares:
      return MakeSquares(aggregate.input->type);
    default:
      return MakeExtreme(aggregate);
  }
}

}  // namespace carbonlake::exec
