#include "core/store/disk_cache.h"

#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "unit/store/test_folder.h"

namespace carbonlake::disk_cache {
namespace {

namespace fs = std::filesystem;

class DiskCache : public testing::Test {
 protected:
  static constexpr uint64_t kLimitBytes = 1 << 20;
  static constexpr uint64_t kTag = 7;

  void SetUp() override { Configure(folder_.path(), kLimitBytes); }
  void TearDown() override { Configure("", 0); }

  static bool Put(std::string_view url, uint64_t block, std::string_view bytes,
                  uint64_t tag = kTag) {
    return Write(ObjectName::Of(url), url, block, bytes, tag);
  }

  // What is there of the `size_bytes` from a block on.
  static std::string Get(std::string_view url, uint64_t block, size_t size_bytes = kBlockBytes,
                         uint64_t tag = kTag) {
    std::string bytes(size_bytes, '\0');
    bytes.resize(Read(ObjectName::Of(url), block, bytes, &tag));
    return bytes;
  }

  std::vector<fs::path> Segments() const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::directory_iterator(folder_.path())) {
      if (entry.path().has_extension()) paths.push_back(entry.path());
    }
    return paths;
  }

  uint64_t UsedBytes() const {
    uint64_t total = 0;
    for (const fs::path& path : Segments()) {
      struct stat status {};
      if (stat(path.c_str(), &status) == 0) total += status.st_blocks * 512;
    }
    return total;
  }

  const TestFolder folder_;
  const std::string block_ = std::string(kBlockBytes, 'x');
};

TEST_F(DiskCache, HoldsJustWhatWasWritten) {
  ASSERT_TRUE(Put("a", kSegmentBlocks - 1, block_ + "end"));
  EXPECT_EQ(Get("a", kSegmentBlocks - 1), block_);
  EXPECT_EQ(Get("a", kSegmentBlocks, 3), "end");
  EXPECT_EQ(Get("a", kSegmentBlocks - 2), "");
  EXPECT_EQ(Get("b", kSegmentBlocks - 1), "");
  EXPECT_EQ(Written(ObjectName::Of("a"), 1), 1);
}

TEST_F(DiskCache, NeverMixesTags) {
  Put("a", 0, block_, 1);
  Put("a", 1, block_, 2);
  EXPECT_EQ(Get("a", 0, 2 * kBlockBytes, 0), block_);
  EXPECT_EQ(Get("a", 1, kBlockBytes, 1), "");
}

TEST_F(DiskCache, ADamagedBlockIsAMissUntilItIsWrittenAgain) {
  const std::string two = block_ + block_;
  Put("a", 0, two);
  std::fstream(Segments().at(0)).seekp(-4, std::ios::end).write("torn", 4);
  EXPECT_EQ(Get("a", 0, two.size()), block_);
  fs::resize_file(Segments().at(0), kBlockBytes);
  EXPECT_EQ(Get("a", 0), "");
  Put("a", 0, two);
  EXPECT_EQ(Get("a", 0, two.size()), two);
}

TEST_F(DiskCache, WritersTogetherStayWithinTheLimit) {
  const auto write = [&](char writer) {
    for (int i = 0; i < 100; ++i) EXPECT_TRUE(Put(Cat(writer, i), i, block_ + block_));
  };
  std::thread other(write, 'a');
  write('b');
  other.join();
  EXPECT_LE(UsedBytes(), kLimitBytes);
  EXPECT_GE(UsedBytes(), kLimitBytes / 2);
  EXPECT_FALSE(Put("large", 0, std::string(kLimitBytes, 'x')));
}

TEST_F(DiskCache, EvictsWhatWasUsedLongestAgo) {
  const std::string part(kLimitBytes / 8 * 3, 'x');
  Put("used", 0, part);
  Put("idle", 0, part);
  for (const fs::path& path : Segments()) {
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  }
  EXPECT_EQ(Get("used", 0), block_);
  Put("new", 0, part);
  EXPECT_EQ(Get("used", 0), block_);
  EXPECT_EQ(Get("idle", 0), "");
}

TEST_F(DiskCache, ForgetsAFolderEvenWhileItIsOff) {
  for (const char* url : {"s3://b/t/a", "s3://b/t/p/a", "s3://b/t2/a"}) Put(url, 0, block_);
  Configure(folder_.path(), 0);
  Forget("s3://b/t");
  Configure(folder_.path(), kLimitBytes);
  EXPECT_EQ(Segments().size(), 1);
  EXPECT_EQ(Get("s3://b/t2/a", 0), block_);
}

}  // namespace
}  // namespace carbonlake::disk_cache
