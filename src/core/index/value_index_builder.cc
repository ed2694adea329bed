#include "core/index/value_index_builder.h"

#include <algorithm>
#include <array>

#include "core/base/packed.h"
#include "core/base/radix_sort.h"
#include "core/base/threads.h"
#include "core/index/postings_codec.h"
#include "core/index/sort_key.h"

namespace carbonlake {
namespace {

using section::AppendVarint;

// An index is inverted if a blocklet's values occur this often on average, or are this few.
constexpr uint64_t kMinRowsPerInvertedValue = 16;
constexpr uint64_t kFewValues = 256;

// A key index cuts the string of so few rows, where it outweighs their positions. It keeps some
// bytes beyond those that set it apart, so that a search for an absent value seldom finds it.
constexpr uint64_t kMaxRowsOfCutKey = 4;
constexpr size_t kSpareKeyBytes = 2;

// A run has an entry for each of a blocklet's keys: the chained key, and then its only row as a
// varint, or, with kManyFlag, the number of rows, the size of their posting, and that.
class RunWriter {
 public:
  void Add(std::string_view key, std::span<const uint32_t> rows) {
    ++num_keys;
    keys_.Append(key, rows.size() > 1 ? KeyChain::kManyFlag : 0, &bytes);
    if (rows.size() == 1) {
      AppendVarint(rows[0], &bytes);
      return;
    }
    posting_.clear();
    EncodePosting(rows, &posting_);
    AppendVarint(rows.size(), &bytes);
    AppendVarint(posting_.size(), &bytes);
    bytes += posting_;
  }

  std::string bytes;
  uint64_t num_keys = 0;

 private:
  KeyChain keys_;
  std::string posting_;
};

struct RunCursor {
  RunCursor(std::string_view run, uint32_t row_group) : in(run), posting{row_group, 0, {}} {}

  bool Next() {
    if (in.rest().empty()) return false;
    const bool many = (keys.Take(in) & KeyChain::kManyFlag) != 0;
    posting.num_rows = many ? in.ReadVarint() : 1;
    if (many) {
      posting.bytes = in.Take(in.ReadVarint());
    } else {
      only_row = in.ReadVarint();
    }
    return true;
  }

  // Orders keys as far as it goes.
  uint64_t Head() const {
    const std::string_view key = keys.key();
    if (key[0] == kNullKey[0]) return UINT64_MAX;
    const uint64_t word = __builtin_bswap64(LoadUnaligned<uint64_t>(key.data() + 1));
    return key.size() > sizeof(word) ? word : word & ~(UINT64_MAX >> (8 * (key.size() - 1)));
  }

  section::ByteReader in;
  KeyChain keys;
  ValueTreeWriter::Posting posting;  // Without bytes, if there is one row.
  uint32_t only_row = 0;
};

// Gives the entries of all runs by key, and then by row group.
class RunMerger {
 public:
  explicit RunMerger(std::span<const std::string> runs) {
    cursors_.reserve(runs.size());
    for (uint32_t run = 0; run < runs.size(); ++run) {
      cursors_.emplace_back(runs[run], run).Next();
      heap_.push_back({cursors_.back().Head(), run});
    }
    std::ranges::sort(heap_, [&](const Slot& a, const Slot& b) { return Before(a, b); });
  }

  bool done() const { return heap_.empty(); }
  const RunCursor& top() const { return cursors_[heap_[0].run]; }

  void Next() {
    Slot moving = heap_[0];
    if (cursors_[moving.run].Next()) {
      moving.head = cursors_[moving.run].Head();
    } else {
      moving = heap_.back();
      heap_.pop_back();
      if (heap_.empty()) return;
    }
    size_t at = 0;
    for (size_t child = 1; child < heap_.size(); child = 2 * at + 1) {
      if (child + 1 < heap_.size())
        child += static_cast<size_t>(Before(heap_[child + 1], heap_[child]));
      if (!Before(heap_[child], moving)) break;
      heap_[at] = heap_[child];
      at = child;
    }
    heap_[at] = moving;
  }

 private:
  struct Slot {
    uint64_t head;
    uint32_t run;
  };

  bool Before(const Slot& a, const Slot& b) const {
    if (a.head != b.head) [[likely]]
      return a.head < b.head;
    const int order = cursors_[a.run].keys.key().compare(cursors_[b.run].keys.key());
    return order != 0 ? order < 0 : a.run < b.run;
  }

  std::vector<RunCursor> cursors_;
  std::vector<Slot> heap_;
};

// Gathers one key's rows from the runs, in the form that the tree wants for so many.
class KeyRows {
 public:
  explicit KeyRows(std::span<const uint64_t> first_rows) : first_rows_(first_rows) {}

  uint64_t num_rows() const { return num_rows_; }

  void Add(const RunCursor& cursor) {
    postings_.push_back(cursor.posting);
    only_rows_.push_back(cursor.only_row);
    num_rows_ += cursor.posting.num_rows;
  }

  void MoveTo(std::string_view key, bool cut, ValueTreeWriter* tree) {
    if (num_rows_ <= kMaxRowsInLeaf) {
      tree->AddPositions(key, cut, Positions());
    } else {
      const std::vector<std::string> made = FillInPostings();
      tree->AddPostings(key, cut, postings_);
    }
    postings_.clear();
    only_rows_.clear();
    num_rows_ = 0;
  }

 private:
  std::span<const uint64_t> Positions() {
    positions_.clear();
    for (size_t i = 0; i < postings_.size(); ++i) {
      const uint64_t first_row = first_rows_[postings_[i].row_group];
      if (postings_[i].num_rows == 1) {
        positions_.push_back(first_row + only_rows_[i]);
        continue;
      }
      rows_.clear();
      ListPosting(postings_[i].bytes, UINT32_MAX, &rows_);
      for (const uint32_t row : rows_) positions_.push_back(first_row + row);
    }
    return positions_;
  }

  // Gives bytes to the postings of one row. They point into the result.
  std::vector<std::string> FillInPostings() {
    std::vector<std::string> made(postings_.size());
    for (size_t i = 0; i < postings_.size(); ++i) {
      if (postings_[i].num_rows > 1) continue;
      EncodePosting({&only_rows_[i], 1}, &made[i]);
      postings_[i].bytes = made[i];
    }
    return made;
  }

  std::span<const uint64_t> first_rows_;
  std::vector<ValueTreeWriter::Posting> postings_;
  std::vector<uint32_t> only_rows_;
  uint64_t num_rows_ = 0;
  std::vector<uint32_t> rows_;
  std::vector<uint64_t> positions_;
};

// A key without its mark, in the form that sorts quickest.
uint64_t SortForm(int64_t value, Arena*) { return OrderedBits(value); }
uint64_t SortForm(double value, Arena*) { return OrderedBits(value); }
std::string_view SortForm(std::string_view value, Arena*) {
  return value.substr(0, kMaxValueKeyBytes - 1);
}
std::string_view SortForm(Int128 value, Arena* arena) {
  return arena->Copy(std::string_view(ValueKey(value, Kind::kInt128)).substr(1));
}

using KeyBytes = std::array<char, kMaxValueKeyBytes>;

std::string_view ToKey(std::string_view form, KeyBytes& key) {
  key[0] = kValueKeyMark[0];
  return {key.data(), 1 + form.copy(&key[1], form.size())};
}
std::string_view ToKey(uint64_t form, KeyBytes& key) {
  const uint64_t big_endian = __builtin_bswap64(form);
  return ToKey({reinterpret_cast<const char*>(&big_endian), sizeof(big_endian)}, key);
}

template <typename T>
void WriteRun(std::span<const parquet::PageRows> pages, int position, uint32_t num_rows,
              RunWriter* run) {
  Arena arena;
  std::vector<decltype(SortForm(T(), &arena))> forms;
  std::vector<uint32_t> value_rows;
  std::vector<uint32_t> null_rows;
  forms.reserve(num_rows);
  value_rows.reserve(num_rows);
  uint32_t row = 0;
  for (const parquet::PageRows& page : pages) {
    const Vector& column = page[position];
    for (uint32_t i = 0; i < column.size; ++i, ++row) {
      (column.IsValid(i) ? value_rows : null_rows).push_back(row);
      if (column.IsValid(i)) forms.push_back(SortForm(column.data<T>()[i], &arena));
    }
  }

  std::vector<uint32_t> order = SortedOrder(forms, CheckCancel);
  KeyBytes key;
  for (size_t begin = 0, end = 0; begin < order.size(); begin = end) {
    const auto form = forms[order[begin]];
    do {
      order[end] = value_rows[order[end]];
    } while (++end < order.size() && forms[order[end]] == form);
    run->Add(ToKey(form, key), std::span(order).subspan(begin, end - begin));
  }
  if (!null_rows.empty()) run->Add(kNullKey, null_rows);
}

}  // namespace

void ValueIndexBuilder::AddBlocklet(std::span<const parquet::PageRows> pages) {
  uint32_t num_rows = 0;
  for (const parquet::PageRows& page : pages) num_rows += page[position_].size;
  RunWriter run;
  DispatchKind(field_.type.kind(),
               [&]<typename T>(T) { WriteRun<T>(pages, position_, num_rows, &run); });
  run.bytes.shrink_to_fit();
  run_bytes_ += run.bytes.size() + sizeof(RunCursor);
  run_keys_ += run.num_keys;
  runs_.push_back(std::move(run.bytes));
  first_rows_.push_back(first_rows_.back() + num_rows);
}

ValueIndexBuilder::Result ValueIndexBuilder::Finish() {
  const uint64_t num_rows = first_rows_.back();
  const bool inverted = run_keys_ <= std::max(num_rows / kMinRowsPerInvertedValue, kFewValues);
  const bool cuts_keys = !inverted && field_.type.kind() == Kind::kBytes;

  ValueTreeWriter tree(num_rows, run_bytes_);
  KeyRows rows(first_rows_);
  KeyBytes key_bytes;
  size_t shared_before = 0;  // With the key before.
  for (RunMerger merger(runs_); !merger.done();) {
    if (tree.num_keys() % kBatchRows == 0) CheckCancel();
    const std::string_view key(key_bytes.data(),
                               merger.top().keys.key().copy(key_bytes.data(), key_bytes.size()));
    size_t shared_after = 0;
    do {
      rows.Add(merger.top());
      merger.Next();
      shared_after = merger.done() ? 0 : CommonPrefixBytes(key, merger.top().keys.key());
    } while (shared_after == key.size() && merger.top().keys.key().size() == key.size());

    const size_t wanted_bytes = cuts_keys && rows.num_rows() <= kMaxRowsOfCutKey
                                    ? std::max(shared_before, shared_after) + 1 + kSpareKeyBytes
                                    : kMaxValueKeyBytes;
    const bool cut = wanted_bytes < key.size() || key.size() == kMaxValueKeyBytes;
    rows.MoveTo(key.substr(0, wanted_bytes), cut, &tree);
    shared_before = shared_after;
  }
  runs_.clear();

  Result result;
  SectionRange root;
  result.tree = tree.Finish(&root);
  section::AppendColumn(field_, &result.description);
  AppendRaw(result.description,
            static_cast<uint32_t>(inverted ? IndexKind::kInverted : IndexKind::kKey));
  AppendRaw(result.description, tree.num_keys());
  AppendRaw(result.description, root);
  return result;
}

}  // namespace carbonlake
