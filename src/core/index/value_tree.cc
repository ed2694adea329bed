#include "core/index/value_tree.h"

#include <algorithm>
#include <utility>

#include "core/base/memory.h"

namespace carbonlake {
namespace {

using section::AppendVarint;
using section::ByteReader;
using section::Require;

// A node ends with the entry that takes it to this size. Leaves are smaller, being parsed for most
// lookups, where inner nodes soon are all in the cache.
constexpr size_t kLeafBytes = 2048;
constexpr size_t kInnerNodeBytes = 4096;

// Only a key with postings in a million row groups would pass this, and no footer holds so many.
constexpr uint64_t kMaxNodeBytes = (1 << 24) - 1;

// A key's postings are fetched together if they are no larger.
constexpr uint64_t kMaxJointReadBytes = 16 << 10;

uint8_t CutFlag(bool cut) { return cut ? KeyChain::kCutFlag : 0; }

// Calls `visit(row_group, num_rows, range)` for each posting that an entry lists, and returns the
// range of them all.
template <typename Visit>
SectionRange ForEachPosting(ByteReader in, const Visit& visit) {
  SectionRange all{in.ReadVarint()};
  while (!in.rest().empty()) {
    const uint64_t row_group = in.ReadVarint();
    const uint64_t num_rows = in.ReadVarint();
    const uint64_t size_bytes = in.ReadVarint();
    Require((row_group | num_rows | size_bytes) <= UINT32_MAX);
    visit(row_group, num_rows, SectionRange{all.offset_bytes + all.size_bytes, size_bytes});
    all.size_bytes += size_bytes;
  }
  return all;
}

SectionRange RangeOfPostings(ByteReader in) {
  return ForEachPosting(in, [](uint32_t, uint32_t, SectionRange) {});
}

// The leaves that a thread has read and not cached. Most lookups meet a new leaf in each file, and
// fresh memory for it would cost more than reading and parsing it.
struct RecentLeaves {
  bool Repeats(const std::string& key) {
    const size_t hash = std::hash<std::string>()(key);
    return std::exchange(hashes[hash % hashes.size()], hash) == hash;
  }

  // A search estimates first, and then finds.
  std::string last_key;
  std::shared_ptr<const ValueNode> last;
  std::vector<size_t> hashes = std::vector<size_t>(4096);
};

}  // namespace

std::string& ValueTreeWriter::StartEntry(std::string_view key, uint8_t flags) {
  if (open_.bytes.size() >= (level_ == 0 ? kLeafBytes : kInnerNodeBytes)) Close();
  if (open_.bytes.empty()) {
    open_.bytes.push_back(static_cast<char>(level_));
    open_.first_key = key;
  }
  entry_offset_bytes_ = open_.bytes.size();
  open_.keys.Append(key, flags, &open_.bytes);
  return open_.bytes;
}

void ValueTreeWriter::EndLeafEntry(uint64_t num_rows, uint64_t posting_bytes) {
  const uint64_t entry_bytes = open_.bytes.size() - entry_offset_bytes_;
  open_.totals = open_.totals + KeyTotals{1, num_rows, entry_bytes + posting_bytes};
  ++num_keys_;
}

void ValueTreeWriter::AddMany(std::string_view key, bool cut, uint64_t num_rows,
                              uint64_t posting_bytes) {
  std::string& leaf = StartEntry(key, CutFlag(cut) | KeyChain::kManyFlag);
  AppendVarint(num_rows, &leaf);
  AppendVarint(rows_.size(), &leaf);
  leaf += rows_;
  EndLeafEntry(num_rows, posting_bytes);
}

void ValueTreeWriter::AddPositions(std::string_view key, bool cut,
                                   std::span<const uint64_t> positions) {
  if (positions.size() == 1) {
    StartEntry(key, CutFlag(cut))
        .append(reinterpret_cast<const char*>(positions.data()), position_bytes_);
    EndLeafEntry(1, 0);
    return;
  }
  rows_.clear();
  uint64_t next = 0;
  for (const uint64_t position : positions) {
    AppendVarint(position - next, &rows_);
    next = position + 1;
  }
  AddMany(key, cut, positions.size(), 0);
}

void ValueTreeWriter::AddPostings(std::string_view key, bool cut,
                                  std::span<const Posting> postings) {
  const uint64_t offset_bytes = contents_.size();
  rows_.clear();
  AppendVarint(offset_bytes, &rows_);
  uint64_t num_rows = 0;
  for (const Posting& posting : postings) {
    AppendVarint(posting.row_group, &rows_);
    AppendVarint(posting.num_rows, &rows_);
    AppendVarint(posting.bytes.size(), &rows_);
    contents_ += posting.bytes;
    num_rows += posting.num_rows;
  }
  AddMany(key, cut, num_rows, contents_.size() - offset_bytes);
}

void ValueTreeWriter::Close() {
  OpenNode node = std::exchange(open_, {});
  written_.push_back(
      {std::move(node.first_key), {contents_.size(), node.bytes.size()}, node.totals});
  contents_ += node.bytes;
}

std::string ValueTreeWriter::Finish(SectionRange* root) {
  for (Close(); written_.size() > 1; Close()) {
    ++level_;
    for (const auto& [first_key, range, totals] : std::exchange(written_, {})) {
      std::string& parent = StartEntry(first_key, 0);
      for (const uint64_t number : {range.offset_bytes, range.size_bytes, totals.num_keys,
                                    totals.num_rows, totals.size_bytes}) {
        AppendVarint(number, &parent);
      }
      open_.totals = open_.totals + totals;
    }
  }
  *root = written_[0].range;
  return std::move(contents_);
}

std::shared_ptr<const ValueNode> ValueNode::Load(const FramedSection& section, SectionRange range,
                                                 uint64_t file_rows,
                                                 parquet::ReadCounters* counters) {
  const std::string key = section.CacheKey('n', range.offset_bytes);
  thread_local RecentLeaves recent;
  if (recent.last_key == key) return recent.last;
  if (auto cached = cache::Find<const ValueNode>(key)) return cached;
  Require(range.size_bytes <= kMaxNodeBytes);
  auto node = std::make_shared<ValueNode>();
  node->bytes_ = section.Read(range.offset_bytes, range.size_bytes, &node->buffer_, counters);
  node->offset_bytes_ = range.offset_bytes;
  node->position_bytes_ = PositionBytes(file_rows);
  node->Parse();
  if (node->level() == 0 && !recent.Repeats(key)) {
    recent.last_key = key;
    return recent.last = std::move(node);
  }
  return cache::Insert<const ValueNode>(key, node,
                                        sizeof(ValueNode) + node->buffer_.capacity_bytes() +
                                            node->keys_.capacity() +
                                            node->entries_.capacity() * sizeof(Entry));
}

void ValueNode::Parse() {
  ByteReader in(bytes_);
  level_ = in.Read<uint8_t>();
  entries_.reserve(kLeafBytes / 4);
  KeyChain chain;
  KeyTotals sum;
  do {
    // Only the last entry may pass the size, which bounds what the keys can expand to.
    const size_t start_bytes = bytes_.size() - in.rest().size();
    Require(start_bytes <= kInnerNodeBytes);
    const uint8_t flags = chain.Take(in);
    entries_.push_back({sum, static_cast<uint32_t>(keys_.size()),
                        static_cast<uint32_t>(bytes_.size() - in.rest().size()), flags});
    keys_ += chain.key();
    if (level_ == 0) {
      sum = sum + SkipRows(flags, in);
      sum.size_bytes += bytes_.size() - in.rest().size() - start_bytes;
    } else {
      in.ReadVarint();
      in.ReadVarint();
      const KeyTotals child{in.ReadVarint(), in.ReadVarint(), in.ReadVarint()};
      Require(child.num_keys > 0 && sum.num_keys + child.num_keys > sum.num_keys);
      sum = sum + child;
    }
  } while (!in.rest().empty());
  entries_.push_back({sum, static_cast<uint32_t>(keys_.size()), 0, 0});
}

KeyTotals ValueNode::SkipRows(uint8_t flags, ByteReader& in) const {
  if ((flags & KeyChain::kManyFlag) == 0) {
    in.Take(position_bytes_);
    return {1, 1, 0};
  }
  const uint64_t num_rows = in.ReadVarint();
  const ByteReader rows(in.Take(in.ReadVarint()));
  return {1, num_rows, num_rows > kMaxRowsInLeaf ? RangeOfPostings(rows).size_bytes : 0};
}

size_t ValueNode::CountBelow(std::string_view wanted) const {
  const auto found = std::partition_point(
      entries_.begin(), entries_.end() - 1,
      [&](const Entry& entry) { return key(&entry - entries_.data()) < wanted; });
  return found - entries_.begin();
}

size_t ValueNode::EntryOf(uint64_t ordinal) const {
  const auto found =
      std::partition_point(entries_.begin(), entries_.end() - 1,
                           [&](const Entry& entry) { return entry.before.num_keys <= ordinal; });
  return found - entries_.begin() - 1;
}

SectionRange ValueNode::child(size_t i) const {
  ByteReader in = Rest(i);
  return {in.ReadVarint(), in.ReadVarint()};
}

void ValueNode::TakeRows(size_t i, std::vector<uint64_t>* positions,
                         std::vector<PostingPlace>* postings) const {
  ByteReader in = Rest(i);
  if ((entries_[i].flags & KeyChain::kManyFlag) == 0) {
    in.Take(position_bytes_)
        .copy(reinterpret_cast<char*>(&positions->emplace_back()), position_bytes_);
    return;
  }
  const uint64_t num_rows = in.ReadVarint();
  ByteReader rows(in.Take(in.ReadVarint()));
  uint64_t found_rows = 0;
  if (num_rows <= kMaxRowsInLeaf) {
    for (uint64_t next = 0; !rows.rest().empty(); ++found_rows) {
      next = positions->emplace_back(next + rows.ReadVarint()) + 1;
    }
  } else {
    const SectionRange all = RangeOfPostings(rows);
    ForEachPosting(rows, [&](uint32_t row_group, uint32_t count, SectionRange range) {
      postings->push_back(
          {row_group, count, range, all.size_bytes <= kMaxJointReadBytes ? all : range});
      found_rows += count;
    });
  }
  Require(found_rows == num_rows);
}

}  // namespace carbonlake
