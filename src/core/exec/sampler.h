#pragma once

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/exec/blocklet.h"

namespace carbonlake::exec {

// Draws a sample by the seed and the rows' places alone, so that it is the same under any filter.
class Sampler {
 public:
  Sampler(const Sample& sample, const BlockletRef& ref) : sample_(sample), base_row_(ref.base_row) {
    uint64_t num_rows = ref.memory != nullptr ? ref.memory->num_rows() : 0;
    if (ref.file != nullptr) {
      const parquet::FileReader& reader = *ref.file->reader;
      for (int i = 0; i < reader.num_row_groups(); ++i) num_rows += reader.num_rows(i);
    }
    source_ = num_rows + (ref.file != nullptr ? (ref.file->number + 1) << kRowIdPositionBits : 0);
    block_rows_ =
        std::clamp<uint64_t>(std::bit_floor(num_rows / kBlocks), kMinBlockRows, kBatchRows);
  }

  bool MayKeep(uint32_t begin, uint32_t end) const {
    for (uint64_t block = (base_row_ + begin) / block_rows_; block * block_rows_ < base_row_ + end;
         ++block) {
      if (KeepsBlock(block)) return true;
    }
    return false;
  }

  bool Keeps(uint32_t row) {
    const uint64_t position = base_row_ + row;
    if (position >= block_end_) {
      const uint64_t block = position / block_rows_;
      block_end_ = (block + 1) * block_rows_;
      keeps_block_ = KeepsBlock(block);
    }
    return keeps_block_ && (sample_.row_fraction >= 1 || Draw(2 * position) < sample_.row_fraction);
  }

 private:
  // A small file has small blocks, or its sample would mostly be all or nothing.
  static constexpr uint64_t kBlocks = 256;
  static constexpr uint64_t kMinBlockRows = 16;

  bool KeepsBlock(uint64_t block) const { return Draw(2 * block + 1) < sample_.batch_fraction; }

  // In [0, 1).
  double Draw(uint64_t place) const {
    const std::array<uint64_t, 2> key = {source_, place};
    const uint64_t hash = XXH3_64bits_withSeed(key.data(), sizeof(key), sample_.seed);
    return static_cast<double>(hash >> 11) * 0x1p-53;
  }

  const Sample& sample_;
  const uint64_t base_row_;
  uint64_t source_;
  uint64_t block_rows_;
  uint64_t block_end_ = 0;  // Rows are asked about in ascending order.
  bool keeps_block_ = false;
};

}  // namespace carbonlake::exec
