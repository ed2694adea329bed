#include "core/exec/aggregate_query.h"

#include <algorithm>
#include <mutex>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/exec/aggregation.h"
#include "core/exec/file_summary.h"
#include "core/exec/preaggregate_cover.h"
#include "core/exec/preaggregate_files.h"
#include "core/exec/top_groups.h"

namespace carbonlake::exec {
namespace {

bool HaveStatesAlike(const Aggregate& a, const Aggregate& b) {
  if (a.function != b.function || a.distinct != b.distinct || a.locale != b.locale) return false;
  return (a.function == AggregateFunction::kCount && !a.distinct) || a.input->type == b.input->type;
}

bool HaveGroupsAlike(const AggregateSpec& a, const AggregateSpec& b) {
  return std::ranges::equal(a.keys, b.keys, {}, &Expr::type, &Expr::type) &&
         std::ranges::equal(a.aggregates, b.aggregates, HaveStatesAlike);
}

class AggregateQuery final : public Query {
 public:
  AggregateQuery(PipelineSpec input, AggregateSpec spec)
      : input_(std::move(input)),
        spec_(std::move(spec)),
        outputs_(spec_.first_aggregate() + spec_.aggregates.size()) {}

  uint32_t Next() override {
    if (groups_ == nullptr) {
      ReadInput(OwnAggregation());
      groups_ = &aggregation_->Finish();
    }
    while (unread_.empty()) {
      if (!NextList()) return 0;
    }
    const size_t count = std::min<size_t>(kBatchRows, unread_.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      list_.table->Output(i, unread_.first(count), &outputs_[i]);
    }
    unread_ = unread_.subspan(count);
    return static_cast<uint32_t>(count);
  }

  const Vector& Output(int index) override { return outputs_[index]; }

  ScanCounters counters() const override {
    ScanCounters total = counters_;
    total.Add(file_counters_);
    if (aggregation_ != nullptr) total.spilled_bytes += aggregation_->spilled_bytes();
    return total;
  }

  void Absorb(AggregateQuery& part) {
    if (!HaveGroupsAlike(spec_, part.spec_)) {
      throw Error(ErrorCode::kInternal, "the parts of an aggregate have groups of different types");
    }
    part.ReadInput(OwnAggregation());
  }

 private:
  Aggregation& OwnAggregation() {
    if (aggregation_ == nullptr) {
      aggregation_ = std::make_unique<Aggregation>(spec_, input_.scan, file_worker_ + 1);
    }
    return *aggregation_;
  }

  void ReadInput(Aggregation& into) {
    if (input_.joins.empty() && !input_.scan.sample) PrepareFileAnswers(into);
    into.AddRows(input_, spec_, &counters_);
    if (stored_) stored_->Sweep();
  }

  void PrepareFileAnswers(Aggregation& into) {
    if (spec_.preaggregate) cover_ = FindCover(*spec_.preaggregate, input_.scan.filter, spec_);
    if (cover_) {
      stored_.emplace(*spec_.preaggregate, input_.scan);
    } else if (!CanSummarize(input_.scan, spec_)) {
      return;
    }
    input_.scan.wants_file = [this, &into](const FileSet& set, size_t file) {
      return !Answer(set, file, into);
    };
  }

  // Adds a whole file's partial groups, if they can be had without scanning it.
  bool Answer(const FileSet& set, size_t file, Aggregation& into) {
    const auto add = [this, &into](const GroupBatch& batch) {
      const std::lock_guard lock(file_mutex_);
      into.Add(file_worker_, batch);
    };
    ScanCounters counters;
    bool answered = false;
    if (!cover_) {
      answered = SummarizeFile(input_.scan, spec_, set, file, add, &counters);
    } else if (const auto batches = stored_->Get(set, file, &counters)) {
      ApplyCover(*spec_.preaggregate, *cover_, *batches, add);
      ++counters.files_preaggregated;
      answered = true;
    }
    const std::lock_guard lock(file_mutex_);
    file_counters_.Add(counters);
    return answered;
  }

  bool NextList() {
    list_ = {};
    while (ready_.empty()) {
      if (!FinishSome()) return false;
    }
    list_ = std::move(ready_.back());
    ready_.pop_back();
    unread_ = list_.groups;
    return true;
  }

  // Leaves at most one list for each table.
  bool FinishSome() {
    std::mutex mutex;
    const bool found = groups_->FinishSome([&](int, GroupList list) {
      KeepPassingGroups(spec_, &list);
      KeepTopGroups(spec_, &list);
      const std::lock_guard lock(mutex);
      const auto same = std::ranges::find(ready_, list.table, &GroupList::table);
      if (same == ready_.end()) return ready_.push_back(std::move(list));
      same->groups.insert(same->groups.end(), list.groups.begin(), list.groups.end());
    });
    for (GroupList& list : ready_) KeepTopGroups(spec_, &list);
    return found;
  }

  PipelineSpec input_;
  const AggregateSpec spec_;
  std::optional<Cover> cover_;
  std::optional<PreaggregateFiles> stored_;
  const int file_worker_ = MaxThreads();  // The worker number under which whole files are added.
  std::mutex file_mutex_;
  ScanCounters file_counters_;
  ScanCounters counters_;
  std::unique_ptr<Aggregation> aggregation_;
  Grouper* groups_ = nullptr;
  std::vector<GroupList> ready_;
  GroupList list_;
  std::span<const uint32_t> unread_;  // Of list_.
  std::vector<Vector> outputs_;
};

}  // namespace

std::unique_ptr<Query> MakeAggregateQuery(PipelineSpec input, AggregateSpec spec) {
  return std::make_unique<AggregateQuery>(std::move(input), std::move(spec));
}

void AbsorbAggregateQuery(Query& whole, Query& part) {
  dynamic_cast<AggregateQuery&>(whole).Absorb(dynamic_cast<AggregateQuery&>(part));
}

}  // namespace carbonlake::exec
