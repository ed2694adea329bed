// Joins tables that are bucketed alike one bucket at a time, so that only a bucket of the build
// side is in memory, and nothing is written to temporary files.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/join_build.h"
#include "core/exec/pipeline.h"

namespace carbonlake::exec {

// A build side that has not been read yet. One thread uses it.
class BucketedBuild {
 public:
  // Null, leaving `input` as it is, unless `probe_keys` can be joined with it by bucket next.
  // `values` are as for BuildFromPipeline().
  static std::shared_ptr<BucketedBuild> Create(const BuildLayout& layout, PipelineSpec& input,
                                               const std::vector<ExprPtr>& values,
                                               const PipelineSpec& probe,
                                               const std::vector<ExprPtr>& probe_keys);

  // Very many buckets share rounds, since each round goes through the lists of files.
  uint32_t num_rounds() const { return num_rounds_; }

  // Confines a scan of either side to a round's files.
  void Confine(uint32_t round, ScanSpec* scan) const;

  std::shared_ptr<const JoinBuild> Build(uint32_t round);

  ScanCounters counters() const;

 private:
  BuildLayout layout_;
  PipelineSpec input_;
  std::vector<ExprPtr> values_;
  uint32_t num_rounds_ = 0;
  ScanCounters counters_;
};

// Each round would count the others' files as skipped. This counts the files that none has read.
void RecountSkippedFiles(const Source& source, ScanCounters* counters);

}  // namespace carbonlake::exec
