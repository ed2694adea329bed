// Rules out the files of a bucketed table whose bucket no wanted row can be in.
#pragma once

#include <memory>
#include <vector>

#include "core/exec/scan_spec.h"
#include "core/index/bucket.h"

namespace carbonlake::exec {

// Has an effect when the scan's conditions allow only some values of each bucket column. Immutable.
class BucketFilter {
 public:
  BucketFilter(const ScanSpec& spec, const FileSet& set);

  bool MayMatch(size_t file) const {
    if (wanted_.empty()) return true;
    const int32_t bucket = files_->buckets[file];
    return bucket == FileBuckets::kAnyBucket || wanted_[bucket];
  }

 private:
  std::shared_ptr<const FileBuckets> files_;
  std::vector<bool> wanted_;  // For each bucket. Empty if nothing is ruled out.
};

}  // namespace carbonlake::exec
