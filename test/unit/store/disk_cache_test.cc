#include "core/store/disk_cache.h"

#include <sys/stat.h>

#include <fstream>

#include "unit/store/test_folder.h"

namespace carbonlake::disk_cache {
namespace {

class DiskCache : public testing::Test {
 protected:
  static constexpr uint64_t kLimitBytes = 1 << 20;

  void SetUp() override { Configure(folder_.path(), kLimitBytes); }
  void TearDown() override { Configure("", 0); }

  static bool Has(std::string_view object, uint64_t block, const std::string& expected) {
    std::string bytes(expected.size(), '\0');
    if (!Read(object, block, bytes)) return false;
    EXPECT_EQ(bytes, expected);
    return true;
  }

  uint64_t UsedBytes() const {
    uint64_t total = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) {
      struct stat status {};
      if (stat(entry.path().c_str(), &status) == 0) total += status.st_blocks * 512;
    }
    return total;
  }

  const TestFolder folder_;
  const std::string block_ = std::string(kBlockBytes, 'x');
};

TEST_F(DiskCache, HoldsJustWhatWasWritten) {
  Write("a", 63, block_ + "end");
  EXPECT_TRUE(Has("a", 63, block_));
  EXPECT_TRUE(Has("a", 64, "end"));
  EXPECT_FALSE(Has("a", 62, std::string(kBlockBytes, '\0')));
  EXPECT_FALSE(Has("b", 63, block_));
}

TEST_F(DiskCache, ADamagedBlockIsAMissUntilItIsWrittenAgain) {
  Write("a", 0, block_);
  for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) {
    std::fstream(entry.path(), std::ios::in | std::ios::out).seekp(4).write("torn!", 5);
  }
  EXPECT_FALSE(Has("a", 0, block_));
  Write("a", 0, block_);
  EXPECT_TRUE(Has("a", 0, block_));
}

TEST_F(DiskCache, StaysWithinItsLimit) {
  for (int i = 0; i < 100; ++i) {
    Write(Cat(i), i, block_ + block_);
    EXPECT_TRUE(Has(Cat(i), i + 1, block_));
    EXPECT_LE(UsedBytes(), kLimitBytes);
  }
  EXPECT_FALSE(Has("0", 0, block_));
}

}  // namespace
}  // namespace carbonlake::disk_cache
