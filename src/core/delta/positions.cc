#include "core/delta/positions.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/roaring_format.h"

namespace carbonlake::delta {
namespace {

void CheckRows(uint64_t num_rows) {
  if (num_rows <= Positions::kLimit) return;
  throw Error(ErrorCode::kLimitExceeded,
              Cat("cannot delete rows from a data file of over ", Positions::kLimit, " rows"));
}

// A bit for each of the 64 rows from `first` on that is before `num_rows`, as `first` is.
uint64_t RowsBefore(uint64_t first, uint64_t num_rows) {
  return ~uint64_t{0} >> (64 - std::min<uint64_t>(num_rows - first, 64));
}

}  // namespace

void Positions::AddWord(uint64_t word, uint64_t bits) {
  if (bits == 0) return;
  // Positions mostly arrive in ascending order.
  Block& block = blocks_.try_emplace(blocks_.end(), word / kBlockWords)->second;
  count_ += std::popcount(bits & ~block[word % kBlockWords]);
  block[word % kBlockWords] |= bits;
}

template <typename Visit>
void Positions::ForEachWord(const Visit& visit) const {
  for (const auto& [number, block] : blocks_) {
    for (size_t i = 0; i < kBlockWords; ++i) {
      if (block[i] != 0) visit(number * kBlockWords + i, block[i]);
    }
  }
}

bool Positions::Add(uint64_t position) {
  CheckRows(position + 1);
  const uint64_t before = count_;
  AddWord(position / 64, uint64_t{1} << (position % 64));
  return count_ > before;
}

void Positions::AddFirst(uint64_t num_rows) {
  CheckRows(num_rows);
  for (uint64_t row = 0; row < num_rows; row += 64) AddWord(row / 64, RowsBefore(row, num_rows));
}

void Positions::Add(const RowMask& mask, uint64_t num_rows) {
  CheckRows(num_rows);
  for (uint64_t row = 0; row < num_rows; row += 64) {
    AddWord(row / 64, mask.BitsFrom(row) & RowsBefore(row, num_rows));
  }
}

void Positions::Add(const Positions& other) {
  other.ForEachWord([this](uint64_t word, uint64_t bits) { AddWord(word, bits); });
}

void Positions::Remove(const Positions& other) {
  for (const auto& [number, removed] : other.blocks_) {
    const auto found = blocks_.find(number);
    if (found == blocks_.end()) continue;
    Block& block = found->second;
    for (size_t i = 0; i < kBlockWords; ++i) {
      count_ -= std::popcount(block[i] & removed[i]);
      block[i] &= ~removed[i];
    }
    if (block == Block{}) blocks_.erase(found);
  }
}

bool Positions::Contains(uint64_t position) const {
  const auto found = blocks_.find(position / 64 / kBlockWords);
  return found != blocks_.end() &&
         (found->second[position / 64 % kBlockWords] >> (position % 64) & 1) != 0;
}

uint64_t Positions::end() const {
  if (blocks_.empty()) return 0;
  const auto& [number, block] = *blocks_.rbegin();
  size_t last = kBlockWords - 1;
  while (block[last] == 0) --last;
  return (number * kBlockWords + last) * 64 + std::bit_width(block[last]);
}

void Positions::AddTo(RowMask* mask) const {
  ForEachWord([mask](uint64_t word, uint64_t bits) {
    CheckCancel();
    for (; bits != 0; bits &= bits - 1) mask->Add(word * 64 + std::countr_zero(bits));
  });
}

void Positions::Serialize(std::string* out) const {
  constexpr size_t kBlocksPerContainer = sizeof(RoaringWriter::Bits) / sizeof(Block);
  RoaringWriter writer;
  for (auto block = blocks_.begin(); block != blocks_.end();) {
    const uint64_t key = block->first / kBlocksPerContainer;
    RoaringWriter::Bits bits{};
    for (; block != blocks_.end() && block->first / kBlocksPerContainer == key; ++block) {
      std::ranges::copy(block->second, &bits[block->first % kBlocksPerContainer * kBlockWords]);
    }
    writer.Add(static_cast<uint16_t>(key), bits);
  }
  writer.AppendTo(out);
}

}  // namespace carbonlake::delta
