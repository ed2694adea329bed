// Numbers distinct values densely, from 0, in the order that they are first seen. Grouping is built
// from these: one for each key, and one for each further key's pairing with those before it.
#pragma once

#include <memory>
#include <vector>

#include "core/base/vector.h"

namespace carbonlake::exec {

// Values are equal as in PostgreSQL, and NULL is one more value.
class Interner {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  static std::unique_ptr<Interner> Create(Kind kind);
  virtual ~Interner() = default;

  // A coded vector costs one lookup for each distinct code, and then only an array access per row.
  void Intern(const Vector& in, uint32_t* ids);

  // The values with these ids. Strings last as long as the interner.
  virtual void Lookup(const uint32_t* ids, uint32_t count, Vector* out) const = 0;

  // Interns all of `other`'s values, and returns their ids here by their ids there.
  std::vector<uint32_t> Absorb(const Interner& other);

  virtual uint32_t size() const = 0;
  virtual size_t memory_bytes() const = 0;
  uint32_t null_id() const { return null_id_; }

 protected:
  virtual void InternFlat(const Vector& in, uint32_t* ids) = 0;

  uint32_t null_id_ = kAbsent;

 private:
  void InternNewCodes(const Vector& in, uint32_t* ids);

  uint64_t dictionary_id_ = 0;
  std::vector<uint32_t> id_of_code_;
  std::vector<uint32_t> new_codes_;
  std::vector<uint32_t> new_ids_;
  Vector scratch_;
};

// Numbers pairs of ids: by a table with a cell for each possible pair while that is small, and then
// by hashing.
class PairInterner {
 public:
  struct Pair {
    uint32_t left;
    uint32_t right;
  };

  // Every id is below the count for its side. `ids` may be either input.
  void Intern(const uint32_t* left, uint32_t left_count, const uint32_t* right,
              uint32_t right_count, uint32_t size, uint32_t* ids);

  // As Interner::Absorb(), given the ids here of both sides' ids there.
  std::vector<uint32_t> Absorb(const PairInterner& other, const std::vector<uint32_t>& left_ids,
                               const std::vector<uint32_t>& right_ids);

  Pair pair(uint32_t id) const { return pairs_[id]; }
  uint32_t size() const { return static_cast<uint32_t>(pairs_.size()); }
  size_t memory_bytes() const {
    return pairs_.capacity() * sizeof(Pair) + cells_.capacity() * sizeof(uint32_t);
  }

 private:
  void Reshape(uint32_t left_count, uint32_t right_count, uint32_t new_pairs);
  uint32_t& FindCell(Pair pair);

  std::vector<Pair> pairs_;
  std::vector<uint32_t> cells_;  // Ids, or kAbsent.
  bool hashed_ = false;
  uint32_t left_count_ = 0;
  int right_bits_ = 0;  // Unless hashed, a pair's cell is left << right_bits_ | right.
};

// Mixes a hash of each value into `hashes`. Equal values hash alike. `in` is flat.
void MixHashes(const Vector& in, uint64_t* hashes);

}  // namespace carbonlake::exec
