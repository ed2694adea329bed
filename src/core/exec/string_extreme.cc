// min and max of strings, by their bytes or in a locale.
#include <atomic>
#include <clocale>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/exec/accumulator.h"

namespace carbonlake::exec {
namespace {

// PostgreSQL's order under a deterministic collation of the C library: bytes break ties.
class TextOrder {
 public:
  explicit TextOrder(const std::string& name) {
    if (name.empty()) return;
    locale_ = newlocale(LC_COLLATE_MASK | LC_CTYPE_MASK, name.c_str(), nullptr);
    if (locale_ == nullptr) {
      throw Error(ErrorCode::kInvalidArgument, Cat("could not create locale \"", name, '"'));
    }
  }
  TextOrder(const TextOrder&) = delete;
  TextOrder& operator=(const TextOrder&) = delete;
  ~TextOrder() {
    if (locale_ != nullptr) freelocale(locale_);
  }

  int Compare(std::string_view a, const std::string& b) const {
    const int by_bytes = a.compare(b);
    if (locale_ == nullptr || by_bytes == 0) return by_bytes;
    const int by_locale = strcoll_l(std::string(a).c_str(), b.c_str(), locale_);
    return by_locale != 0 ? by_locale : by_bytes;
  }

 private:
  locale_t locale_ = nullptr;
};

class StringExtreme final : public Accumulator {
 public:
  explicit StringExtreme(const Aggregate& aggregate)
      : greatest_(aggregate.function == AggregateFunction::kMax), order_(aggregate.locale) {}

  void Grow(size_t slots) override { states_.resize(slots); }

  void Update(const Vector* values, const uint32_t* slots, uint32_t /*count*/) override {
    if (values->coded()) return UpdateCoded(*values, slots);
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

  void Export(const uint32_t* slots, uint32_t count, Vector* out) const override {
    Finish(slots, count, out);
  }

  void Import(const Vector& states, const uint32_t* slots) override {
    if (states.kind != Kind::kBytes) ThrowBadState();
    Update(&states, slots, states.size);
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
  static constexpr int kSeenBits = 12;

  // A slot need not be shown the same dictionary entry twice.
  void UpdateCoded(const Vector& values, const uint32_t* slots) {
    if (values.dictionary->id != dictionary_id_) {
      dictionary_id_ = values.dictionary->id;
      seen_.assign(size_t{1} << kSeenBits, UINT64_MAX);
    }
    const Vector& entries = values.dictionary->entries;
    for (uint32_t i = 0; i < values.size; ++i) {
      const uint32_t code = values.codes[i];
      const uint64_t pair = uint64_t{slots[i]} << 32 | code;
      uint64_t& seen = seen_[pair * 0x9E3779B97F4A7C15 >> (64 - kSeenBits)];
      if (std::exchange(seen, pair) != pair && entries.IsValid(code)) {
        Add(slots[i], entries.data<std::string_view>()[code]);
      }
    }
  }

  void Add(uint32_t slot, std::string_view text) {
    std::optional<std::string>& best = states_[slot];
    if (best) {
      const int order = order_.Compare(text, *best);
      if (greatest_ ? order <= 0 : order >= 0) return;
    }
    const size_t old_bytes = best ? best->capacity() : 0;
    best = text;
    if (best->capacity() > old_bytes) string_bytes_ += best->capacity() - old_bytes;
  }

  const bool greatest_;
  const TextOrder order_;
  std::vector<std::optional<std::string>> states_;
  std::atomic<size_t> string_bytes_ = 0;
  uint64_t dictionary_id_ = 0;
  std::vector<uint64_t> seen_;  // Some pairs of a slot and a code of that dictionary.
};

}  // namespace

std::unique_ptr<Accumulator> MakeStringExtreme(const Aggregate& aggregate) {
  return std::make_unique<StringExtreme>(aggregate);
}

}  // namespace carbonlake::exec
