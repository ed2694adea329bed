// The log tells which rows left the table and which came. Equal ones are then paired off by 128-bit
// digests: those of the smaller side are counted, the larger side takes what matches, and the
// smaller gives up as many. Each pass does so for a share of the digests.
#include "core/table/row_difference.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "core/base/memory.h"
#include "core/base/packed.h"
#include "core/table/row_reader.h"

namespace carbonlake {
namespace {

// With less, the passes would take too long to be of any use.
constexpr size_t kMinTableBytes = size_t{1} << 20;

// The rows of `own` that `other` lacks, as far as the log can tell.
std::shared_ptr<const DeltaSnapshot> Candidates(const DeltaSnapshot& own,
                                                const DeltaSnapshot& other) {
  std::vector<DeltaSnapshot::Part> parts;
  const std::vector<std::optional<size_t>> matches = own.MatchFiles(other);
  for (size_t file = 0; file < own.size(); ++file) {
    const std::optional<size_t>& same = matches[file];
    if (!same) {
      parts.push_back({file, nullptr});
    } else if (own.At(file).VectorId() != other.At(*same).VectorId()) {
      const auto shared = std::make_shared<delta::Positions>();
      shared->AddFirst(own.CountRows(file));
      shared->Remove(*other.DeletedPositions(*same));
      parts.push_back({file, shared});
    }
  }
  return own.Subset(parts);
}

class Side {
 public:
  Side(std::shared_ptr<const DeltaSnapshot> rows, const std::vector<int>& fields, uint64_t seed)
      : rows_(std::move(rows)), seed_(seed), paired_(rows_->size()) {
    for (const int field : fields) columns_.push_back({field, rows_->schema()->at(field).type});
    for (const exec::ScanColumn& column : columns_) kinds_.push_back(column.type.kind());
    for (size_t file = 0; file < rows_->size(); ++file) {
      const uint64_t num_rows = rows_->CountRows(file);
      num_rows_ += num_rows - std::min(num_rows, rows_->DeletedPositions(file)->count());
    }
  }

  uint64_t num_rows() const { return num_rows_; }

  // Calls pairs(digest) for each row in the pass, and leaves out those for which it is true.
  template <typename Pairs>
  void Scan(uint64_t pass, uint64_t num_passes, Pairs&& pairs) {
    ForEachRow(rows_, columns_, [&](int64_t row_id, const Cell* row) {
      const XXH128_hash_t digest = Digest(row);
      if (digest.high64 % num_passes != pass || !pairs(digest)) return;
      std::shared_ptr<delta::Positions>& positions = paired_[FileOfRow(row_id)];
      if (!positions) positions = std::make_shared<delta::Positions>();
      positions->Add(PositionOfRow(row_id));
    });
  }

  std::shared_ptr<const DeltaSnapshot> Unpaired() const {
    std::vector<DeltaSnapshot::Part> parts;
    parts.reserve(paired_.size());
    for (size_t file = 0; file < paired_.size(); ++file) parts.push_back({file, paired_[file]});
    return rows_->Subset(parts);
  }

 private:
  XXH128_hash_t Digest(const Cell* row) {
    bytes_.clear();
    for (size_t i = 0; i < kinds_.size(); ++i) {
      const Cell& cell = row[i];
      bytes_ += static_cast<char>(cell.is_null);
      if (cell.is_null) continue;
      if (kinds_[i] == Kind::kInt64) {
        AppendRaw(bytes_, cell.int64);
      } else if (kinds_[i] == Kind::kInt128) {
        AppendRaw<Int128>(bytes_, cell.int128);
      } else if (kinds_[i] == Kind::kDouble) {
        AppendRaw(bytes_,
                  std::isnan(cell.real) ? std::numeric_limits<double>::quiet_NaN() : cell.real);
      } else {
        AppendRaw(bytes_, cell.bytes.size);
        bytes_ += std::string_view(cell.bytes.data, cell.bytes.size);
      }
    }
    return XXH3_128bits_withSeed(bytes_.data(), bytes_.size(), seed_);
  }

  const std::shared_ptr<const DeltaSnapshot> rows_;
  const uint64_t seed_;
  std::vector<exec::ScanColumn> columns_;
  std::vector<Kind> kinds_;
  uint64_t num_rows_ = 0;
  std::vector<std::shared_ptr<delta::Positions>> paired_;  // By file. Null for none.
  std::string bytes_;
};

// Open addressing. It grows only if the log has understated the rows.
class DigestCounts {
 public:
  struct Slot {
    XXH128_hash_t digest{};
    uint64_t count = 0;  // Zero if the slot is free.
    uint64_t paired = 0;
  };
  static constexpr size_t kBytesPerRow = sizeof(Slot) * 3 / 2;

  explicit DigestCounts(size_t expected_rows) { Allocate(expected_rows * 3 / 2 + 64); }

  void Add(XXH128_hash_t digest) {
    Slot& slot = Find(digest);
    slot.digest = digest;
    if (slot.count++ > 0 || ++used_ * 8 < slots_.size() * 7) return;
    const std::vector<Slot> old = std::move(slots_);
    Allocate(old.size() * 2);
    for (const Slot& moved : old) {
      if (moved.count > 0) Find(moved.digest) = moved;
    }
  }

  // A free slot if the digest is absent.
  Slot& Find(XXH128_hash_t digest) {
    size_t i = digest.low64 % slots_.size();
    while (slots_[i].count > 0 && XXH128_isEqual(slots_[i].digest, digest) == 0) {
      if (++i == slots_.size()) i = 0;
    }
    return slots_[i];
  }

 private:
  void Allocate(size_t num_slots) {
    reservation_.Resize(num_slots * sizeof(Slot));
    slots_ = std::vector<Slot>(num_slots);
  }

  MemoryReservation reservation_;
  std::vector<Slot> slots_;
  size_t used_ = 0;
};

void PairOff(Side& smaller, Side& larger) {
  const uint64_t rows_per_pass =
      std::max(MemoryLimit() / 2, kMinTableBytes) / DigestCounts::kBytesPerRow;
  const uint64_t num_passes = (smaller.num_rows() + rows_per_pass - 1) / rows_per_pass;
  for (uint64_t pass = 0; pass < num_passes; ++pass) {
    DigestCounts counts(smaller.num_rows() / num_passes);
    smaller.Scan(pass, num_passes, [&](XXH128_hash_t digest) {
      counts.Add(digest);
      return false;
    });
    bool any = false;
    larger.Scan(pass, num_passes, [&](XXH128_hash_t digest) {
      DigestCounts::Slot& slot = counts.Find(digest);
      if (slot.paired == slot.count) return false;
      ++slot.paired;
      return any = true;
    });
    if (!any) continue;
    smaller.Scan(pass, num_passes, [&](XXH128_hash_t digest) {
      DigestCounts::Slot& slot = counts.Find(digest);
      if (slot.paired == 0) return false;
      --slot.paired;
      return true;
    });
  }
}

}  // namespace

RowDifference CompareRows(const DeltaSnapshot& before, const DeltaSnapshot& after,
                          const std::vector<int>& fields) {
  std::random_device random;
  const uint64_t seed = uint64_t{random()} << 32 | random();
  Side deleted(Candidates(before, after), fields, seed);
  Side inserted(Candidates(after, before), fields, seed);
  if (deleted.num_rows() <= inserted.num_rows()) {
    PairOff(deleted, inserted);
  } else {
    PairOff(inserted, deleted);
  }
  return {deleted.Unpaired(), inserted.Unpaired()};
}

}  // namespace carbonlake
