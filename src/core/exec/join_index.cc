#include "core/exec/join_index.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "core/base/large_array.h"
#include "core/base/threads.h"
#include "core/exec/interner.h"
#include "core/exec/kernels.h"
#include "core/exec/order.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {
namespace {

constexpr uint32_t kSlotsAhead = 16;

// Without the processor's instruction, which we cannot assume, std::popcount() is a call.
uint32_t CountBits(uint32_t bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}

// For one integer column whose values lie close together: a bit for each possible value. A key's
// number is the count of the bits before it.
class BitmapIndex final : public JoinIndex {
 public:
  BitmapIndex(const std::vector<OwnedBatch>& batches, Extent extent, uint32_t* ids)
      : min_(extent.min), span_(extent.span()), words_((span_ + 1) / 32 + 1) {
    for (const OwnedBatch& batch : batches) {
      CheckCancel();
      const Vector& keys = batch.columns[0];
      for (uint32_t i = 0; i < batch.size; ++i) {
        const uint64_t place = keys.data<uint64_t>()[i] - min_;
        if (keys.IsValid(i)) words_[place / 32].bits |= 1U << place % 32;
      }
    }
    for (Word& word : words_) {
      word.rank = size_;
      size_ += CountBits(word.bits);
    }
    if (ids == nullptr) return;
    for (const OwnedBatch& batch : batches) {
      const Vector& keys = batch.columns[0];
      for (uint32_t i = 0; i < batch.size; ++i) {
        *ids++ = keys.IsValid(i) ? Rank(words_.data(), keys.data<uint64_t>()[i] - min_) : kNoKey;
      }
    }
  }

  uint32_t Find(KeyVectors keys, uint32_t* positions, uint32_t* ids) const override {
    const auto* values = keys[0]->data<uint64_t>();
    const Word* words = words_.data();
    const uint64_t min = min_;
    uint32_t count = keys[0]->size;
    if (full()) {
      count = SelectInRange(keys[0]->data<int64_t>(), count, min, span_, positions);
    } else {
      count = SelectWhere(count, positions, [=, beyond = span_ + 1](uint32_t i) {
        const uint64_t place = std::min(values[i] - min, beyond);
        return (words[place / 32].bits >> place % 32 & 1) != 0;
      });
    }
    count = DropNullKeys(keys, positions, count);
    if (ids == nullptr) return count;
    if (full()) {
      for (uint32_t i = 0; i < count; ++i) ids[i] = values[positions[i]] - min;
    } else {
      for (uint32_t i = 0; i < count; ++i) ids[i] = Rank(words, values[positions[i]] - min);
    }
    return count;
  }

  std::vector<Value> List(int /*column*/) const override {
    std::vector<Value> list;
    if (full()) return list;
    list.reserve(size_);
    for (size_t word = 0; word < words_.size(); ++word) {
      for (uint32_t bits = words_[word].bits; bits != 0; bits &= bits - 1) {
        list.emplace_back(Int128{static_cast<int64_t>(min_ + word * 32 + std::countr_zero(bits))});
      }
    }
    return list;
  }

  uint32_t size() const override { return size_; }
  size_t memory_bytes() const override { return words_.size() * sizeof(Word); }

  // Bits are faster to test than a hash table, so they get more room while they fit the cache.
  static bool Suits(Extent extent, uint64_t rows) {
    return extent.span() <
           std::max({uint64_t{1} << 16, std::min(uint64_t{1} << 23, rows * 2048), rows * 64});
  }

 private:
  struct Word {
    uint32_t bits = 0;
    uint32_t rank = 0;
  };

  static uint32_t Rank(const Word* words, uint64_t place) {
    const Word word = words[place / 32];
    return word.rank + CountBits(word.bits & ((1U << place % 32) - 1));
  }

  bool full() const { return size_ == span_ + 1; }

  const uint64_t min_;
  const uint64_t span_;
  std::vector<Word> words_;
  uint32_t size_ = 0;
};

// Open addressing, behind a Bloom filter that turns most absent keys away without a branch.
class HashedIndex final : public JoinIndex {
 public:
  HashedIndex(const std::vector<OwnedBatch>& batches, const std::vector<Kind>& kinds, uint32_t rows,
              uint32_t* ids)
      : keys_(kinds.size()),
        slots_(std::bit_ceil(size_t{rows} * 3 / 2 + 1), Slot{}),
        bloom_(std::bit_ceil(size_t{rows} / 6 + 1), 0) {
    for (size_t i = 0; i < kinds.size(); ++i) {
      DispatchKind(kinds[i], [&]<typename T>(T) { keys_[i].MakeFlat<T>(rows); });
    }
    for (const OwnedBatch& batch : batches) {
      CheckCancel();
      Insert(LeadingColumns(batch, kinds.size()), ids);
      if (ids != nullptr) ids += batch.size;
    }
  }

  uint32_t Find(KeyVectors keys, uint32_t* positions, uint32_t* ids) const override {
    std::array<uint64_t, kBatchRows> hashes;
    HashJoinKeys(keys, hashes.data());
    const uint64_t* bloom = bloom_.data();
    uint32_t count = SelectWhere(keys[0]->size, positions, [&](uint32_t i) {
      return (~bloom[BloomWord(hashes[i])] & BloomBits(hashes[i])) == 0;
    });
    count = DropNullKeys(keys, positions, count);
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; ++i) {
      if (i + 2 * kSlotsAhead < count) Prefetch(hashes[positions[i + 2 * kSlotsAhead]]);
      if (i + kSlotsAhead < count) PrefetchKey(hashes[positions[i + kSlotsAhead]]);
      const uint32_t row = positions[i];
      const uint32_t id = slots_[Locate(keys, row, hashes[row])].id;
      positions[found] = row;
      if (ids != nullptr) ids[found] = id;
      found += id != kNoKey ? 1 : 0;
    }
    return found;
  }

  std::vector<Value> List(int column) const override {
    std::vector<Value> list(size_);
    for (uint32_t id = 0; id < size_; ++id) list[id] = keys_[column].Get(id);
    return list;
  }

  uint32_t size() const override { return size_; }

  size_t memory_bytes() const override {
    size_t total = slots_.size() * sizeof(Slot) + bloom_.size() * sizeof(uint64_t);
    for (const Vector& key : keys_) {
      total += key.value_buffer.capacity_bytes() + key.arena.size_bytes();
    }
    return total;
  }

 private:
  struct Slot {
    uint32_t tag = 0;
    uint32_t id = kNoKey;
  };

  // The top bits of a hash choose a partition, so they may be the same throughout.
  static uint32_t Tag(uint64_t hash) { return static_cast<uint32_t>(hash >> 20); }
  size_t BloomWord(uint64_t hash) const { return hash >> 12 & (bloom_.size() - 1); }
  static uint64_t BloomBits(uint64_t hash) {
    return uint64_t{1} << (hash & 63) | uint64_t{1} << (hash >> 6 & 63);
  }

  void Prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]); }

  // Of the key that is most likely to match.
  void PrefetchKey(uint64_t hash) const {
    const size_t mask = slots_.size() - 1;
    const Slot first = slots_[hash & mask];
    const uint32_t id = first.tag == Tag(hash) ? first.id : slots_[(hash + 1) & mask].id;
    if (id == kNoKey) return;
    for (const Vector& key : keys_) {
      DispatchKind(key.kind, [&]<typename T>(T) { __builtin_prefetch(key.data<T>() + id); });
    }
  }

  bool Matches(KeyVectors keys, uint32_t row, uint32_t id) const {
    for (size_t i = 0; i < keys.size(); ++i) {
      const bool equal = DispatchKind(keys_[i].kind, [&]<typename T>(T) {
        return Equal(keys[i]->data<T>()[row], keys_[i].data<T>()[id]);
      });
      if (!equal) return false;
    }
    return true;
  }

  // The key's slot, or else the free one where it belongs.
  size_t Locate(KeyVectors keys, uint32_t row, uint64_t hash) const {
    const size_t mask = slots_.size() - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
      const Slot slot = slots_[at];
      if (slot.id == kNoKey || (slot.tag == Tag(hash) && Matches(keys, row, slot.id))) return at;
    }
  }

  void Insert(KeyVectors keys, uint32_t* ids) {
    std::array<uint64_t, kBatchRows> hashes;
    std::array<uint32_t, kBatchRows> rows;
    HashJoinKeys(keys, hashes.data());
    const uint32_t count = DropNullKeys(keys, rows.data(), SelectAll(keys[0]->size, rows.data()));
    if (ids != nullptr) std::fill_n(ids, keys[0]->size, kNoKey);
    for (uint32_t i = 0; i < count; ++i) {
      if (i + kSlotsAhead < count) {
        Prefetch(hashes[rows[i + kSlotsAhead]]);
        __builtin_prefetch(&bloom_[BloomWord(hashes[rows[i + kSlotsAhead]])]);
      }
      const uint64_t hash = hashes[rows[i]];
      Slot& slot = slots_[Locate(keys, rows[i], hash)];
      if (slot.id == kNoKey) slot = {Tag(hash), Append(keys, rows[i])};
      bloom_[BloomWord(hash)] |= BloomBits(hash);
      if (ids != nullptr) ids[rows[i]] = slot.id;
    }
  }

  uint32_t Append(KeyVectors keys, uint32_t row) {
    for (size_t i = 0; i < keys.size(); ++i) {
      DispatchKind(keys_[i].kind, [&]<typename T>(T) {
        T& value = keys_[i].value_buffer.data<T>()[size_] = keys[i]->data<T>()[row];
        if constexpr (KindOf<T>() == Kind::kBytes) value = keys_[i].arena.Copy(value);
      });
    }
    return size_++;
  }

  std::vector<Vector> keys_;  // By number.
  LargeArray<Slot> slots_;
  LargeArray<uint64_t> bloom_;
  uint32_t size_ = 0;
};

}  // namespace

std::vector<const Vector*> LeadingColumns(const OwnedBatch& batch, size_t count) {
  std::vector<const Vector*> columns(count);
  for (size_t i = 0; i < count; ++i) columns[i] = &batch.columns[i];
  return columns;
}

void HashJoinKeys(KeyVectors keys, uint64_t* hashes) {
  std::fill_n(hashes, keys[0]->size, 0);
  for (const Vector* key : keys) MixHashes(*key, hashes);
}

uint32_t DropNullKeys(KeyVectors keys, uint32_t* positions, uint32_t count) {
  for (const Vector* key : keys) {
    if (key->valid == nullptr) continue;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t position = positions[kept] = positions[i];
      kept += key->valid[position];
    }
    count = kept;
  }
  return count;
}

std::unique_ptr<JoinIndex> JoinIndex::Create(const std::vector<OwnedBatch>& batches,
                                             const std::vector<Kind>& kinds, uint32_t* ids) {
  const bool integers = kinds.size() == 1 && kinds[0] == Kind::kInt64;
  std::optional<Extent> extent;
  uint32_t rows = 0;
  for (const OwnedBatch& batch : batches) {
    rows += batch.size;
    if (!integers) continue;
    const Extent own = FindExtent(batch.columns[0].data<int64_t>(), batch.size);
    extent = extent ? extent->With(own) : own;
  }
  if (extent && BitmapIndex::Suits(*extent, rows)) {
    return std::make_unique<BitmapIndex>(batches, *extent, ids);
  }
  return std::make_unique<HashedIndex>(batches, kinds, rows, ids);
}

}  // namespace carbonlake::exec
