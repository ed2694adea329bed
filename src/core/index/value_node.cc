#include "core/index/value_node.h"

#include <algorithm>
#include <utility>

#include "core/base/memory.h"
#include "core/base/per_thread.h"

namespace carbonlake {
namespace {

using section::ByteReader;
using section::Require;

// Only a key with postings in a million row groups would pass this, and no footer holds so many.
constexpr uint64_t kMaxNodeBytes = (1 << 24) - 1;

// A key's postings are fetched together if they are no larger.
constexpr uint64_t kMaxJointReadBytes = 16 << 10;

// Parsing a node into fresh memory costs about as much as skimming it so often.
constexpr uint32_t kSkimsBeforeLoading = 4;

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

std::string_view ReadNode(const FramedSection& section, SectionRange range, Buffer* buffer,
                          parquet::ReadCounters* counters) {
  Require(range.size_bytes <= kMaxNodeBytes);
  return section.Read(range.offset_bytes, range.size_bytes, buffer, counters);
}

// Goes through the entries of a stored node, whose bytes it borrows. It starts at the first.
class NodeScanner {
 public:
  NodeScanner(std::string_view bytes, size_t position_bytes)
      : size_bytes_(bytes.size()),
        position_bytes_(position_bytes),
        in_(bytes),
        level_(in_.Read<uint8_t>()) {
    Require(Next());
  }

  bool Next() {
    if (in_.rest().empty()) return false;
    // Only the last entry may pass the size, which bounds what the keys can expand to.
    const size_t left_bytes = in_.rest().size();
    Require(size_bytes_ - left_bytes <= kInnerNodeBytes);
    entry_.flags = keys_.Take(in_);
    entry_.bytes = in_.rest();
    totals_ = level_ == 0 ? SkipRows() : SkipChild();
    if (level_ == 0) totals_.size_bytes += left_bytes - in_.rest().size();
    return true;
  }

  uint8_t level() const { return level_; }
  std::string_view key() const { return keys_.key(); }
  const NodeEntry& entry() const { return entry_; }
  const KeyTotals& totals() const { return totals_; }  // Of the entry alone.

 private:
  KeyTotals SkipRows() {
    if ((entry_.flags & KeyChain::kManyFlag) == 0) {
      in_.Take(position_bytes_);
      return {1, 1, 0};
    }
    const uint64_t num_rows = in_.ReadVarint();
    const ByteReader rows(in_.Take(in_.ReadVarint()));
    return {1, num_rows, num_rows > kMaxRowsInLeaf ? RangeOfPostings(rows).size_bytes : 0};
  }

  KeyTotals SkipChild() {
    in_.ReadVarint();
    in_.ReadVarint();
    return {in_.ReadVarint(), in_.ReadVarint(), in_.ReadVarint()};
  }

  const size_t size_bytes_;
  const size_t position_bytes_;
  ByteReader in_;
  const uint8_t level_;
  KeyChain keys_;
  NodeEntry entry_;
  KeyTotals totals_;
};

// What a thread remembers of the nodes that it has read and not cached. Most lookups meet a new
// leaf in each file, and fresh memory for it would cost more than reading it again.
class RecentNodes {
 public:
  static RecentNodes& OfThisThread() {
    auto& recent = PerThread<RecentNodes>();
    return recent;
  }

  // Counts a visit, and returns the number of those before it.
  uint32_t Visit(const std::string& key) {
    const size_t hash = std::hash<std::string>()(key);
    Visits& visits = visits_[hash % visits_.size()];
    const auto mark = static_cast<uint16_t>(hash / visits_.size());
    if (visits.mark != mark) visits = {mark, 0};
    return visits.count++;
  }

  // A search estimates first, and then finds.
  std::string last_leaf_key;
  std::shared_ptr<const ValueNode> last_leaf;

 private:
  struct Visits {
    uint16_t mark = 0;
    uint16_t count = 0;
  };

  std::vector<Visits> visits_ = std::vector<Visits>(4096);
};

std::shared_ptr<const ValueNode> FindNode(const std::string& key) {
  const RecentNodes& recent = RecentNodes::OfThisThread();
  return recent.last_leaf_key == key ? recent.last_leaf : cache::Find<const ValueNode>(key);
}

std::string NodeKey(const FramedSection& section, SectionRange range) {
  return section.CacheKey('n', range.offset_bytes);
}

void SkimLeaf(NodeScanner& leaf, const KeyInterval& interval, size_t position_bytes,
              KeyedRows* rows) {
  const std::string_view begin = interval.begin;
  const std::string_view end = interval.end;
  do {
    const bool before = leaf.key() < begin;
    if (!before && leaf.key() >= end) return;
    const bool straddles = leaf.entry().cut() && (before ? begin : end).starts_with(leaf.key());
    if (straddles) rows->exact = false;
    if (!before || straddles) leaf.entry().AddRows(position_bytes, rows);
  } while (leaf.Next());
}

}  // namespace

SectionRange NodeEntry::child() const {
  ByteReader in(bytes);
  return {in.ReadVarint(), in.ReadVarint()};
}

void NodeEntry::AddRows(size_t position_bytes, KeyedRows* rows) const {
  ByteReader in(bytes);
  if ((flags & KeyChain::kManyFlag) == 0) {
    in.Take(position_bytes)
        .copy(reinterpret_cast<char*>(&rows->positions.emplace_back()), position_bytes);
    return;
  }
  const uint64_t num_rows = in.ReadVarint();
  ByteReader listed(in.Take(in.ReadVarint()));
  uint64_t found_rows = 0;
  if (num_rows <= kMaxRowsInLeaf) {
    for (uint64_t next = 0; !listed.rest().empty(); ++found_rows) {
      next = rows->positions.emplace_back(next + listed.ReadVarint()) + 1;
    }
  } else {
    const SectionRange all = RangeOfPostings(listed);
    ForEachPosting(listed, [&](uint32_t row_group, uint32_t count, SectionRange range) {
      rows->postings.push_back(
          {row_group, count, range, all.size_bytes <= kMaxJointReadBytes ? all : range});
      found_rows += count;
    });
  }
  Require(found_rows == num_rows);
}

std::shared_ptr<const ValueNode> ValueNode::Load(const FramedSection& section, SectionRange range,
                                                 uint64_t file_rows,
                                                 parquet::ReadCounters* counters) {
  const std::string key = NodeKey(section, range);
  if (auto found = FindNode(key)) return found;
  auto node = std::make_shared<ValueNode>();
  node->bytes_ = ReadNode(section, range, &node->buffer_, counters);
  node->offset_bytes_ = range.offset_bytes;
  node->Parse(PositionBytes(file_rows));
  RecentNodes& recent = RecentNodes::OfThisThread();
  if (node->level() == 0 && recent.Visit(key) == 0) {
    recent.last_leaf_key = key;
    return recent.last_leaf = std::move(node);
  }
  return cache::Insert<const ValueNode>(key, node,
                                        sizeof(ValueNode) + node->buffer_.capacity_bytes() +
                                            node->keys_.capacity() +
                                            node->entries_.capacity() * sizeof(Entry));
}

bool ValueNode::IsAtHand(const FramedSection& section, SectionRange range) {
  return FindNode(NodeKey(section, range)) != nullptr;
}

bool ValueNode::IsWorthLoading(const FramedSection& section, SectionRange range) {
  const std::string key = NodeKey(section, range);
  return FindNode(key) != nullptr || RecentNodes::OfThisThread().Visit(key) >= kSkimsBeforeLoading;
}

void ValueNode::Parse(size_t position_bytes) {
  NodeScanner scanner(bytes_, position_bytes);
  level_ = scanner.level();
  entries_.reserve(std::min(bytes_.size(), kLeafBytes) / 4 + 1);
  KeyTotals sum;
  do {
    const auto& [flags, rest] = scanner.entry();
    entries_.push_back({sum, static_cast<uint32_t>(keys_.size()),
                        static_cast<uint32_t>(bytes_.size() - rest.size()), flags});
    keys_ += scanner.key();
    Require(sum.num_keys + scanner.totals().num_keys > sum.num_keys);
    sum = sum + scanner.totals();
  } while (scanner.Next());
  entries_.push_back({sum, static_cast<uint32_t>(keys_.size()), 0, 0});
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

bool SkimForRows(const FramedSection& section, const ValueNode& parent, size_t entry,
                 const KeyInterval& interval, uint64_t file_rows, KeyedRows* rows,
                 parquet::ReadCounters* counters) {
  const size_t position_bytes = PositionBytes(file_rows);
  Buffer buffer;
  SectionRange range = parent.entry(entry).child();
  for (int level = parent.level() - 1;; --level) {
    NodeScanner node(ReadNode(section, range, &buffer, counters), position_bytes);
    Require(node.level() == level);
    if (level == 0) {
      SkimLeaf(node, interval, position_bytes, rows);
      return true;
    }
    NodeEntry last_before = node.entry();
    while (node.Next()) {
      if (node.key() >= interval.begin) {
        if (node.key() < interval.end) return false;
        break;
      }
      last_before = node.entry();
    }
    range = last_before.child();
  }
}

}  // namespace carbonlake
