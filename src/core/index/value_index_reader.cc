#include "core/index/value_index_reader.h"

#include <algorithm>

#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/index/found_rows.h"

namespace carbonlake {
namespace {

using parquet::ReadCounters;
using section::Require;

// Each level multiplies the keys by at least fourteen.
constexpr uint8_t kMaxTreeLevel = 16;

// Inner nodes end a tree, and are at most about this small a share of it. Postings may make up most
// of that, so the keys bound them too: a leaf has several, even if each lists its most rows.
constexpr uint64_t kTreeBytesPerInnerByte = 48;
constexpr uint64_t kInnerBytesPerKey = 2;

// Of a remote tree's end, at least this much comes with the root, so a small tree is one request.
constexpr uint64_t kMinTreeEndBytes = 64 << 10;
constexpr uint64_t kMaxTreeEndBytes = 2 << 20;

// A remote range of keys is fetched at once, up to this share of the memory limit.
constexpr uint64_t kLimitPerLeafByte = 64;

// The keys between two places in the tree, each given as the totals before it.
struct KeySpan {
  KeyTotals begin;
  KeyTotals end;
};

// One thread's way through a tree. It holds the nodes on its last path, as the next often shares
// them. Throws kCorrupt.
class TreeWalker {
 public:
  TreeWalker(const FramedSection& section, SectionRange root, uint64_t file_rows,
             ReadCounters* counters)
      : section_(section), file_rows_(file_rows), counters_(counters) {
    std::shared_ptr<const ValueNode> node = ValueNode::Load(section, root, file_rows, counters);
    Require(node->level() <= kMaxTreeLevel && node->before(node->size()).num_rows == file_rows &&
            node->before(node->size()).num_keys <= file_rows);
    path_.resize(node->level());
    path_.push_back(std::move(node));
  }

  // The rows of the keys that may stand for a value in the intervals.
  KeyedRows FindRows(std::span<const KeyInterval> intervals) {
    KeyedRows rows;
    if (intervals.size() == 1 && !remote() && Skim(intervals[0], &rows)) return rows;
    const std::vector<KeySpan> spans = Locate(intervals, &rows.exact);
    if (remote()) PrefetchSpans(spans);
    for (const KeySpan& span : spans) {
      ForEach(span.begin.num_keys, span.end.num_keys, [&](const ValueNode& leaf, size_t entry) {
        leaf.entry(entry).AddRows(PositionBytes(file_rows_), &rows);
        // Each takes a byte or more, unless nodes share a child.
        Require(rows.positions.size() + rows.postings.size() <= section_.stored_bytes());
      });
    }
    return rows;
  }

  // The keys that may stand for a value in the intervals. Clears `exact` if one need not.
  std::vector<KeySpan> Locate(std::span<const KeyInterval> intervals, bool* exact) {
    if (remote()) PrefetchEnds(intervals);
    std::vector<KeySpan> spans;
    for (const KeyInterval& interval : intervals) {
      CheckCancel();
      KeySpan span{Seek(interval.begin, exact).begin, Seek(interval.end, exact).end};
      // A cut key can reach into several intervals.
      if (!spans.empty() && span.begin.num_keys < spans.back().end.num_keys)
        span.begin = spans.back().end;
      if (span.begin.num_keys < span.end.num_keys) spans.push_back(span);
    }
    return spans;
  }

  // Calls `visit(leaf, entry)` for the keys from the `begin`-th up to the `end`-th.
  template <typename Visit>
  void ForEach(uint64_t begin, uint64_t end, const Visit& visit) {
    while (begin < end) {
      CheckCancel();
      uint64_t ordinal = begin;
      const ValueNode* node = Descend(&ordinal, 0);
      Require(ordinal < node->size());
      for (; ordinal < node->size() && begin < end; ++ordinal, ++begin) visit(*node, ordinal);
    }
  }

  uint64_t num_keys() const { return path_.back()->before(path_.back()->size()).num_keys; }

 private:
  bool remote() const { return section_.object().store->remote(); }

  // Finds an interval that lies in one leaf without parsing the nodes that are seldom wanted. False
  // if it does not, or if there is no such node on the way.
  bool Skim(const KeyInterval& interval, KeyedRows* rows) {
    for (const ValueNode* node = path_.back().get(); node->level() > 0;) {
      const size_t entry = EntryFor(*node, interval.begin);
      if (entry != EntryFor(*node, interval.end)) return false;
      if (!ValueNode::IsWorthLoading(section_, node->entry(entry).child())) {
        return SkimForRows(section_, *node, entry, interval, file_rows_, rows, counters_);
      }
      node = Child(*node, entry);
    }
    return false;
  }

  // Starts fetching the leaves in which the intervals end.
  void PrefetchEnds(std::span<const KeyInterval> intervals) {
    if (path_.size() == 1) return;
    std::vector<ByteRange> leaves;
    for (const KeyInterval& interval : intervals) {
      CheckCancel();
      for (const std::string_view key : {std::string_view(interval.begin), {interval.end}}) {
        const ValueNode* node = path_.back().get();
        while (node->level() > 1) node = Child(*node, EntryFor(*node, key));
        const SectionRange leaf = node->entry(EntryFor(*node, key)).child();
        if (ValueNode::IsAtHand(section_, leaf)) continue;
        leaves.push_back(section_.StoredRange(leaf.offset_bytes, leaf.size_bytes));
      }
    }
    Prefetch(leaves);
  }

  // Starts fetching the leaves of the spans, and the postings between them.
  void PrefetchSpans(std::span<const KeySpan> spans) {
    if (path_.size() == 1) return;
    std::vector<ByteRange> stretches;
    uint64_t left_bytes = MemoryLimit() / kLimitPerLeafByte;
    for (const KeySpan& span : spans) {
      const uint64_t begin_bytes = LeafOf(span.begin.num_keys).offset_bytes;
      const uint64_t size_bytes = LeafOf(span.end.num_keys - 1).offset_bytes - begin_bytes;
      if (size_bytes == 0 || size_bytes > left_bytes) continue;
      left_bytes -= size_bytes;
      stretches.push_back(section_.StoredRange(begin_bytes, size_bytes));
    }
    Prefetch(stretches);
  }

  static size_t EntryFor(const ValueNode& inner, std::string_view key) {
    return std::max<size_t>(inner.CountBelow(key), 1) - 1;
  }

  void Prefetch(std::span<const ByteRange> ranges) const {
    const IndexedObject& object = section_.object();
    object.store->Prefetch(object.info, ranges, parquet::CountRead(counters_, 0));
  }

  // The node of `level` that has the `*ordinal`-th key, which then counts within that node.
  const ValueNode* Descend(uint64_t* ordinal, uint8_t level) {
    const ValueNode* node = path_.back().get();
    while (node->level() > level) {
      const size_t entry = node->EntryOf(*ordinal);
      *ordinal -= node->before(entry).num_keys;
      node = Child(*node, entry);
    }
    return node;
  }

  SectionRange LeafOf(uint64_t ordinal) {
    const ValueNode* parent = Descend(&ordinal, 1);
    return parent->entry(parent->EntryOf(ordinal)).child();
  }

  // Keys before the result stand for lesser values than `key`, and those after it for no lesser.
  // It is empty, unless a cut key's values may lie on either side.
  KeySpan Seek(std::string_view key, bool* exact) {
    const ValueNode* node = path_.back().get();
    KeyTotals base;
    while (node->level() > 0) {
      const size_t entry = EntryFor(*node, key);
      base = base + node->before(entry);
      node = Child(*node, entry);
    }
    const size_t below = node->CountBelow(key);
    const bool straddles =
        below > 0 && node->entry(below - 1).cut() && key.starts_with(node->key(below - 1));
    if (straddles) *exact = false;
    return {base + node->before(straddles ? below - 1 : below), base + node->before(below)};
  }

  const ValueNode* Child(const ValueNode& parent, size_t entry) {
    const SectionRange range = parent.entry(entry).child();
    std::shared_ptr<const ValueNode>& child = path_[parent.level() - 1];
    if (child == nullptr || child->offset_bytes() != range.offset_bytes) {
      child = ValueNode::Load(section_, range, file_rows_, counters_);
    }
    Require(child->level() + 1 == parent.level() && child->key(0) == parent.key(entry) &&
            child->before(child->size()) == parent.before(entry + 1) - parent.before(entry));
    return child.get();
  }

  const FramedSection& section_;
  const uint64_t file_rows_;
  ReadCounters* const counters_;
  std::vector<std::shared_ptr<const ValueNode>> path_;  // By level.
};

class StoredValueIndex final : public ValueIndex {
 public:
  StoredValueIndex(const IndexContainer& container, IndexedColumn column, FramedSection section,
                   SectionRange root)
      : container_(container),
        column_(std::move(column)),
        section_(std::move(section)),
        root_(root) {}

  const IndexedColumn& column() const override { return column_; }

  std::optional<IndexEstimate> Estimate(const ValueSet& values,
                                        ReadCounters* counters) const override {
    const std::vector<KeyInterval> intervals = ToKeyIntervals(values, column_.type.kind());
    KeyTotals sum;
    bool exact = true;
    const bool sound = container_.Guarded([&] {
      for (const KeySpan& span : Walk(counters).Locate(intervals, &exact))
        sum = sum + (span.end - span.begin);
      Require(sum.num_rows <= container_.first_rows().back());
    });
    if (!sound) return std::nullopt;
    return IndexEstimate{sum.num_rows, sum.num_keys, sum.size_bytes, exact};
  }

  std::unique_ptr<const Postings> Find(const ValueSet& values,
                                       ReadCounters* counters) const override {
    const std::vector<KeyInterval> intervals = ToKeyIntervals(values, column_.type.kind());
    std::unique_ptr<const Postings> found;
    container_.Guarded([&] {
      found = std::make_unique<FoundRows>(container_, section_, Walk(counters).FindRows(intervals));
    });
    return found;
  }

  bool ForEachKey(const KeyVisitor& visit) const override {
    return container_.Guarded([&] {
      TreeWalker walker = Walk(nullptr);
      const std::vector<uint64_t>& first_rows = container_.first_rows();
      KeyedRows listed;
      std::vector<uint32_t> rows;
      walker.ForEach(0, walker.num_keys(), [&](const ValueNode& leaf, size_t entry) {
        listed.positions.clear();
        listed.postings.clear();
        leaf.entry(entry).AddRows(PositionBytes(first_rows.back()), &listed);
        for (const PostingPlace& place : listed.postings) {
          const FoundRows found(container_, section_, {.postings = {place}});
          Require(found.List(static_cast<int>(place.row_group), &rows, nullptr));
          for (const uint32_t row : rows) {
            listed.positions.push_back(first_rows[place.row_group] + row);
          }
          Require(listed.positions.size() <= first_rows.back());
        }
        visit(leaf.key(entry), leaf.entry(entry).cut(), listed.positions);
      });
    });
  }

 private:
  void PrefetchInnerNodes(ReadCounters* counters) const {
    const uint64_t tree_bytes = section_.size_bytes();
    const uint64_t inner_bytes =
        std::min(tree_bytes / kTreeBytesPerInnerByte, column_.num_values * kInnerBytesPerKey);
    const uint64_t size_bytes =
        std::min(tree_bytes, std::clamp(inner_bytes, kMinTreeEndBytes, kMaxTreeEndBytes));
    section_.object().Prefetch(section_.StoredRange(tree_bytes - size_bytes, size_bytes), counters);
  }

  TreeWalker Walk(ReadCounters* counters) const {
    if (section_.object().store->remote() && !ValueNode::IsAtHand(section_, root_)) {
      PrefetchInnerNodes(counters);
    }
    return {section_, root_, container_.first_rows().back(), counters};
  }

  const IndexContainer& container_;
  const IndexedColumn column_;
  const FramedSection section_;
  const SectionRange root_;
};

}  // namespace

std::vector<std::unique_ptr<const ValueIndex>> OpenValueIndexes(const IndexContainer& container,
                                                                ReadCounters* counters) {
  const std::string description =
      container.Read({SectionType::kValueIndexes, 0}, counters).value_or("");
  std::vector<std::unique_ptr<const ValueIndex>> indexes;
  for (section::ByteReader in(description); !in.rest().empty();) {
    IndexedColumn column{std::string(section::TakeBytes(in)), section::TakeType(in)};
    column.kind = in.Read<uint32_t>() == static_cast<uint32_t>(IndexKind::kKey)
                      ? IndexKind::kKey
                      : IndexKind::kInverted;
    column.num_values = in.Read<uint64_t>();
    const auto root = in.Read<SectionRange>();
    std::optional<FramedSection> tree = container.Framed({SectionType::kValueTree, indexes.size()});
    if (!tree) parquet::ThrowCorrupt("a value index has no tree");
    column.size_bytes = tree->stored_bytes();
    indexes.push_back(
        std::make_unique<StoredValueIndex>(container, std::move(column), std::move(*tree), root));
  }
  return indexes;
}

}  // namespace carbonlake
