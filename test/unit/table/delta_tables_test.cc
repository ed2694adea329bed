// What is cached of Delta tables, and when it may be used.
#include "core/table/delta_tables.h"

#include <unistd.h>

#include <fstream>

#include "core/base/memory.h"
#include "core/base/threads.h"
#include "core/delta/checkpoint_writer.h"
#include "core/delta/commit.h"
#include "core/delta/log_search.h"
#include "core/delta/paths.h"
#include "unit/store/test_folder.h"

namespace carbonlake {
namespace {

// The local store, with counts of what it was asked.
class CountingStore final : public ObjectStore {
 public:
  int reads = 0;
  int listings = 0;
  int stats = 0;

  std::optional<ObjectInfo> Stat(const std::string& key) override {
    ++stats;
    return local_.Stat(key);
  }
  void ReadAt(const std::string& key, uint64_t offset_bytes, std::span<char> out) override {
    ++reads;
    local_.ReadAt(key, offset_bytes, out);
  }
  std::vector<ObjectInfo> List(const std::string& folder, bool recursive,
                               const std::string& start_after) override {
    ++listings;
    return local_.List(folder, recursive, start_after);
  }
  std::optional<std::string> FolderVersion(const std::string& folder) override {
    return local_.FolderVersion(folder);
  }
  std::unique_ptr<ObjectWriter> Create(const std::string& key) override {
    return local_.Create(key);
  }
  bool PutIfAbsent(const std::string& key, std::string_view bytes) override {
    return local_.PutIfAbsent(key, bytes);
  }
  void Delete(const std::string& key) override { local_.Delete(key); }

 private:
  ObjectStore& local_ = *LocalStore();
};

std::string Creation() {
  const Schema schema = {{.name = "a", .physical_name = "a"}};
  return delta::FormatCommit("", nullptr,
                             {.ownership = delta::Ownership::kManage, .schema = schema});
}

// Adds a file of ten rows, all of which hold `value`.
std::string Add(int value) {
  return Cat(R"({"add":{"size":1,"modificationTime":)", value, R"(,"path":"f)", value,
             R"(","stats":"{\"numRecords\":10,)", R"(\"minValues\":{\"a\":)", value,
             R"(},\"maxValues\":{\"a\":)", value, "}}\"}}\n");
}

std::string Minimums(const Snapshot& snapshot) {
  std::string text;
  const auto bounds = snapshot.FileBounds({0});
  for (const Bounds& file : *bounds) text += Cat(static_cast<int>(std::get<Int128>(file.min)));
  return text;
}

class DeltaTablesTest : public testing::Test {
 protected:
  DeltaTablesTest() { SetMaxThreads(1); }
  ~DeltaTablesTest() override { SetMemoryLimit(memory_limit_); }

  void Write(int version, const std::string& text) {
    folder_.Write(delta::CommitKey("/", version).substr(1), text);
  }
  std::shared_ptr<const DeltaSnapshot> Open(int64_t version = -1) {
    store_->reads = store_->listings = store_->stats = 0;
    return OpenDeltaTable(table_, version);
  }
  // Lets the folder's time stamp grow old enough to be trusted.
  static void Settle() { usleep(40'000); }

  const size_t memory_limit_ = MemoryLimit();
  TestFolder folder_;
  std::shared_ptr<CountingStore> store_ = std::make_shared<CountingStore>();
  Location table_{store_, folder_.path()};
};

TEST_F(DeltaTablesTest, AnUnchangedTableIsNeitherListedNorRead) {
  Write(0, Creation() + Add(1));
  Settle();
  const auto first = Open();
  EXPECT_EQ(Open(), first);
  EXPECT_EQ(store_->reads + store_->listings, 0);
}

TEST_F(DeltaTablesTest, OnlyNewCommitsAreRead) {
  Write(0, Creation() + Add(1) + Add(3));
  Write(1, Add(5));
  const auto old = Open();
  EXPECT_EQ(Minimums(*old), "135");
  Write(2, Add(2) + R"({"remove":{"path":"f3"}})");
  const auto newer = Open();
  EXPECT_EQ(store_->reads, 1);
  EXPECT_EQ(newer->state().files->at(0), old->state().files->at(0));
  EXPECT_EQ(Minimums(*newer), "125");
  EXPECT_EQ(Minimums(*old), "135");
  EXPECT_EQ(newer->Describe().num_rows, 30);
  EXPECT_EQ(Open(1), old);
  EXPECT_EQ(Minimums(*Open(0)), "13");
  EXPECT_EQ(Open(), newer);
}

TEST_F(DeltaTablesTest, AReplacedTableIsNoticed) {
  Write(0, Creation() + Add(1));
  Write(1, Add(2));
  Settle();
  EXPECT_EQ(Minimums(*Open()), "12");
  EXPECT_EQ(Minimums(*Open(0)), "1");
  Write(0, Creation() + Add(3));
  Write(1, Add(4));
  Write(2, Add(5));
  EXPECT_EQ(Minimums(*Open(0)), "3");
  EXPECT_EQ(Minimums(*Open()), "345");
  store_->Delete(delta::CommitKey(table_.key, 2));
  EXPECT_EQ(Minimums(*Open()), "34");
  std::filesystem::remove_all(delta::LogFolder(table_.key));
  EXPECT_EQ(Open(), nullptr);
}

TEST_F(DeltaTablesTest, AGapAfterTheCachedVersionIsNoticed) {
  Write(0, Creation());
  Settle();
  Open();
  Write(2, Add(1));
  Settle();
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "version 1 is missing", [&] { Open(); }));
}

TEST_F(DeltaTablesTest, WorksWithNoRoomInTheCache) {
  SetMemoryLimit(100);
  Write(0, Creation() + Add(1));
  EXPECT_EQ(Minimums(*Open()), "1");
  Write(1, Add(2));
  EXPECT_EQ(Minimums(*Open()), "12");
  EXPECT_EQ(store_->reads, 2);
}

TEST_F(DeltaTablesTest, NativeSnapshotsAreFoundByVersion) {
  const std::vector<std::string> texts = {Creation(), Add(1), Add(2)};
  const std::vector<std::string_view> commits(texts.begin(), texts.end());
  const auto zero = AdvanceNativeSnapshot("id", table_, nullptr, std::span(commits).first(1));
  const auto two = AdvanceNativeSnapshot("id", table_, zero.get(), std::span(commits).last(2));
  EXPECT_EQ(two->Describe().version, 2);
  EXPECT_EQ(FindNativeSnapshot("id", table_, 1), zero);
  EXPECT_EQ(FindNativeSnapshot("id", table_, 9), two);
  EXPECT_EQ(FindNativeSnapshot("id", table_, -1), nullptr);
  EXPECT_EQ(FindNativeSnapshot("other", table_, 9), nullptr);
}

// Each version replaces the only file with one that holds its number.
class LongLogTest : public DeltaTablesTest {
 protected:
  LongLogTest() {
    Write(0, Creation() + Add(0));
    Append(300);
    Checkpoint();
    Append(10);
    Checkpoint();
    Append(5);
    cache::Clear();
  }

  // Without the store, whose syncs would take most of the time.
  void Append(int count) {
    for (; count > 0; --count) {
      std::ofstream(delta::CommitKey(table_.key, newest_ + 1))
          << Add(newest_ + 1) << R"({"remove":{"path":"f)" << newest_
          << R"(","deletionTimestamp":1}})";
      ++newest_;
    }
  }
  void Checkpoint() { delta::WriteDueCheckpoint(table_, Open()->state(), /*now_millis=*/2); }
  void Lose(int first, int last) {
    for (; first <= last; ++first) store_->Delete(delta::CommitKey(table_.key, first));
  }
  void SetHint(std::string_view text) { folder_.Write("_delta_log/_last_checkpoint", text); }

  int newest_ = 0;
};

TEST_F(LongLogTest, IsOpenedExtendedAndCheckpointedWithoutAListing) {
  const auto costs_little = [&] { return store_->listings == 0 && store_->stats < 60; };
  EXPECT_EQ(Minimums(*Open()), "315");
  EXPECT_TRUE(costs_little());
  EXPECT_EQ(Minimums(*Open(304)), "304");
  EXPECT_TRUE(costs_little());
  Append(5);
  EXPECT_EQ(Minimums(*Open()), "320");
  EXPECT_TRUE(costs_little());
  Checkpoint();
  EXPECT_EQ(delta::FindCheckpoint(table_, 150, 325), 320);
  EXPECT_EQ(delta::FindCheckpoint(table_, 301, 309), -1);
  EXPECT_EQ(store_->listings, 0);
  EXPECT_EQ(delta::FindCheckpoint(table_, 0, INT64_MAX), 320);
  EXPECT_EQ(Minimums(*Open(7)), "7");
  EXPECT_TRUE(FailsWith(ErrorCode::kInvalidArgument, "no version 321", [&] { Open(321); }));
}

TEST_F(LongLogTest, AWrongHintChangesNoAnswer) {
  for (const char* version : {"300", "305", "315", "900", "9223372036854775807", "-4", "x"}) {
    SetHint(Cat("{\"version\":", version, '}'));
    cache::Clear();
    EXPECT_EQ(Minimums(*Open()), Cat(newest_)) << version;
    EXPECT_EQ(Minimums(*Open(312)), "312") << version;
    Append(1);
    EXPECT_EQ(Minimums(*Open()), Cat(newest_)) << version;
  }
}

TEST_F(LongLogTest, AGapIsAnError) {
  Open();
  Append(10);
  Lose(316, 324);
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "version 316 is missing", [&] { Open(); }));
  cache::Clear();
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "version 316 is missing", [&] { Open(); }));
}

TEST_F(LongLogTest, ACleanupBeyondTheCachedVersionIsNotTakenForTheEnd) {
  const Location alias{store_, table_.key + "/."};  // It has a cache of its own.
  EXPECT_EQ(OpenDeltaTable(alias, -1)->state().version, 315);
  Append(35);
  Checkpoint();
  Lose(316, 349);
  EXPECT_EQ(Minimums(*OpenDeltaTable(alias, -1)), "350");
}

TEST_F(LongLogTest, ManyTombstonesSpaceOutTheCheckpoints) {
  Append(1010 - newest_);
  Checkpoint();
  Append(10);
  EXPECT_FALSE(delta::IsCheckpointOverdue(table_, Open()->state()));
  Checkpoint();
  EXPECT_EQ(delta::FindCheckpoint(table_, 1000, 1020), 1010);
  Append(80);
  EXPECT_TRUE(delta::IsCheckpointOverdue(table_, Open()->state()));
  Checkpoint();
  EXPECT_EQ(delta::FindCheckpoint(table_, 1000, 1100), 1100);
}

}  // namespace
}  // namespace carbonlake
