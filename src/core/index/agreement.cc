#include "core/index/agreement.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/index/sort_key.h"
#include "core/index/value_key.h"

namespace carbonlake {
namespace {

std::unique_ptr<parquet::FileColumn> BindStored(const parquet::FileReader& file,
                                                const std::string& name, const Type& type) {
  auto column = file.Bind({{name, type, true, name}}, {0}, type, parquet::Matching::kByName);
  if (column != nullptr) return column;
  throw Error(ErrorCode::kCorrupt,
              Cat("the index names column \"", name, "\", which the file lacks"));
}

bool Covers(const KeyRange* range, std::span<const Value> row, std::span<const Type> types) {
  if (range == nullptr) return false;
  const std::string key = EncodeKey(row.first(range->start.size()), types);
  return EncodeKey(range->start, types) <= key && key <= EncodeKey(range->end, types);
}

// Follows the rows of a file in turn.
class SortChecker {
 public:
  SortChecker(const parquet::FileReader& file, const CarbonIndex& index)
      : file_(file), index_(index), types_(index.sort_types()), row_(types_.size()) {
    for (size_t i = 0; i < types_.size(); ++i) {
      columns_.emplace_back(file, BindStored(file, index.sort_columns()[i], types_[i]));
    }
  }

  bool BlockletAgrees(int row_group) {
    const std::vector<KeyRange>* pages = index_.PageKeys(row_group);
    if (pages == nullptr) return false;
    if (!index_.sorted_across_blocklets()) last_key_.clear();
    for (size_t i = 0; i < pages->size(); ++i) {
      const KeyRange& page = (*pages)[i];
      const uint32_t end =
          i + 1 < pages->size() ? (*pages)[i + 1].first_row : file_.num_rows(row_group);
      for (uint32_t row = page.first_row; row < end; ++row) {
        if (!NextAscends()) return false;
        // The rows between a page's ends lie between their keys.
        if (row != page.first_row && row + 1 != end) continue;
        for (const KeyRange* range : {&page, index_.BlockletKeys(row_group), index_.FileKeys()}) {
          if (!Covers(range, row_, types_)) return false;
        }
      }
    }
    return true;
  }

 private:
  bool NextAscends() {
    for (size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].Next();
      row_[i] = columns_[i].value();
    }
    const std::string before = std::exchange(last_key_, EncodeKey(row_, types_));
    return before <= last_key_;
  }

  const parquet::FileReader& file_;
  const CarbonIndex& index_;
  const std::span<const Type> types_;
  std::deque<ValueCursor> columns_;
  std::vector<Value> row_;
  std::string last_key_;
};

// What an index says of one row, in little room.
struct KeyDigest {
  static KeyDigest Of(std::string_view key, bool cut) {
    return {static_cast<uint32_t>(XXH3_64bits(key.data(), key.size())),
            static_cast<uint16_t>(key.size()), cut};
  }
  bool operator==(const KeyDigest& other) const = default;

  uint32_t hash = 0;
  uint16_t size_bytes = 0;  // 0 if it says nothing.
  bool cut = false;
};

// Tells -0 from 0, and takes NaN as equal to itself.
bool Identical(const Value& a, const Value& b) {
  const auto* x = std::get_if<double>(&a);
  const auto* y = std::get_if<double>(&b);
  if (x == nullptr || y == nullptr) return a == b;
  return (std::isnan(*x) && std::isnan(*y)) ||
         std::bit_cast<uint64_t>(*x) == std::bit_cast<uint64_t>(*y);
}

}  // namespace

bool ValueCursor::Next() {
  if (++row_ >= num_rows_) {
    do {
      if (row_group_ + 1 == file_.num_row_groups()) return false;
      num_rows_ = file_.num_rows(++row_group_);
    } while (num_rows_ == 0);
    reader_ = column_->Open(row_group_, /*sparse=*/false, &counters_);
    row_ = 0;
  }
  if (row_ % kBatchRows == 0) {
    CheckCancel();
    reader_->Read({row_, std::min(kBatchRows, num_rows_ - row_)}, &batch_);
  }
  return true;
}

bool SortKeysAgree(const parquet::FileReader& file, const CarbonIndex& index) {
  if (index.sort_columns().empty()) return true;
  SortChecker checker(file, index);
  for (int row_group = 0; row_group < file.num_row_groups(); ++row_group) {
    if (!checker.BlockletAgrees(row_group)) return false;
  }
  return true;
}

bool ValueIndexAgrees(const parquet::FileReader& file, const ValueIndex& index) {
  uint64_t num_rows = 0;
  for (int i = 0; i < file.num_row_groups(); ++i) num_rows += file.num_rows(i);
  MemoryReservation reservation;
  reservation.Resize(num_rows * sizeof(KeyDigest));
  std::vector<KeyDigest> digests(num_rows);

  bool agrees = true;
  std::string last_key;
  bool last_cut = false;
  index.ForEachKey([&](std::string_view key, bool cut, std::span<const uint64_t> positions) {
    agrees &= last_key < key && !(last_cut && key.starts_with(last_key));
    last_key = key;
    last_cut = cut;
    const KeyDigest digest = KeyDigest::Of(key, cut);
    for (const uint64_t position : positions) {
      agrees &= position < num_rows && std::exchange(digests[position], digest).size_bytes == 0;
    }
  });

  const IndexedColumn& column = index.column();
  ValueCursor values(file, BindStored(file, column.physical_name, column.type));
  for (auto digest = digests.begin(); agrees && values.Next(); ++digest) {
    std::string key = ValueKey(values.value(), column.type.kind());
    if (digest->cut && key.size() > digest->size_bytes) key.resize(digest->size_bytes);
    agrees = key.size() <= kMaxValueKeyBytes && *digest == KeyDigest::Of(key, digest->cut);
  }
  return agrees;
}

bool ColumnGroupAgrees(const parquet::FileReader& file, const ColumnGroup& group) {
  std::vector<std::unique_ptr<parquet::FileColumn>> stored;
  for (const GroupColumn& column : group.columns())
    stored.push_back(BindStored(file, column.physical_name, column.type));

  parquet::ReadCounters counters;
  Vector copy;
  Vector original;
  for (int row_group = 0; row_group < file.num_row_groups(); ++row_group) {
    const uint32_t num_rows = file.num_rows(row_group);
    for (uint64_t first = 0; first < num_rows; first += kBatchRows) {
      CheckCancel();
      // Readers keep what they have read, so each batch has its own.
      const Selection batch{static_cast<uint32_t>(first),
                            std::min<uint32_t>(kBatchRows, num_rows - first)};
      const std::unique_ptr<GroupRows> rows = group.Open(row_group, &counters);
      for (size_t column = 0; column < stored.size(); ++column) {
        const auto open_stored = [&] {
          return stored[column]->Open(row_group, /*sparse=*/true, &counters);
        };
        const std::unique_ptr<ColumnReader> copies = rows->Open(column, open_stored);
        const std::unique_ptr<ColumnReader> originals = open_stored();
        copies->Read(batch, &copy);
        originals->Read(batch, &original);
        for (uint32_t i = 0; i < batch.size; ++i) {
          if (!Identical(copy.Get(i), original.Get(i))) return false;
        }
      }
    }
  }
  return true;
}

}  // namespace carbonlake
