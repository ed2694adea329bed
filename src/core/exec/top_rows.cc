#include "core/exec/top_rows.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/per_thread.h"
#include "core/index/sort_key.h"

namespace carbonlake::exec {
namespace {

constexpr size_t kMaxKeyBytes = 256;

// The most that a candidate takes.
constexpr size_t kCandidateBytes = kMaxKeyBytes + 64;

// The candidates may take this fraction of the memory limit.
constexpr size_t kMemoryShare = 8;

constexpr uint64_t kSignBit = uint64_t{1} << 63;

int64_t ClampToInt64(Int128 value) {
  return static_cast<int64_t>(std::clamp<Int128>(value, INT64_MIN, INT64_MAX));
}

uint64_t Rank(int64_t value) { return static_cast<uint64_t>(value) ^ kSignBit; }

uint64_t Rank(Int128 value) { return Rank(ClampToInt64(value)); }

uint64_t Rank(double value) {
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

uint64_t Rank(std::string_view value) {
  if (value.empty()) return 0;
  const uint64_t word = __builtin_bswap64(LoadUnaligned<uint64_t>(value.data()));
  return value.size() >= 8 ? word : word & ~(UINT64_MAX >> (8 * value.size()));
}

void AppendNull(const SortKey& order, std::string& key) {
  key += order.nulls_first ? '\0' : '\xff';
}

// Sort keys start with a byte that lies between those of the two NULLs, inverted or not.
template <typename T>
void AppendValue(const SortKey& order, T value, KeyBuilder& builder, std::string& key) {
  builder.Clear();
  if constexpr (KindOf<T>() == Kind::kBytes) value = value.substr(0, kMaxKeyBytes);
  builder.Add(value);
  const size_t start = key.size();
  key += builder.key();
  for (size_t i = start; order.descending && i < key.size(); ++i)
    key[i] = static_cast<char>(~key[i]);
}

void Cut(std::string& key) { key.resize(std::min(key.size(), kMaxKeyBytes)); }

}  // namespace

bool TopFilter::Suits(const ScanSpec& spec) {
  if (!spec.top || spec.top->order.empty() || spec.top->limit == 0) return false;
  return spec.top->limit <= MemoryLimit() / kMemoryShare / kCandidateBytes / 2 &&
         std::ranges::all_of(spec.top->order, [&](const SortKey& key) {
           return static_cast<size_t>(key.output) < spec.columns.size() &&
                  !spec.columns[key.output].type.nested();
         });
}

std::string TopFilter::BestKey(const Bounds& bounds) const {
  const SortKey& order = order_[0];
  const Type& type = spec_.columns[column()].type;
  const Value& best = order.descending ? bounds.max : bounds.min;
  std::string key;
  if (!bounds.may_have_value || (bounds.may_have_null && order.nulls_first)) {
    AppendNull(order, key);
    return key;
  }
  if (IsNull(best) || (order.descending && type.floating() && bounds.may_have_nan)) return key;
  KeyBuilder builder;
  DispatchKind(type.kind(), [&]<typename T>(T) {
    if constexpr (KindOf<T>() == Kind::kBytes) {
      AppendValue<T>(order, std::get<std::string>(best), builder, key);
    } else if constexpr (KindOf<T>() == Kind::kInt64) {
      AppendValue(order, ClampToInt64(std::get<Int128>(best)), builder, key);
    } else {
      AppendValue(order, std::get<T>(best), builder, key);
    }
  });
  Cut(key);
  return key;
}

bool TopFilter::Excludes(std::string_view best_key) const {
  std::lock_guard lock(mutex_);
  return !cutoff_.key.empty() && best_key > cutoff_.key;
}

// Ranks settle most rows before any key is built.
std::vector<TopFilter::Candidate> TopFilter::Shortlist(Blocklet& blocklet,
                                                       const Selection& rows) const {
  struct Scratch {
    Vector read;
    Vector flat;
    std::vector<std::pair<uint64_t, uint32_t>> ranked;
  };
  auto& scratch = PerThread<Scratch>();
  Vector& read = scratch.read;
  auto& ranked = scratch.ranked;
  uint64_t worst = 0;
  {
    std::lock_guard lock(mutex_);
    worst = cutoff_.rank;
  }
  blocklet.reader(column()).Read(rows, &read);
  const Vector& values = Flatten(read, &scratch.flat);
  const uint64_t flip = order_[0].descending ? UINT64_MAX : 0;
  const uint64_t of_null = order_[0].nulls_first ? 0 : UINT64_MAX;
  ranked.clear();
  DispatchKind(values.kind, [&]<typename T>(T) {
    for (uint32_t i = 0; i < rows.size; ++i) {
      const uint64_t rank = values.IsValid(i) ? Rank(values.data<T>()[i]) ^ flip : of_null;
      if (rank <= worst) ranked.emplace_back(rank, rows.row(i));
    }
  });
  read.dictionary.reset();

  if (const size_t limit = spec_.top->limit; ranked.size() > limit) {
    std::ranges::nth_element(ranked, ranked.begin() + static_cast<ptrdiff_t>(limit) - 1);
    worst = ranked[limit - 1].first;
    std::erase_if(ranked, [&](const auto& row) { return row.first > worst; });
    std::ranges::sort(ranked, {}, &std::pair<uint64_t, uint32_t>::second);
  }
  std::vector<Candidate> candidates;
  candidates.reserve(ranked.size());
  for (const auto& [rank, row] : ranked) candidates.push_back({{}, rank, {0, row}});
  return candidates;
}

void TopFilter::AppendKeys(Blocklet& blocklet, std::vector<Candidate>& candidates) const {
  std::vector<uint32_t> offsets(candidates.size());
  const uint32_t first = candidates[0].place.row;
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = candidates[i].place.row - first;
  const Selection rows{first, static_cast<uint32_t>(offsets.size()), offsets.data()};
  Vector read;
  Vector flat;
  KeyBuilder builder;
  for (const SortKey& order : order_) {
    blocklet.reader(order.output).Read(rows, &read);
    const Vector& values = Flatten(read, &flat);
    DispatchKind(values.kind, [&]<typename T>(T) {
      for (uint32_t i = 0; i < rows.size; ++i) {
        std::string& key = candidates[i].key;
        if (values.IsValid(i)) {
          AppendValue(order, values.data<T>()[i], builder, key);
        } else {
          AppendNull(order, key);
        }
        Cut(key);
      }
    });
  }
}

void TopFilter::Offer(Blocklet& blocklet, uint32_t id, const Selection& rows) {
  std::vector<Candidate> offered = Shortlist(blocklet, rows);
  if (offered.empty()) return;
  AppendKeys(blocklet, offered);
  std::lock_guard lock(mutex_);
  for (Candidate& candidate : offered) {
    if (!cutoff_.key.empty() && candidate.key > cutoff_.key) continue;
    candidate.place.id = id;
    candidates_.push_back(std::move(candidate));
  }
  // Waiting for a quarter more keeps the work linear.
  if (candidates_.size() > survivors_ + survivors_ / 4) DropLosers();
  reservation_.Resize(candidates_.size() * kCandidateBytes);
}

void TopFilter::DropLosers() {
  const size_t limit = spec_.top->limit;
  if (candidates_.size() < limit) return;
  const auto last = candidates_.begin() + static_cast<ptrdiff_t>(limit) - 1;
  std::ranges::nth_element(candidates_, last, {}, &Candidate::key);
  cutoff_ = *last;
  std::erase_if(candidates_, [&](const Candidate& row) { return row.key > cutoff_.key; });
  survivors_ = candidates_.size();
}

bool TopFilter::full() const {
  std::lock_guard lock(mutex_);
  return reservation_.size_bytes() > MemoryLimit() / kMemoryShare;
}

std::vector<TopFilter::Place> TopFilter::Take() {
  std::lock_guard lock(mutex_);
  DropLosers();
  std::vector<Place> places;
  places.reserve(candidates_.size());
  for (const Candidate& candidate : candidates_) places.push_back(candidate.place);
  std::ranges::sort(places);
  candidates_ = std::vector<Candidate>();
  survivors_ = 0;
  reservation_.Resize(0);
  return places;
}

}  // namespace carbonlake::exec
