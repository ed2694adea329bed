// Keeps all of a query's result, so that its rows can be found by key.
#pragma once

#include <memory>

#include "core/exec/join_build.h"
#include "core/exec/query.h"

namespace carbonlake::exec {

// Has no batch but the row that was last sought.
class ResultLookup final : public Query {
 public:
  // Runs `query`, whose first outputs are a unique key, to its end. Null if the result is empty, or
  // does not fit memory.
  static std::unique_ptr<ResultLookup> Create(Query& query, int num_keys, int num_outputs);

  // `key` has one row. If there is a row with that key, it becomes the next batch.
  bool Seek(const OwnedBatch& key);

  const BuildLayout& layout() const { return rows_->layout(); }

  uint32_t Next() override;
  const Vector& Output(int index) override;
  ScanCounters counters() const override { return counters_; }

 private:
  std::unique_ptr<JoinBuild> rows_;
  ScanCounters counters_;
  uint32_t row_ = 0;
  bool found_ = false;
  std::vector<Vector> outputs_;
};

}  // namespace carbonlake::exec
