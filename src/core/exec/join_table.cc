#include "core/exec/join_table.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/threads.h"

namespace carbonlake::exec {
namespace {

constexpr uint64_t kMaxTableRows = uint64_t{1} << 31;

// Smaller tables are filled sooner than another thread wakes.
constexpr uint32_t kMinParallelRows = 16 * kBatchRows;

// One column of the batches, and the place of each of its rows in the table.
struct ColumnInput {
  std::vector<OwnedBatch>& batches;
  size_t column;
  const std::vector<uint32_t>& places;
  bool null_row;

  uint32_t size() const { return static_cast<uint32_t>(places.size()) + (null_row ? 1 : 0); }

  // Frees each batch's values once they are used.
  template <typename Visit>
  void Consume(Visit visit) const {
    const uint32_t* next = places.data();
    for (OwnedBatch& batch : batches) {
      CheckCancel();
      const Vector values = std::move(batch.columns[column]);
      visit(values, next);
      next += batch.size;
    }
  }
};

template <typename T>
void PlaceNumbers(const ColumnInput& input, Vector* out) {
  T* values = out->MakeFlat<T>(input.size());
  uint8_t* valid = nullptr;
  const auto set_null = [&](uint32_t place) {
    if (valid == nullptr) std::fill_n(valid = out->MakeValid(), out->size, 1);
    valid[place] = 0;
    values[place] = T{};
  };
  input.Consume([&](const Vector& in, const uint32_t* places) {
    for (uint32_t i = 0; i < in.size; ++i) values[places[i]] = in.data<T>()[i];
    for (uint32_t i = 0; in.valid != nullptr && i < in.size; ++i) {
      if (in.valid[i] == 0) set_null(places[i]);
    }
  });
  if (input.null_row) set_null(out->size - 1);
}

// Strings that came coded keep sharing an entry, so that grouping by them stays cheap.
std::vector<uint32_t> PlaceStrings(const ColumnInput& input, Vector* out) {
  constexpr uint32_t kNoEntry = UINT32_MAX;
  std::vector<uint32_t> codes(input.size());
  std::vector<std::string_view> entries;
  uint32_t null_entry = kNoEntry;
  const auto add = [&](std::string_view text) {
    entries.push_back(out->arena.Copy(text));
    return static_cast<uint32_t>(entries.size() - 1);
  };
  const auto add_null = [&] { return null_entry == kNoEntry ? null_entry = add({}) : null_entry; };
  const auto add_value = [&](const Vector& from, uint32_t i) {
    return from.IsValid(i) ? add(from.data<std::string_view>()[i]) : add_null();
  };

  std::unordered_map<uint64_t, std::vector<uint32_t>> entries_by_dictionary;
  input.Consume([&](const Vector& in, const uint32_t* places) {
    if (!in.coded()) {
      for (uint32_t i = 0; i < in.size; ++i) codes[places[i]] = add_value(in, i);
      return;
    }
    std::vector<uint32_t>& entry_of_code = entries_by_dictionary[in.dictionary->id];
    entry_of_code.resize(in.dictionary->entries.size, kNoEntry);
    for (uint32_t i = 0; i < in.size; ++i) {
      uint32_t& entry = entry_of_code[in.codes[i]];
      if (entry == kNoEntry) entry = add_value(in.dictionary->entries, in.codes[i]);
      codes[places[i]] = entry;
    }
  });
  if (input.null_row) codes.back() = add_null();

  std::ranges::copy(entries, out->MakeFlat<std::string_view>(entries.size()));
  if (null_entry != kNoEntry) {
    uint8_t* valid = out->MakeValid();
    std::fill_n(valid, out->size, 1);
    valid[null_entry] = 0;
  }
  return codes;
}

}  // namespace

std::vector<Kind> BuildLayout::Kinds() const {
  std::vector<Kind> kinds;
  for (const auto* types : {&keys, &columns}) {
    for (const Type& type : *types) kinds.push_back(type.kind());
  }
  return kinds;
}

JoinTable::JoinTable(const BuildLayout& layout, std::vector<OwnedBatch> batches)
    : columns_(layout.columns.size()) {
  uint64_t rows = 0;
  for (const OwnedBatch& batch : batches) rows += batch.size;
  if (rows >= kMaxTableRows) {
    throw Error(ErrorCode::kLimitExceeded, "too many rows in memory for one side of a join");
  }
  num_rows_ = static_cast<uint32_t>(rows);

  std::vector<Kind> key_kinds = layout.Kinds();
  key_kinds.resize(layout.keys.size());
  if (StopsAtFirstMatch(layout.kind) && columns_.empty()) {
    index_ = JoinIndex::Create(batches, key_kinds, nullptr);
    num_rows_ = index_->size();
    return;
  }
  std::vector<uint32_t> places(num_rows_);
  index_ = JoinIndex::Create(batches, key_kinds, places.data());
  PlaceRows(places);

  const bool null_row = ReturnsUnmatchedProbeRows(layout.kind);
  ParallelFor(columns_.size(), num_rows_ < kMinParallelRows ? 1 : MaxThreads(), [&](size_t i, int) {
    const ColumnInput input{batches, layout.keys.size() + i, places, null_row};
    Column& column = columns_[i];
    column.values = std::make_shared<Dictionary>();
    DispatchKind(layout.columns[i].kind(), [&]<typename T>(T) {
      if constexpr (KindOf<T>() == Kind::kBytes) {
        column.codes = PlaceStrings(input, &column.values->entries);
      } else {
        PlaceNumbers<T>(input, &column.values->entries);
      }
    });
  });
}

// Replaces each row's key number with its place, by a counting sort.
void JoinTable::PlaceRows(std::vector<uint32_t>& ids) {
  const uint32_t num_keys = index_->size();
  if (num_keys == num_rows_) return;
  std::vector<uint32_t> next(size_t{num_keys} + 1);
  for (uint32_t& id : ids) ++next[id = std::min(id, num_keys)];
  const bool unique = num_keys + next.back() == num_rows_;
  std::exclusive_scan(next.begin(), next.end(), next.begin(), uint32_t{0});
  if (!unique) first_rows_ = next;
  CheckCancel();
  for (uint32_t& id : ids) id = next[id]++;
}

void JoinTable::Read(int column, const uint32_t* rows, uint32_t count, Vector* out) const {
  const auto& [values, codes] = columns_[column];
  if (!codes.empty()) {
    uint32_t* __restrict found = out->MakeCoded(count, values);
    for (uint32_t i = 0; i < count; ++i) found[i] = codes[rows[i]];
  } else if (values->entries.size <= kBatchRows) {
    // So that expressions and grouping work once for each row of a small table.
    std::copy_n(rows, count, out->MakeCoded(count, values));
  } else {
    Gather(values->entries, rows, count, out);
    DropValidityIfFull(*out);
  }
}

size_t JoinTable::memory_bytes() const {
  size_t total = index_->memory_bytes() + first_rows_.size() * sizeof(uint32_t);
  for (const auto& [values, codes] : columns_) {
    const Vector& entries = values->entries;
    total += codes.size() * sizeof(uint32_t) + entries.value_buffer.capacity_bytes() +
             entries.valid_buffer.capacity_bytes() + entries.arena.size_bytes();
  }
  return total;
}

}  // namespace carbonlake::exec
