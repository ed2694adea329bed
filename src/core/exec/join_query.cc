#include "core/exec/join_query.h"

#include <algorithm>
#include <deque>

#include "core/base/threads.h"
#include "core/exec/join_run.h"

namespace carbonlake::exec {
namespace {

// What a worker makes ready before it pauses. It starts small, so that a LIMIT pays for little.
constexpr size_t kFirstReadyBytes = size_t{16} << 10;
constexpr size_t kMaxReadyBytes = size_t{2} << 20;

class JoinQuery final : public Query {
 public:
  explicit JoinQuery(PipelineSpec spec) : spec_(std::move(spec)), run_(spec_, MaxThreads()) {}

  uint32_t Next() override {
    if (!ready_.empty()) ready_.pop_front();
    while (ready_.empty()) {
      if (!MakeReady()) return 0;
    }
    return ready_.front().size;
  }

  const Vector& Output(int index) override { return ready_.front().columns[index]; }

  ScanCounters counters() const override { return run_.counters(); }

 private:
  struct Made {
    std::vector<OwnedBatch> batches;
    size_t size_bytes = 0;
  };

  bool MakeReady() {
    std::vector<Made> made(run_.num_workers());
    const bool more = run_.Advance([&](int worker, Columns& columns, const Selection& rows) {
      auto& [batches, size_bytes] = made[worker];
      batches.push_back(Capture(columns, rows, spec_.outputs, kBatchRows));
      size_bytes += batches.back().memory_bytes();
      return size_bytes < ready_bytes_;
    });
    for (Made& own : made) std::ranges::move(own.batches, std::back_inserter(ready_));
    ready_bytes_ = std::min({ready_bytes_ * 4, kMaxReadyBytes, MemoryLimit() / 8 / made.size()});
    return more;
  }

  const PipelineSpec spec_;
  JoinRun run_;
  size_t ready_bytes_ = kFirstReadyBytes;
  std::deque<OwnedBatch> ready_;
};

}  // namespace

std::unique_ptr<Query> MakeJoinQuery(PipelineSpec spec) {
  return std::make_unique<JoinQuery>(std::move(spec));
}

std::shared_ptr<const JoinBuild> BuildFromPipeline(const BuildLayout& layout, PipelineSpec input,
                                                   const std::vector<ExprPtr>& values,
                                                   ScanCounters* counters) {
  for (const ExprPtr& value : values) CollectColumns(*value, &input.outputs);
  const auto build = std::make_shared<JoinBuild>(layout);
  const std::vector<Kind> kinds = layout.Kinds();
  std::vector<std::vector<std::unique_ptr<Evaluator>>> workers(MaxThreads());
  const auto add = [&](int worker, Columns& columns, const Selection& rows) {
    auto& evaluators = workers[worker];
    OwnedBatch batch{.size = rows.size};
    batch.columns.reserve(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (i == evaluators.size()) evaluators.push_back(Evaluator::Create(values[i]));
      if (i >= layout.keys.size() && kinds[i] == Kind::kBytes) {
        batch.Add(evaluators[i]->Evaluate(columns, rows), kBatchRows);
      } else {
        batch.Add(evaluators[i]->EvaluateAs(kinds[i], columns, rows));
      }
    }
    build->Add(std::move(batch));
  };
  RunPipeline(input, add, counters);
  build->Finish();
  return build;
}

}  // namespace carbonlake::exec
