#include "core/exec/index_search.h"

#include <algorithm>
#include <optional>

#include "core/base/threads.h"

namespace carbonlake::exec {
namespace {

// Costs in nanoseconds. That of a page lies between those of a cached and an uncached one.
constexpr uint64_t kPageCost = 4000;
constexpr uint64_t kPointCost = 400;      // To find one value in an index.
constexpr uint64_t kListingCost = 150;    // To note a key's row, or a blocklet that has a value.
constexpr uint64_t kPostingsCost = 2000;  // To fetch a blocklet's postings.
constexpr uint64_t kPostingCost = 2;
constexpr uint64_t kPostingsPerBitmapRow = 16;  // Denser postings cost no more than this density.

// Searches that cost less are made whatever the size of the file.
constexpr uint64_t kNegligibleCost = 150'000;

// Pruning a blocklet's pages takes as long as testing so many rows in it, or, if they are known to
// pass, could not spare more.
constexpr uint64_t kFewRowsToTest = 4;
constexpr uint64_t kFewPassingRows = 32;

// The least string above all that start with `prefix`; NULL if there is none.
Value PastPrefix(std::string prefix) {
  while (!prefix.empty() && prefix.back() == '\xff') prefix.pop_back();
  if (prefix.empty()) return {};
  ++prefix.back();
  return prefix;
}

// Builds terms for one file.
class TermFinder {
 public:
  TermFinder(const ScanSpec& spec, const ScanFile& file, uint64_t open_rows, ScanCounters* counters)
      : spec_(spec),
        file_(file),
        budget_(std::max(open_rows * kPageCost / kBatchRows, kNegligibleCost)),
        counters_(counters) {}

  std::optional<IndexTerm> Find(const Expr& condition) {
    if (!Serves(condition)) return std::nullopt;
    if (condition.op != Op::kAnd && condition.op != Op::kOr) return FindTest(condition);
    IndexTerm term{.intersects = condition.op == Op::kAnd, .exact = true};
    for (const ExprPtr& arg : condition.args) {
      std::optional<IndexTerm> operand = Find(*arg);
      if (!operand && !term.intersects) return std::nullopt;
      term.exact = term.exact && operand && operand->exact;
      if (operand) term.operands.push_back(std::move(*operand));
    }
    if (term.operands.empty()) return std::nullopt;
    return term;
  }

 private:
  const ValueIndex* IndexOf(int column) const {
    if (column < 0) return nullptr;
    for (const auto& index : file_.index->value_indexes()) {
      const IndexedColumn& indexed = index->column();
      if (spec_.Reads(column, indexed.physical_name, indexed.type)) return index.get();
    }
    return nullptr;
  }

  // Spares the lookups of a union that another operand would make useless.
  bool Serves(const Expr& condition) const {
    const auto serves = [this](const ExprPtr& arg) { return Serves(*arg); };
    if (condition.op == Op::kAnd) return std::ranges::any_of(condition.args, serves);
    if (condition.op == Op::kOr) return std::ranges::all_of(condition.args, serves);
    if (condition.op == Op::kLike && condition.pattern->prefix().empty()) return false;
    return IndexOf(TestedColumn(condition)) != nullptr &&
           condition.list.size() * kPointCost <= budget_;
  }

  static ValueSet ValuesOf(const Expr& test) {
    ValueSet values{.has_null = test.op == Op::kIsNull};
    if (test.op == Op::kRange) {
      const Range& range = test.range;
      values.ranges.push_back({range.low, range.high, range.low_inclusive, range.high_inclusive});
    } else if (test.op == Op::kLike) {
      const std::string& prefix = test.pattern->prefix();
      values.ranges.push_back({prefix, PastPrefix(prefix), true, false});
    } else if (test.op == Op::kColumn) {
      values.ranges.push_back({Int128{1}, Int128{1}});
    }
    values.ranges.reserve(test.list.size());
    for (const Value& value : test.list) values.ranges.push_back({value, value});
    return values;
  }

  bool WorthFinding(const ValueIndex& index, const ValueSet& values) const {
    if (values.ranges.size() == 1 && !IsNull(values.ranges[0].low) &&
        values.ranges[0].low == values.ranges[0].high) {
      return true;
    }
    const std::optional<IndexEstimate> found = index.Estimate(values, &counters_->reads);
    if (!found) return false;
    const uint64_t lists = found->num_values * file_.reader->num_row_groups();
    return std::min(found->num_rows, lists) * kListingCost <= budget_;
  }

  std::optional<IndexTerm> FindTest(const Expr& test) {
    CheckCancel();
    const ValueIndex& index = *IndexOf(test.column);
    const ValueSet values = ValuesOf(test);
    if (!WorthFinding(index, values)) return std::nullopt;
    IndexTerm term{index.Find(values, &counters_->reads)};
    if (term.postings == nullptr) return std::nullopt;
    ++counters_->index_lookups;
    term.exact = term.postings->exact() && (test.op != Op::kLike || test.pattern->only_prefix());
    return term;
  }

  const ScanSpec& spec_;
  const ScanFile& file_;
  const uint64_t budget_;
  ScanCounters* const counters_;
};

// Clears the bits of `words` that `term` lacks. False, with none cleared, if an index is damaged.
bool Intersect(const IndexTerm& term, int row_group, std::span<uint64_t> words,
               parquet::ReadCounters* counters) {
  std::vector<uint64_t> marked(words.size());
  if (!term.Mark(row_group, marked, counters)) return false;
  for (size_t i = 0; i < words.size(); ++i) words[i] &= marked[i];
  return true;
}

// The pages that `condition` would have to read for the rows of `ranges` whose bits are set.
uint64_t PagesInDoubt(size_t condition, std::span<const RowRange> ranges,
                      std::span<const uint64_t> words) {
  constexpr size_t kPageWords = kBatchRows / 64;
  uint64_t pages = 0;
  for (const RowRange& range : ranges) {
    if (range.proven.Contains(condition)) continue;
    for (size_t page = range.begin / kBatchRows; page * kBatchRows < range.end; ++page) {
      const auto bits = words.subspan(page * kPageWords);
      pages += std::ranges::any_of(bits.first(std::min(kPageWords, bits.size())),
                                   [](uint64_t word) { return word != 0; });
    }
  }
  return pages;
}

}  // namespace

uint64_t IndexTerm::NumRows(int row_group) const {
  if (postings != nullptr) return postings->num_rows(row_group);
  uint64_t rows = intersects ? UINT32_MAX : 0;
  for (const IndexTerm& operand : operands) {
    const uint64_t of_operand = operand.NumRows(row_group);
    rows = intersects ? std::min(rows, of_operand) : rows + of_operand;
  }
  return rows;
}

bool IndexTerm::Mark(int row_group, std::span<uint64_t> words,
                     parquet::ReadCounters* counters) const {
  if (NumRows(row_group) == 0) return true;
  if (postings != nullptr) return postings->Mark(row_group, words, counters);
  if (!intersects) {
    return std::ranges::all_of(
        operands, [&](const IndexTerm& term) { return term.Mark(row_group, words, counters); });
  }
  std::vector<uint64_t> common(words.size(), UINT64_MAX);
  for (const IndexTerm& operand : operands) {
    if (!Intersect(operand, row_group, common, counters)) return false;
  }
  for (size_t i = 0; i < words.size(); ++i) words[i] |= common[i];
  return true;
}

IndexSearch::IndexSearch(const ScanSpec& spec, const ScanConditions& conditions,
                         const ScanFile& file, uint64_t open_rows, ScanCounters* counters) {
  TermFinder finder(spec, file, open_rows, counters);
  size_t answered = 0;
  for (size_t i = 0; i < conditions.all.size(); ++i) {
    std::optional<IndexTerm> term = finder.Find(*conditions.all[i]);
    if (!term) continue;
    answered += term->exact && i < conditions.num_conjuncts ? 1 : 0;
    answers_.push_back({i, std::move(*term)});
  }
  answers_filter_ = answered == conditions.num_conjuncts;
  only_counts_ =
      answers_filter_ && spec.prune_by.empty() && spec.columns.size() == conditions.columns.size();
}

bool IndexSearch::RulesOut(int row_group) const {
  return std::ranges::any_of(answers_,
                             [&](const Answer& a) { return a.term.NumRows(row_group) == 0; });
}

bool IndexSearch::Settles(int row_group) const {
  const uint64_t few = answers_filter_ && answers_.size() == 1 ? kFewPassingRows : kFewRowsToTest;
  return std::ranges::any_of(answers_,
                             [&](const Answer& a) { return a.term.NumRows(row_group) <= few; });
}

bool IndexSearch::Choose(int row_group, uint32_t num_rows, std::span<RowRange> ranges,
                         std::vector<uint64_t>* words, parquet::ReadCounters* counters) const {
  std::vector<std::pair<uint64_t, const Answer*>> by_rows;
  by_rows.reserve(answers_.size());
  for (const Answer& answer : answers_)
    by_rows.emplace_back(answer.term.NumRows(row_group), &answer);
  std::ranges::sort(by_rows);

  words->assign((num_rows + 63) / 64, UINT64_MAX);
  bool chose = false;
  for (const auto& [rows, answer] : by_rows) {
    const uint64_t pages = PagesInDoubt(answer->condition, ranges, *words);
    // The first postings also pay for turning their bits into lists of rows.
    const uint64_t listed = chose ? 0 : rows * pages * kBatchRows / std::max(num_rows, kBatchRows);
    const uint64_t cost =
        kPostingsCost + std::min(rows, num_rows / kPostingsPerBitmapRow) * kPostingCost + listed;
    if (pages == 0 || (cost > pages * kPageCost && !only_counts_)) continue;
    if (!Intersect(answer->term, row_group, *words, counters)) continue;
    chose = true;
    if (!answer->term.exact) continue;
    for (RowRange& range : ranges) range.proven.Add(answer->condition);
  }
  return chose;
}

}  // namespace carbonlake::exec
