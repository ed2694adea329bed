// Builds the value index of one column of a file.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/index/value_tree.h"

namespace carbonlake {

// Sorts each blocklet's values into a compact run, and merges the runs at the end. Not thread-safe.
class ValueIndexBuilder {
 public:
  // `field` is scalar, and is column `position` of the pages.
  ValueIndexBuilder(Field field, int position) : field_(std::move(field)), position_(position) {}

  void AddBlocklet(std::span<const parquet::PageRows> pages);

  // Allows for what Finish() will add.
  size_t memory_bytes() const { return run_bytes_ * 2; }

  struct Result {
    std::string description;  // For the kValueIndexes section.
    std::string tree;
  };

  // Needs at least one blocklet. Call it once.
  Result Finish();

 private:
  Field field_;
  int position_;
  std::vector<std::string> runs_;  // By row group.
  std::vector<uint64_t> first_rows_ = {0};
  size_t run_bytes_ = 0;
  uint64_t run_keys_ = 0;  // Summed over the runs.
};

}  // namespace carbonlake
