// The policy of compaction, played through on files that are only numbers.
#include "core/table/maintain/merge_policy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace carbonlake {
namespace {

constexpr int64_t kMegabyte = 1 << 20;
constexpr int kLoads = 2000;

class PlayedTable {
 public:
  void Load(int64_t size_bytes) {
    Add(size_bytes);
    loaded_bytes += size_bytes;
  }

  // Says whether anything was due.
  bool Compact(const MergePolicy& policy) {
    const std::vector<FileGroup> groups = ChooseMerges({&files, 1}, policy);
    for (const FileGroup& group : groups) {
      for (const FileFacts& merged : group) {
        std::erase_if(files, [&](const FileFacts& file) { return file.index == merged.index; });
      }
      EXPECT_LE(WeightBytes(group), policy.max_bytes);
      Add(WeightBytes(group));
      rewritten_bytes += WeightBytes(group);
    }
    return !groups.empty();
  }

  FileGroup files;
  int64_t loaded_bytes = 0;
  int64_t rewritten_bytes = 0;

 private:
  void Add(int64_t size_bytes) {
    files.push_back(
        {.index = next_++, .weight_bytes = size_bytes, .full = size_bytes >= 128 * kMegabyte});
  }

  size_t next_ = 0;
};

TEST(MergePolicy, FewFilesRemainAndRowsAreSeldomRewritten) {
  MergePolicy writer = kBusyPolicy;
  writer.max_bytes = 128 * kMegabyte;
  for (const MergePolicy& policy : {kBusyPolicy, writer}) {
    for (const int64_t mean_bytes : {5'000, 50'000, 400'000}) {
      std::mt19937 random(1);
      PlayedTable table;
      size_t most_files = 0;
      for (int load = 0; load < kLoads; ++load) {
        table.Load(std::uniform_int_distribution<int64_t>(1, 2 * mean_bytes)(random));
        table.Compact(policy);
        most_files = std::max(most_files, table.files.size());
      }
      EXPECT_LT(most_files, 30U) << mean_bytes;
      EXPECT_LT(table.rewritten_bytes, 1.2 * table.loaded_bytes * std::log2(kLoads)) << mean_bytes;

      for (int round = 0; table.Compact(kIdlePolicy); ++round) ASSERT_LT(round, 3);
      EXPECT_LE(table.files.size(), 10U) << mean_bytes;
    }
  }
}

TEST(MergePolicy, SmallLoadsNeverRewriteALargeFile) {
  for (const MergePolicy& policy : {kBusyPolicy, kIdlePolicy, kMinorPolicy}) {
    PlayedTable table;
    table.Load(100 * kMegabyte);
    for (int load = 0; load < 200; ++load) {
      table.Load(5000);
      table.Compact(policy);
    }
    EXPECT_EQ(std::ranges::count(table.files, 0U, &FileFacts::index), 1);
    EXPECT_LT(table.files.size(), 18U);
  }
}

TEST(MergePolicy, OneFileInEachPartitionIsNotDue) {
  const std::vector<FileGroup> cells(100, {{.weight_bytes = 10}});
  EXPECT_TRUE(ChooseMerges(cells, kBusyPolicy).empty());
  EXPECT_TRUE(ChooseMerges(cells, kMinorPolicy).empty());
}

TEST(MergePolicy, DeletedRowsCount) {
  const auto is_due = [](int64_t num_deleted, const MergePolicy& policy) {
    const FileGroup cell = {{.weight_bytes = 200 * kMegabyte,
                             .num_rows = 1'000'000,
                             .num_deleted = num_deleted,
                             .full = true}};
    return !ChooseMerges({&cell, 1}, policy).empty();
  };
  EXPECT_FALSE(is_due(299'999, kBusyPolicy));
  EXPECT_TRUE(is_due(300'000, kBusyPolicy));
  EXPECT_FALSE(is_due(99'999, kIdlePolicy));
  EXPECT_TRUE(is_due(100'000, kIdlePolicy));
  MergePolicy bounded = kBusyPolicy;
  bounded.max_bytes = 128 * kMegabyte;
  EXPECT_FALSE(is_due(900'000, bounded));
}

}  // namespace
}  // namespace carbonlake
