#include "core/exec/file_summary.h"

#include <algorithm>
#include <optional>

#include "core/exec/scan_file.h"

namespace carbonlake::exec {
namespace {

class FileSummary {
 public:
  explicit FileSummary(const ScanFile& file)
      : file_(file), num_deleted_(file.deleted != nullptr ? file.deleted->count() : 0) {
    for (int group = 0; group < file.reader->num_row_groups(); ++group) {
      if (file.reader->num_rows(group) > 0) groups_.push_back(group);
      num_rows_ += file.reader->num_rows(group);
    }
  }

  // Nothing if the statistics do not tell.
  std::optional<Value> Compute(const Aggregate& aggregate) const {
    const Int128 live_rows = num_rows_ - num_deleted_;
    if (aggregate.input == nullptr) return live_rows;
    const auto& [stored, constant] = file_.column(aggregate.input->column);
    if (aggregate.function == AggregateFunction::kCount) {
      return stored != nullptr ? Count(*stored) : Value(IsNull(constant) ? 0 : live_rows);
    }
    if (live_rows == 0) return Value();
    if (stored == nullptr) return constant;
    if (num_deleted_ > 0) return std::nullopt;
    return Extreme(*stored, aggregate.function == AggregateFunction::kMax);
  }

 private:
  std::optional<Value> Count(const parquet::FileColumn& column) const {
    uint64_t num_nulls = 0;
    for (const int group : groups_) {
      const std::optional<uint64_t> nulls = column.Summary(group).num_nulls;
      if (!nulls || *nulls > file_.reader->num_rows(group)) return std::nullopt;
      num_nulls += *nulls;
    }
    if (num_nulls == num_rows_) return Int128{0};
    if (num_nulls > 0 && num_deleted_ > 0) return std::nullopt;
    return Int128{num_rows_ - num_nulls - num_deleted_};
  }

  std::optional<Value> Extreme(const parquet::FileColumn& column, bool greatest) const {
    Value best;
    for (const int group : groups_) {
      const Bounds bounds = column.ChunkBounds(group);
      if (!bounds.may_have_value) continue;
      if (!column.Summary(group).exact_bounds) return std::nullopt;
      const Value& end = greatest ? bounds.max : bounds.min;
      // Bounds leave out NaN, which is the greatest float.
      if (greatest && std::holds_alternative<double>(end) && bounds.may_have_nan) {
        return std::nullopt;
      }
      if (IsNull(best) || (Compare(end, best) > 0) == greatest) best = end;
    }
    // Nor do they tell the sign of a zero.
    return best == Value(0.0) ? std::nullopt : std::optional(best);
  }

  const ScanFile& file_;
  const uint64_t num_deleted_;
  uint64_t num_rows_ = 0;
  std::vector<int> groups_;  // Those with rows.
};

bool IsInStatistics(const Aggregate& aggregate) {
  const AggregateFunction function = aggregate.function;
  const bool kept = function == AggregateFunction::kCount || function == AggregateFunction::kMin ||
                    function == AggregateFunction::kMax;
  return kept && !aggregate.distinct && aggregate.locale.empty() &&
         (aggregate.input == nullptr || aggregate.input->op == Op::kColumn);
}

}  // namespace

bool CanSummarize(const ScanSpec& scan, const AggregateSpec& spec) {
  return scan.filter == nullptr && spec.keys.empty() &&
         std::ranges::all_of(spec.aggregates, IsInStatistics);
}

bool SummarizeFile(const ScanSpec& scan, const AggregateSpec& spec, const FileSet& set,
                   size_t number, const GroupSink& add, ScanCounters* counters) {
  const auto file = ScanFile::Open(scan, set, number, &counters->reads);
  const FileSummary summary(*file);
  std::vector<std::shared_ptr<const Dictionary>> results;
  GroupBatch batch{.size = 1};
  for (const Aggregate& aggregate : spec.aggregates) {
    const std::optional<Value> value = summary.Compute(aggregate);
    if (!value) return false;
    results.push_back(MakeConstant(*value, ResultType(aggregate).kind()));
    const bool count = aggregate.function == AggregateFunction::kCount;
    batch.inputs.push_back(
        {count ? Contribution::kStates : Contribution::kValues, &results.back()->entries});
  }
  add(batch);
  ++counters->files_summarized;
  return true;
}

}  // namespace carbonlake::exec
