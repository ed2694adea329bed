#include "core/exec/interner.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/exec/evaluator.h"
#include "core/exec/kernels.h"
#include "core/exec/order.h"
#include "core/exec/table_dictionary.h"

namespace carbonlake::exec {
namespace {

constexpr uint32_t kAbsent = Interner::kAbsent;

// Ids leave their top bit clear, so that ORing a batch of them finds a kAbsent.
constexpr uint32_t kMaxIds = uint32_t{1} << 30;

// A table of this many cells fits a processor's second-level cache.
constexpr uint64_t kCachedCells = uint64_t{1} << 16;

// In a larger dictionary, integers repeat too little for codes to beat looking them up.
constexpr uint32_t kMaxIntegerCodes = 1 << 14;

constexpr uint32_t kPrefetchDistance = 16;

uint64_t Hash(int64_t value) {
  const UInt128 product =
      UInt128{static_cast<uint64_t>(value) ^ 0x2545F4914F6CDD1D} * 0x9E3779B97F4A7C15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}
uint64_t Hash(Int128 value) {
  return Hash(static_cast<int64_t>(Hash(static_cast<int64_t>(value >> 64)) ^ value));
}
uint64_t Hash(double value) {
  return std::isnan(value) ? 0 : Hash(std::bit_cast<int64_t>(value + 0.0));  // Turns -0 into 0.
}
uint64_t Hash(std::string_view value) { return XXH3_64bits(value.data(), value.size()); }

void CheckRoom(size_t count) {
  if (count > kMaxIds) throw Error(ErrorCode::kLimitExceeded, "too many groups in memory");
}

// Calls find(first, count, ids) for ranges of ids, on threads.
template <typename Find>
IdMap MakeIdMap(uint32_t size, Find find) {
  constexpr uint32_t kTaskIds = 8 * kBatchRows;
  IdMap ids(size, kAbsent);
  ParallelFor((size + kTaskIds - 1) / kTaskIds, MaxThreads(), [&](size_t task, int) {
    const auto first = static_cast<uint32_t>(task * kTaskIds);
    find(first, std::min(kTaskIds, size - first), &ids[first]);
  });
  return ids;
}

// Open addressing. A slot holds an id and 32 bits of its value's hash, which place the slot and
// spare most comparisons.
template <typename T>
class TypedInterner : public Interner {
 public:
  void Lookup(const uint32_t* ids, uint32_t count, Vector* out) const override {
    T* values = out->MakeFlat<T>(count);
    for (uint32_t i = 0; i < count; ++i) values[i] = values_[ids[i]];
    if (null_id_ == kAbsent) return;
    uint8_t* valid = out->MakeValid();
    for (uint32_t i = 0; i < count; ++i) valid[i] = ids[i] != null_id_;
  }

  uint32_t size() const override { return static_cast<uint32_t>(values_.size()); }

  size_t memory_bytes() const override {
    return values_.memory_bytes() + slots_.memory_bytes() + strings_.size_bytes();
  }

 protected:
  void InternFlat(const Vector& in, uint32_t* ids) override {
    const uint32_t count = in.size;
    Grow(values_.size() + count);
    const T* values = in.data<T>();
    for (uint32_t i = 0; i < count; ++i) ids[i] = static_cast<uint32_t>(Hash(values[i]));
    Slot* slots = slots_.data();
    const size_t mask = slots_.size() - 1;
    const uint32_t prefetched = slots_.size() > kCachedCells ? count : 0;
    for (uint32_t i = 0; i < count; ++i) {
      if (i + kPrefetchDistance < prefetched) {
        __builtin_prefetch(&slots[ids[i + kPrefetchDistance] & mask]);
      }
      if (!in.IsValid(i)) {
        if (null_id_ == kAbsent) null_id_ = Add(T{});
        ids[i] = null_id_;
        continue;
      }
      const uint32_t hash = ids[i];
      for (size_t at = hash & mask;; at = (at + 1) & mask) {
        Slot& slot = slots[at];
        if (slot.id == kAbsent) [[unlikely]]
          slot = {hash, Add(values[i])};
        if (slot.hash == hash && Equal(values_[slot.id], values[i])) {
          ids[i] = slot.id;
          break;
        }
      }
    }
  }

  void Find(const Interner& other, uint32_t first, uint32_t count, uint32_t* ids) const override {
    if (slots_.empty()) return;
    const T* values = &static_cast<const TypedInterner&>(other).values_[first];
    const size_t mask = slots_.size() - 1;
    for (uint32_t i = 0; i < count; ++i) ids[i] = static_cast<uint32_t>(Hash(values[i]));
    for (uint32_t i = 0; i < count; ++i) {
      if (i + kPrefetchDistance < count) {
        __builtin_prefetch(&slots_[ids[i + kPrefetchDistance] & mask]);
      }
      const Slot* slot = &slots_[ids[i] & mask];
      while (slot->id != kAbsent &&
             !(slot->hash == ids[i] && Equal(values_[slot->id], values[i]))) {
        slot = &slots_[(slot - slots_.data() + 1) & mask];
      }
      ids[i] = slot->id;
    }
  }

  // Hashes the values that Add() has numbered since the slots were dropped.
  void Rehash() {
    Grow(values_.size() + 1);
    for (uint32_t id = 0; id < values_.size(); ++id) {
      if (id != null_id_) Place({static_cast<uint32_t>(Hash(values_[id])), id}, slots_);
    }
  }

  void DropSlots() { slots_ = {}; }

  uint32_t Add(T value) {
    if constexpr (KindOf<T>() == Kind::kBytes) value = strings_.Copy(value);
    values_.Append(value);
    return size() - 1;
  }

  LargeArray<T> values_;

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t id = kAbsent;
  };

  static void Place(Slot slot, LargeArray<Slot>& slots) {
    const size_t mask = slots.size() - 1;
    size_t at = slot.hash & mask;
    while (slots[at].id != kAbsent) at = (at + 1) & mask;
    slots[at] = slot;
  }

  void Grow(size_t count) {
    if (count * 3 <= slots_.size() * 2) return;
    CheckRoom(count);
    LargeArray<Slot> slots(std::bit_ceil(count * 2), Slot{});
    for (const Slot& slot : slots_) {
      if (slot.id != kAbsent) Place(slot, slots);
    }
    slots_ = std::move(slots);
  }

  LargeArray<Slot> slots_;
  Arena strings_;
};

// Sets ids[i] to table[index(i)], and returns whether none is kAbsent.
template <typename Index>
bool Translate(const uint32_t* __restrict table, uint32_t count, uint32_t* __restrict ids,
               Index index) {
  uint32_t all = 0;
#pragma GCC unroll 4
  for (uint32_t i = 0; i < count; ++i) all |= ids[i] = table[index(i)];
  return all < kMaxIds * 2;
}

// Integers that lie close together, as most keys do, index an array and need no hashing.
class IntegerInterner final : public TypedInterner<int64_t> {
 public:
  size_t memory_bytes() const override {
    return TypedInterner::memory_bytes() + cells_.memory_bytes();
  }

 private:
  void InternFlat(const Vector& in, uint32_t* ids) override {
    const int64_t* values = in.data<int64_t>();
    const uint32_t count = in.size;
    if (!Cover(FindExtent(values, count), count)) return TypedInterner::InternFlat(in, ids);

    const auto cell = [values, first = first_](uint32_t i) { return values[i] - first; };
    const bool all_found = Translate(cells_.data(), count, ids, cell);
    if (in.valid != nullptr) {
      if (null_id_ == kAbsent) AddThroughFirstNull(in, ids);
      for (uint32_t i = 0; i < count; ++i) ids[i] = in.valid[i] != 0 ? ids[i] : null_id_;
    }
    if (!all_found) AddAbsent(values, count, ids);
  }

  void AddThroughFirstNull(const Vector& in, uint32_t* ids) {
    const auto* null = static_cast<const uint8_t*>(std::memchr(in.valid, 0, in.size));
    if (null == nullptr) return;
    AddAbsent(in.data<int64_t>(), static_cast<uint32_t>(null - in.valid), ids);
    null_id_ = Add(0);
  }

  // Has no branch, as new values come at random.
  void AddAbsent(const int64_t* values, uint32_t count, uint32_t* ids) {
    uint32_t* rows = absent_rows_.data();
    const uint32_t num_rows = SelectInRange(ids, count, kAbsent, 0, rows);
    uint32_t next_id = size();
    values_.Extend(next_id + num_rows);
    int64_t* numbered = values_.data();
    uint32_t* cells = cells_.data();
    const int64_t first = first_;
    for (uint32_t i = 0; i < num_rows; ++i) {
      const int64_t value = numbered[next_id] = values[rows[i]];
      uint32_t& id = cells[value - first];
      ids[rows[i]] = id = std::min(id, next_id);
      next_id += id == next_id ? 1 : 0;
    }
    values_.Truncate(next_id);
  }

  void Find(const Interner& other, uint32_t first, uint32_t count, uint32_t* ids) const override {
    if (cells_.empty()) return TypedInterner::Find(other, first, count, ids);
    const int64_t* values = &static_cast<const IntegerInterner&>(other).values_[first];
    for (uint32_t i = 0; i < count; ++i) {
      const uint64_t cell = Extent{first_, values[i]}.span();
      ids[i] = cell < cells_.size() ? cells_[cell] : kAbsent;
    }
  }

  // Makes the array reach a batch's values. Returns false, with the hash table ready, if it would
  // be too empty. The two thresholds differ so that the forms do not take turns.
  bool Cover(Extent batch, uint32_t count) {
    seen_ = values_.empty() ? batch : seen_.With(batch);
    const bool direct = !cells_.empty();
    if (direct && seen_.min >= first_ && Extent{first_, seen_.max}.span() < cells_.size())
      return true;
    const uint64_t most_cells = (values_.size() + count) * uint64_t{direct ? 32U : 16U};
    const bool near_limits = seen_.min < -kFarFromZero || seen_.max > kFarFromZero;
    if (seen_.span() >= std::min<uint64_t>(most_cells, kMaxIds / 2) || near_limits) {
      cells_ = {};
      if (direct) Rehash();
      return false;
    }
    const uint64_t margin = seen_.span() / 4;
    if (direct && seen_.min >= first_) {
      cells_.Extend(Extent{first_, seen_.max}.span() + 1 + margin, kAbsent);
      return true;
    }
    DropSlots();
    first_ = seen_.min - static_cast<int64_t>(margin);
    cells_ = {seen_.span() + 1 + 2 * margin, kAbsent};
    for (uint32_t id = 0; id < values_.size(); ++id) {
      if (id != null_id_) cells_[values_[id] - first_] = id;
    }
    return true;
  }

  static constexpr int64_t kFarFromZero = int64_t{1} << 62;

  Extent seen_;
  int64_t first_ = 0;           // The value of the first cell.
  LargeArray<uint32_t> cells_;  // Ids, or kAbsent. Empty while the hash table is in use.
  Positions absent_rows_;
};

}  // namespace

std::unique_ptr<Interner> Interner::Create(Kind kind) {
  if (kind == Kind::kInt64) return std::make_unique<IntegerInterner>();
  return DispatchKind(kind, []<typename T>(T) -> std::unique_ptr<Interner> {
    return std::make_unique<TypedInterner<T>>();
  });
}

void Interner::StartDictionary(const Dictionary& dictionary, uint32_t rows) {
  dictionary_id_ = dictionary.id;
  id_of_code_.assign(dictionary.entries.size, kAbsent);
  // A selective query would spend more on all the entries than it saves on its own.
  table_codes_ =
      table_ != nullptr && rows >= kBatchRows / 4 ? table_->CodesOf(dictionary) : nullptr;
  if (table_codes_ == nullptr) return;
  const std::vector<uint32_t>& table_codes = *table_codes_;
  const size_t known = id_of_table_code_.size();
  for (size_t code = 0; code < table_codes.size(); ++code) {
    if (table_codes[code] < known) id_of_code_[code] = id_of_table_code_[table_codes[code]];
  }
}

void Interner::Intern(const Vector& in, uint32_t* ids) {
  if (in.coded() && in.dictionary->id != dictionary_id_ && WorthUsing(*in.dictionary, in.size) &&
      (in.kind != Kind::kInt64 || in.dictionary->entries.size <= kMaxIntegerCodes)) {
    StartDictionary(*in.dictionary, in.size);
  }
  if (!in.coded() || in.dictionary->id != dictionary_id_) {
    InternFlat(Flatten(in, &scratch_), ids);
    return;
  }
  const uint32_t* codes = in.codes;
  if (!Translate(id_of_code_.data(), in.size, ids, [=](uint32_t i) { return codes[i]; })) {
    InternNewCodes(in, ids);
  }
}

// An entry gets its id only when a row uses it, since any id may become a group.
void Interner::InternNewCodes(const Vector& in, uint32_t* ids) {
  uint32_t* rows = new_rows_.data();
  const uint32_t num_rows = SelectInRange(ids, in.size, kAbsent, 0, rows);
  uint32_t* new_codes = new_codes_.data();
  uint32_t* id_of_code = id_of_code_.data();
  const uint32_t* codes = in.codes;
  uint32_t count = 0;
  for (uint32_t i = 0; i < num_rows; ++i) {
    uint32_t& id = id_of_code[codes[rows[i]]];
    const uint32_t is_new = id == kAbsent ? 1 : 0;
    new_codes[count] = codes[rows[i]];
    count += is_new;
    id += is_new;  // No longer kAbsent, so the code is listed once.
  }
  uint32_t* new_ids = new_ids_.data();
  Gather(in.dictionary->entries, new_codes, count, &scratch_);
  InternFlat(scratch_, new_ids);
  for (uint32_t i = 0; i < count; ++i) id_of_code[new_codes[i]] = new_ids[i];
  for (uint32_t i = 0; i < num_rows; ++i) ids[rows[i]] = id_of_code[codes[rows[i]]];
  for (uint32_t i = 0; table_codes_ != nullptr && i < count; ++i) {
    const uint32_t table_code = (*table_codes_)[new_codes[i]];
    if (table_code >= id_of_table_code_.size()) id_of_table_code_.resize(table_code + 1, kAbsent);
    id_of_table_code_[table_code] = new_ids[i];
  }
}

IdMap Interner::Match(const Interner& other) const {
  IdMap ids = MakeIdMap(other.size(), [&](uint32_t first, uint32_t count, uint32_t* found) {
    Find(other, first, count, found);
  });
  if (other.null_id_ != kAbsent) ids[other.null_id_] = null_id_;
  return ids;
}

uint32_t& PairInterner::DirectCell(Pair pair) const {
  return cells_[size_t{pair.left} << right_bits_ | pair.right];
}

uint32_t& PairInterner::HashedCell(Pair pair) const {
  const size_t mask = cells_.size() - 1;
  for (size_t at = Hash(std::bit_cast<int64_t>(pair)) & mask;; at = (at + 1) & mask) {
    uint32_t& id = cells_[at];
    if (id == kAbsent || (pairs_[id].left == pair.left && pairs_[id].right == pair.right)) {
      return id;
    }
  }
}

uint32_t PairInterner::Add(Pair pair) {
  pairs_.Append(pair);
  return size() - 1;
}

uint32_t PairInterner::Find(Pair pair) const {
  if (pair.left >= left_count_ || uint64_t{pair.right} >> right_bits_ != 0) return kAbsent;
  if (!hashed_) return DirectCell(pair);
  const First first = firsts_[pair.left];
  return first.id == kAbsent || first.right == pair.right ? first.id : HashedCell(pair);
}

void PairInterner::Reshape(uint32_t left_count, uint32_t right_count, uint32_t new_pairs) {
  const size_t pairs = pairs_.size() + new_pairs;
  CheckRoom(pairs);
  left_count_ = std::max(left_count_, left_count);
  const int right_bits = std::max<int>(right_bits_, std::bit_width(right_count - 1));
  const bool wider = std::exchange(right_bits_, right_bits) != right_bits;
  const uint64_t all_pairs = uint64_t{std::bit_ceil(left_count_)} << right_bits;
  if (hashed_) firsts_.Extend(left_count_);
  if (hashed_ && (num_hashed_ + new_pairs) * 2 <= cells_.size()) return;
  const bool direct = all_pairs <= std::max<uint64_t>(kCachedCells, pairs * 8);
  if (direct && !hashed_ && !wider) return cells_.Extend(all_pairs, kAbsent);

  hashed_ = !direct;
  firsts_ = {hashed_ ? left_count_ : 0, First{}};
  num_hashed_ = 0;
  for (uint32_t id = 0; hashed_ && id < size(); ++id) {
    First& first = firsts_[pairs_[id].left];
    num_hashed_ += first.id != kAbsent ? 1 : 0;
    if (first.id == kAbsent) first = {pairs_[id].right, id};
  }
  cells_ = {};
  cells_.Extend(hashed_ ? std::bit_ceil((num_hashed_ + new_pairs) * 3) : all_pairs, kAbsent);
  for (uint32_t id = 0; id < size(); ++id) {
    if (id % kCachedCells == 0) CheckCancel();
    if (!hashed_) {
      DirectCell(pairs_[id]) = id;
    } else if (firsts_[pairs_[id].left].id != id) {
      HashedCell(pairs_[id]) = id;
    }
  }
}

void PairInterner::Intern(const uint32_t* left, uint32_t left_count, const uint32_t* right,
                          uint32_t right_count, uint32_t size, uint32_t* ids) {
  Reshape(left_count, right_count, size);
  if (hashed_) return InternHashed(left, right, size, ids);
  uint32_t* cells = cells_.data();
  const int right_bits = right_bits_;
  for (uint32_t i = 0; i < size; ++i) {
    uint32_t& cell = cells[size_t{left[i]} << right_bits | right[i]];
    if (cell == kAbsent) [[unlikely]] {
      cell = Add({left[i], right[i]});
    }
    ids[i] = cell;
  }
}

void PairInterner::InternHashed(const uint32_t* left, const uint32_t* right, uint32_t size,
                                uint32_t* ids) {
  std::array<uint16_t, kBatchRows> others;
  uint32_t count = 0;
  for (uint32_t i = 0; i < size; ++i) {
    First& first = firsts_[left[i]];
    if (first.id == kAbsent) first = {right[i], Add({left[i], right[i]})};
    if (first.right == right[i]) {
      ids[i] = first.id;
    } else {
      others[count++] = static_cast<uint16_t>(i);
    }
  }
  const auto pair_at = [&](uint32_t other) {
    return Pair{left[others[other]], right[others[other]]};
  };
  for (uint32_t other = 0; other < count; ++other) {
    if (other + kPrefetchDistance < count) {
      const uint64_t hash = Hash(std::bit_cast<int64_t>(pair_at(other + kPrefetchDistance)));
      __builtin_prefetch(&cells_[hash & (cells_.size() - 1)]);
    }
    uint32_t& cell = HashedCell(pair_at(other));
    if (cell == kAbsent) {
      cell = Add(pair_at(other));
      ++num_hashed_;
    }
    ids[others[other]] = cell;
  }
}

IdMap PairInterner::Match(const PairInterner& other, const IdMap& left_ids,
                          const IdMap& right_ids) const {
  return MakeIdMap(other.size(), [&](uint32_t first, uint32_t count, uint32_t* ids) {
    for (uint32_t i = 0; i < count; ++i) {
      const Pair pair = other.pair(first + i);
      ids[i] = Find({left_ids[pair.left], right_ids[pair.right]});
    }
  });
}

void MixHashes(const Vector& in, uint64_t* hashes) {
  DispatchKind(in.kind, [&]<typename T>(T) {
    for (uint32_t i = 0; i < in.size; ++i) {
      const uint64_t hash = in.IsValid(i) ? Hash(in.data<T>()[i]) : 0;
      hashes[i] = Hash(static_cast<int64_t>(hashes[i] * 31 + hash));
    }
  });
}

}  // namespace carbonlake::exec
