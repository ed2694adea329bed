// Numbers distinct values densely, from 0, in the order that they are first seen. Grouping is built
// from these: one for each key, and one for each further key's pairing with those before it.
#pragma once

#include <memory>
#include <vector>

#include "core/base/large_array.h"
#include "core/base/vector.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {

class TableDictionary;

// For each id of one interner, the id of the same value in another, or Interner::kAbsent.
using IdMap = LargeArray<uint32_t>;

// Values are equal as in PostgreSQL, and NULL is one more value.
class Interner {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  static std::unique_ptr<Interner> Create(Kind kind);
  virtual ~Interner() = default;

  // A coded vector costs one lookup for each distinct code, and then only an array access per row.
  void Intern(const Vector& in, uint32_t* ids);

  // With this, a value is looked up once, however many blocklets' dictionaries have it.
  void set_table_dictionary(std::shared_ptr<TableDictionary> table) { table_ = std::move(table); }

  // The values with these ids. Strings last as long as the interner.
  virtual void Lookup(const uint32_t* ids, uint32_t count, Vector* out) const = 0;

  // The ids here of the values of `other`, which is of the same kind. Uses threads.
  IdMap Match(const Interner& other) const;

  virtual uint32_t size() const = 0;
  virtual size_t memory_bytes() const = 0;

 protected:
  virtual void InternFlat(const Vector& in, uint32_t* ids) = 0;

  // Writes the ids here of `count` values of `other`, from its id `first` on. Ignores NULL.
  virtual void Find(const Interner& other, uint32_t first, uint32_t count, uint32_t* ids) const = 0;

  uint32_t null_id_ = kAbsent;

 private:
  void StartDictionary(const Dictionary& dictionary, uint32_t rows);
  void InternNewCodes(const Vector& in, uint32_t* ids);

  uint64_t dictionary_id_ = 0;
  std::vector<uint32_t> id_of_code_;
  std::shared_ptr<TableDictionary> table_;
  std::shared_ptr<const std::vector<uint32_t>> table_codes_;  // By code, or null.
  std::vector<uint32_t> id_of_table_code_;
  Positions new_rows_;
  Positions new_codes_;
  Positions new_ids_;
  Vector scratch_;
};

// Numbers pairs of ids: by a table with a cell for each possible pair while that is small, and then
// by hashing. The first pair with each left id needs no hashing, so a key that those before it
// determine costs little.
class PairInterner {
 public:
  struct Pair {
    uint32_t left;
    uint32_t right;
  };

  // Every id is below the count for its side. `ids` may be either input.
  void Intern(const uint32_t* left, uint32_t left_count, const uint32_t* right,
              uint32_t right_count, uint32_t size, uint32_t* ids);

  // As Interner::Match(), given the ids here of both sides' ids there.
  IdMap Match(const PairInterner& other, const IdMap& left_ids, const IdMap& right_ids) const;

  Pair pair(uint32_t id) const { return pairs_[id]; }
  uint32_t size() const { return static_cast<uint32_t>(pairs_.size()); }
  size_t memory_bytes() const {
    return pairs_.memory_bytes() + cells_.memory_bytes() + firsts_.memory_bytes();
  }

 private:
  struct First {
    uint32_t right = 0;
    uint32_t id = Interner::kAbsent;
  };

  void Reshape(uint32_t left_count, uint32_t right_count, uint32_t new_pairs);
  void InternHashed(const uint32_t* left, const uint32_t* right, uint32_t size, uint32_t* ids);
  uint32_t Add(Pair pair);
  uint32_t Find(Pair pair) const;
  uint32_t& DirectCell(Pair pair) const;
  uint32_t& HashedCell(Pair pair) const;

  LargeArray<Pair> pairs_;
  LargeArray<uint32_t> cells_;  // Ids, or kAbsent.
  LargeArray<First> firsts_;    // By left id, when hashed. These pairs are not in the cells.
  size_t num_hashed_ = 0;
  bool hashed_ = false;
  uint32_t left_count_ = 0;
  int right_bits_ = 0;  // Unless hashed, a pair's cell is left << right_bits_ | right.
};

// Mixes a hash of each value into `hashes`. Equal values hash alike. `in` is flat.
void MixHashes(const Vector& in, uint64_t* hashes);

}  // namespace carbonlake::exec
