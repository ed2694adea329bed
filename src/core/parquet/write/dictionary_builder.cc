#include "core/parquet/write/dictionary_builder.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "core/base/radix_sort.h"
#include "core/base/threads.h"

namespace carbonlake::parquet {
namespace {

// A reader must load the whole dictionary to fetch one row, so it may be large only if it is
// repetitive. Strings get more room than numbers, being dearer to filter and group without codes.
constexpr size_t kMaxDictionaryBytes = size_t{4} << 20;
constexpr size_t kMaxVariedNumberBytes = size_t{128} << 10;
constexpr size_t kMaxVariedStringBytes = size_t{384} << 10;

// Below this many values, a sample says too little about the rest.
constexpr size_t kMinSampleValues = 16384;

constexpr uint64_t kSignBit = uint64_t{1} << 63;

// A number's bits, or a string's first bytes. With the size, it identifies most values.
struct Head {
  uint64_t low = 0;
  uint64_t high = 0;
};

Head HeadOf(int64_t value) { return {static_cast<uint64_t>(value)}; }
Head HeadOf(double value) { return {std::bit_cast<uint64_t>(value)}; }
Head HeadOf(Int128 value) { return std::bit_cast<Head>(value); }
Head HeadOf(std::string_view value) {
  static constexpr auto kMask = [] {
    std::array<uint8_t, 2 * sizeof(Head)> bytes{};
    std::fill_n(bytes.begin(), sizeof(Head), 0xff);
    return bytes;
  }();
  if (value.empty()) return {};
  const auto head = LoadUnaligned<Head>(value.data());
  const auto mask =
      LoadUnaligned<Head>(&kMask[sizeof(Head) - std::min(value.size(), sizeof(Head))]);
  return {head.low & mask.low, head.high & mask.high};
}

// Gives each distinct value a code, in order of appearance.
template <typename T>
class CodeTable {
 public:
  uint32_t Code(const T& value) {
    const Head head = HeadOf(value);
    const uint64_t hash = Hash(head, value);
    size_t slot = hash >> shift_;
    for (; slots_[slot] != kEmpty; slot = (slot + 1) & (slots_.size() - 1)) {
      const uint32_t code = slots_[slot];
      const Entry& entry = entries_[code];
      if (entry.head.low == head.low && entry.head.high == head.high && SameTail(entry, value)) {
        return code;
      }
    }
    return Insert(slot, {head, value});
  }

  size_t size() const { return entries_.size(); }
  size_t size_bytes() const { return size_bytes_; }

  std::vector<T> Values() const {
    std::vector<T> values(entries_.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = entries_[i].value;
    return values;
  }

 private:
  static constexpr bool kStrings = KindOf<T>() == Kind::kBytes;
  static constexpr uint32_t kEmpty = UINT32_MAX;
  static constexpr int kFirstSlotBits = 8;

  struct Entry {
    Head head;
    T value;
  };

  static uint64_t Hash(const Head& head, const T& value) {
    if constexpr (kStrings) {
      if (value.size() > sizeof(Head)) return XXH3_64bits(value.data(), value.size());
    }
    const UInt128 product =
        UInt128{head.low ^ 0xa0761d6478bd642f} * (head.high ^ 0xe7037ed1a0b428db);
    return static_cast<uint64_t>(product ^ (product >> 64)) * 0x9e3779b97f4a7c15;
  }

  static bool SameTail(const Entry& entry, const T& value) {
    if constexpr (kStrings) {
      return value.size() == entry.value.size() &&
             (value.size() <= sizeof(Head) || value == entry.value);
    }
    return true;
  }

  [[gnu::noinline]] uint32_t Insert(size_t slot, const Entry& entry) {
    const auto code = static_cast<uint32_t>(entries_.size());
    slots_[slot] = code;
    entries_.push_back(entry);
    if constexpr (kStrings) {
      size_bytes_ += sizeof(uint32_t) + entry.value.size();
    } else {
      size_bytes_ += sizeof(T);
    }
    // Collisions are mispredicted branches, so tables stay sparse while that is cheap.
    if (entries_.size() * (shift_ > 64 - 14 ? 16 : 3) > slots_.size()) Grow();
    return code;
  }

  void Grow() {
    shift_ -= 2;
    slots_.assign(slots_.size() * 4, kEmpty);
    for (uint32_t code = 0; code < entries_.size(); ++code) {
      size_t slot = Hash(entries_[code].head, entries_[code].value) >> shift_;
      while (slots_[slot] != kEmpty) slot = (slot + 1) & (slots_.size() - 1);
      slots_[slot] = code;
    }
  }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(1 << kFirstSlotBits, kEmpty);
  int shift_ = 64 - kFirstSlotBits;
  std::vector<Entry> entries_;
  size_t size_bytes_ = 0;
};

std::vector<uint32_t> Order(const std::vector<std::string_view>& values) {
  return SortedOrder(values, CheckCancel);
}

std::vector<uint32_t> Order(const std::vector<Int128>& values) {
  std::vector<uint32_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return values[a] < values[b]; });
  return order;
}

template <typename Number>
std::vector<uint32_t> Order(const std::vector<Number>& values) {
  std::vector<uint64_t> keys(values.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto bits = std::bit_cast<uint64_t>(values[i]);
    const bool negative_double = KindOf<Number>() == Kind::kDouble && (bits & kSignBit) != 0;
    keys[i] = negative_double ? ~bits : bits ^ kSignBit;
  }
  return SortedOrder(keys, CheckCancel);
}

// Whether `distinct` values among the first `seen` of `total` rule a dictionary out.
bool TooVaried(size_t distinct, size_t seen, size_t total) {
  const bool sampled = seen >= kMinSampleValues && seen >= total / 4;
  return distinct * 4 > total * 3 + 1 || (sampled && distinct * 20 > seen * 19);
}

template <typename T>
bool TooLarge(size_t size_bytes, size_t distinct, size_t total) {
  if (IsRepetitive(distinct, total)) return size_bytes > kMaxDictionaryBytes;
  return size_bytes > (KindOf<T>() == Kind::kBytes ? kMaxVariedStringBytes : kMaxVariedNumberBytes);
}

template <typename T>
std::optional<WrittenDictionary<T>> BuildByHashing(std::span<const LeafPage> pages, size_t total) {
  WrittenDictionary<T> result;
  auto* codes = result.codes.template Reserve<uint32_t>(total);
  CodeTable<T> table;
  size_t seen = 0;
  for (const LeafPage& page : pages) {
    for (std::span<const T> rest = page.values<T>(); !rest.empty();) {
      CheckCancel();
      const std::span<const T> step = rest.first(std::min<size_t>(rest.size(), kBatchRows));
      rest = rest.subspan(step.size());
      for (const T& value : step) codes[seen++] = table.Code(value);
      if (TooLarge<T>(table.size_bytes(), table.size(), total) ||
          TooVaried(table.size(), seen, total)) {
        return std::nullopt;
      }
    }
  }

  const std::vector<T> values = table.Values();
  const std::vector<uint32_t> order = Order(values);
  std::vector<uint32_t> ranks(order.size());
  result.entries.resize(order.size());
  for (uint32_t rank = 0; rank < order.size(); ++rank) {
    ranks[order[rank]] = rank;
    result.entries[rank] = values[order[rank]];
  }
  for (size_t i = 0; i < total; ++i) codes[i] = ranks[codes[i]];
  return result;
}

// Integers from a narrow range index a table, which needs neither hashing nor sorting.
std::optional<WrittenDictionary<int64_t>> BuildByRange(std::span<const LeafPage> pages,
                                                       size_t total, int64_t min, size_t range) {
  WrittenDictionary<int64_t> result;
  auto* codes = result.codes.Reserve<uint32_t>(total);
  std::vector<uint32_t> ranks(range);
  size_t seen = 0;
  for (const LeafPage& page : pages) {
    for (const int64_t value : page.values<int64_t>()) {
      codes[seen++] = static_cast<uint32_t>(value - min);
      ranks[value - min] = 1;
    }
  }
  const size_t distinct = std::count(ranks.begin(), ranks.end(), 1U);
  if (TooVaried(distinct, total, total) ||
      TooLarge<int64_t>(distinct * sizeof(int64_t), distinct, total)) {
    return std::nullopt;
  }
  result.entries.resize(distinct + 1);
  uint32_t rank = 0;
  for (size_t i = 0; i < range; ++i) {
    result.entries[rank] = min + static_cast<int64_t>(i);
    rank += std::exchange(ranks[i], rank);
  }
  result.entries.pop_back();
  for (size_t i = 0; i < total; ++i) codes[i] = ranks[codes[i]];
  return result;
}

}  // namespace

template <typename T>
std::optional<WrittenDictionary<T>> BuildDictionary(std::span<const LeafPage> pages,
                                                    size_t num_values) {
  if constexpr (KindOf<T>() == Kind::kInt64) {
    int64_t min = INT64_MAX;
    int64_t max = INT64_MIN;
    for (const LeafPage& page : pages) {
      for (const int64_t value : page.values<int64_t>()) {
        min = std::min(min, value);
        max = std::max(max, value);
      }
    }
    const uint64_t spread = static_cast<uint64_t>(max) - static_cast<uint64_t>(min);
    if (spread < std::min<size_t>(2 * num_values, kMaxDictionaryBytes)) {
      return BuildByRange(pages, num_values, min, spread + 1);
    }
  }
  return BuildByHashing<T>(pages, num_values);
}

template std::optional<WrittenDictionary<int64_t>> BuildDictionary(std::span<const LeafPage>,
                                                                   size_t);
template std::optional<WrittenDictionary<Int128>> BuildDictionary(std::span<const LeafPage>,
                                                                  size_t);
template std::optional<WrittenDictionary<double>> BuildDictionary(std::span<const LeafPage>,
                                                                  size_t);
template std::optional<WrittenDictionary<std::string_view>> BuildDictionary(
    std::span<const LeafPage>, size_t);

}  // namespace carbonlake::parquet
