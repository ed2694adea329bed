// Changes to Delta tables: vectors, conflicts, failing stores, checkpoints and row differences.
#include "core/table/table_change.h"

#include <gmock/gmock.h>

#include <functional>
#include <numeric>

#include "core/base/memory.h"
#include "core/delta/checkpoint_writer.h"
#include "core/delta/features.h"
#include "core/delta/paths.h"
#include "core/delta/retained_actions.h"
#include "core/delta/write_rules.h"
#include "core/table/delta_tables.h"
#include "core/table/row_difference.h"
#include "core/table/row_reader.h"
#include "core/table/write/pending_rows.h"
#include "unit/store/test_folder.h"

namespace carbonlake {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Version = std::shared_ptr<const DeltaSnapshot>;

// The local store, but for its next PutIfAbsent().
class MeddlingStore final : public ObjectStore {
 public:
  std::function<bool(const std::string&, std::string_view)> next_put;

  bool PutIfAbsent(const std::string& key, std::string_view bytes) override {
    const auto put = std::exchange(next_put, nullptr);
    return put ? put(key, bytes) : LocalStore()->PutIfAbsent(key, bytes);
  }
  std::optional<ObjectInfo> Stat(const std::string& key) override {
    return LocalStore()->Stat(key);
  }
  void ReadAt(const std::string& key, uint64_t offset_bytes, std::span<char> out) override {
    LocalStore()->ReadAt(key, offset_bytes, out);
  }
  std::vector<ObjectInfo> List(const std::string& folder, bool recursive,
                               const std::string& after) override {
    return LocalStore()->List(folder, recursive, after);
  }
  std::unique_ptr<ObjectWriter> Create(const std::string& key) override {
    return LocalStore()->Create(key);
  }
  void Delete(const std::string& key) override { LocalStore()->Delete(key); }
};

std::vector<int64_t> Values(const Version& version) {
  std::vector<int64_t> values;
  ForEachRow(version, {{0, {}}}, [&](int64_t, const Cell* row) { values.push_back(row->int64); });
  std::sort(values.begin(), values.end());
  return values;
}

// A table of a number, partitioned by a string.
class TableChangeTest : public testing::Test {
 protected:
  TableChangeTest() {
    ChangeRequest request{.location = table_};
    request.commit.schema = {number_,
                             {.name = "p", .type = {TypeId::kString}, .physical_name = "p"}};
    request.commit.partition_columns = {"p"};
    Commit(std::move(request));
  }

  Version Newest() const { return OpenDeltaTable(table_, -1); }
  static ChangeResult Commit(ChangeRequest request) {
    return TableChange(std::move(request)).Commit();
  }

  ChangeRequest Begin() const {
    return {.location = table_, .base = Newest(), .isolation = Isolation::kWriteSerializable};
  }

  ChangeRequest Insert(ChangeRequest request, const std::vector<int64_t>& values,
                       const std::string& partition = "x") const {
    PendingRows rows({number_},
                     {.store = LocalStore(), .location = table_.key, .file_prefix = "part"});
    for (const int64_t value : values) {
      const Cell cell{.int64 = value};
      rows.Append(&cell);
    }
    for (const auto& file : rows.Finish()) {
      request.commit.adds.push_back({.path = file->name,
                                     .size_bytes = static_cast<int64_t>(file->object.size_bytes),
                                     .stats = file->stats_json,
                                     .num_records = static_cast<int64_t>(file->num_rows)});
      request.commit.adds.back().partition_values.Add("p", partition);
    }
    rows.KeepFiles();
    return request;
  }

  static void Mark(const Version& version, int64_t value, Deletions* deletions) {
    ForEachRow(version, {{0, {}}}, [&](int64_t id, const Cell* row) {
      if (row->int64 == value) deletions->Add(*version, id);
    });
  }

  ChangeRequest Delete(int64_t value) const {
    ChangeRequest request = Begin();
    Mark(request.base, value, &request.deletions);
    return request;
  }

  ChangeRequest Set(const std::string& property, const std::string& value) const {
    ChangeRequest request = Begin();
    request.commit.properties[property] = value;
    return request;
  }

  void Write(const std::string& actions) const {
    LocalStore()->PutIfAbsent(delta::CommitKey(table_.key, Newest()->state().version + 1), actions);
  }

  static testing::AssertionResult Conflicts(ChangeRequest request) {
    return FailsWith(ErrorCode::kConflict, "concurrent update",
                     [&] { Commit(std::move(request)); });
  }

  size_t CountVectorFiles() const {
    const auto files = LocalStore()->List(table_.key, false, "");
    return std::count_if(files.begin(), files.end(),
                         [](const ObjectInfo& file) { return file.key.ends_with(".bin"); });
  }

  const Field number_{.name = "n", .physical_name = "n"};
  const TestFolder folder_;
  const std::shared_ptr<MeddlingStore> store_ = std::make_shared<MeddlingStore>();
  const Location table_{store_, folder_.path()};
};

TEST_F(TableChangeTest, VectorsAccumulateUntilTheFileGoes) {
  EXPECT_FALSE(Commit(Insert(Begin(), {1, 2, 3})).enabled_vectors);
  const ChangeResult first = Commit(Delete(1));
  EXPECT_TRUE(first.enabled_vectors);
  EXPECT_THAT(Newest()->At(0).stats, testing::AllOf(testing::StartsWith(R"({"numRecords":3,)"),
                                                    HasSubstr(R"("minValues":{"n":1})"),
                                                    testing::EndsWith(R"("tightBounds":false})")));
  const ChangeResult second = Commit(Delete(3));
  EXPECT_FALSE(second.enabled_vectors);
  EXPECT_THAT(second.actions, Not(HasSubstr("metaData")));
  EXPECT_THAT(second.actions, HasSubstr(R"("numDeletionVectorsUpdated":"1")"));
  EXPECT_EQ(second.table.num_rows, 1);
  EXPECT_THAT(Values(Newest()), ElementsAre(2));
  const ChangeResult last = Commit(Delete(2));
  EXPECT_EQ(last.num_files + last.table.num_rows + last.table.size_bytes, 0);
  EXPECT_EQ(Newest()->size(), 0U);
  EXPECT_EQ(CountVectorFiles(), 2U);
}

TEST_F(TableChangeTest, WholeFilesNeedNoVector) {
  Commit(Insert(Begin(), {1, 2, 3}));
  ChangeRequest request = Delete(2);
  EXPECT_EQ(request.deletions.AddFile(*request.base, 0), 2);
  EXPECT_THAT(Commit(std::move(request)).actions, HasSubstr(R"("numDeletedRows":"3")"));
  EXPECT_FALSE(delta::HasFeature(Newest()->state().definition->protocol, "deletionVectors"));
}

TEST_F(TableChangeTest, DeletionsSpanVersionsAndOverlaysHoldStill) {
  Commit(Insert(Begin(), {1, 2}));
  ChangeRequest request = Delete(1);
  const Version early = request.deletions.HideIn(*request.base);
  Commit(Insert(Begin(), {3, 4}));
  Mark(Newest(), 2, &request.deletions);
  Mark(Newest(), 3, &request.deletions);
  EXPECT_THAT(Values(early), ElementsAre(2));
  EXPECT_THAT(Values(request.deletions.HideIn(*Newest())), ElementsAre(4));
  EXPECT_EQ(request.deletions.HideIn(*Newest())->Describe().num_rows, 1);
  Commit(std::move(request));
  EXPECT_THAT(Values(Newest()), ElementsAre(4));
}

TEST_F(TableChangeTest, ConflictsFollowTheIsolationLevel) {
  Commit(Insert(Insert(Insert(Begin(), {1, 2, 3}), {4, 5, 6}), {7, 8}, "y"));
  ChangeRequest append = Insert(Begin(), {9});
  ChangeRequest same_file = Delete(2);
  same_file.isolation = Isolation::kFiles;
  ChangeRequest same_partition = Delete(4);
  ChangeRequest files_only = Delete(5);
  files_only.isolation = Isolation::kFiles;
  ChangeRequest other_partition = Delete(7);
  ChangeRequest serializable = Insert(Begin(), {10}, "z");
  serializable.isolation = Isolation::kSerializable;
  ChangeRequest truncate = Begin();
  truncate.remove_all = true;
  Commit(Delete(1));

  EXPECT_TRUE(FailsWith(ErrorCode::kConflict, "", [&] { same_file.deletions.HideIn(*Newest()); }));
  EXPECT_TRUE(Conflicts(std::move(same_file)));
  EXPECT_TRUE(Conflicts(std::move(same_partition)));
  EXPECT_TRUE(Conflicts(std::move(serializable)));
  EXPECT_TRUE(Conflicts(std::move(truncate)));
  EXPECT_EQ(CountVectorFiles(), 1U);
  Commit(std::move(append));
  Commit(std::move(files_only));
  Commit(std::move(other_partition));
  EXPECT_THAT(Values(Newest()), ElementsAre(2, 3, 4, 6, 8, 9));
}

TEST_F(TableChangeTest, TheWinnersDefinitionCounts) {
  Commit(Insert(Begin(), {1, 2}));
  ChangeRequest append = Insert(Begin(), {3});
  ChangeRequest removal = Delete(1);
  Commit(Set("delta.appendOnly", "TRUE"));
  EXPECT_TRUE(
      FailsWith(ErrorCode::kUnsupported, "append-only", [&] { Commit(std::move(removal)); }));
  Commit(std::move(append));

  append = Insert(Begin(), {-1});
  Commit(Set("delta.constraints.positive", "n > 0"));
  EXPECT_TRUE(Conflicts(std::move(append)));

  append = Insert(Begin(), {4});
  Write(
      R"({"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["rowTracking"]}})");
  EXPECT_TRUE(
      FailsWith(ErrorCode::kUnsupported, "rowTracking", [&] { Commit(std::move(append)); }));
}

TEST_F(TableChangeTest, FilesStayUnlessTheCommitIsKnownToHaveLost) {
  Commit(Insert(Begin(), {1, 2, 3, 4, 5}));
  const auto fail = []() -> bool { throw Error(ErrorCode::kIo, "timed out"); };
  store_->next_put = [&](const std::string& key, std::string_view bytes) {
    return LocalStore()->PutIfAbsent(key, bytes) && fail();
  };
  EXPECT_EQ(Commit(Delete(1)).table.version, 2);
  store_->next_put = [](const std::string& key, std::string_view bytes) {
    return !LocalStore()->PutIfAbsent(key, bytes);  // As a retry after a lost answer would.
  };
  EXPECT_EQ(Commit(Delete(2)).table.version, 3);
  store_->next_put = [&](const std::string&, std::string_view) {
    Commit(Insert(Begin(), {6}));
    return false;
  };
  EXPECT_EQ(Commit(Delete(3)).table.version, 5);
  EXPECT_EQ(CountVectorFiles(), 3U);

  store_->next_put = [&](const std::string&, std::string_view) {
    Commit(Delete(4));
    return fail();
  };
  EXPECT_TRUE(Conflicts(Delete(5)));
  EXPECT_EQ(CountVectorFiles(), 4U);
  EXPECT_THAT(Values(Newest()), ElementsAre(5, 6));

  Commit(Insert(Begin(), {7, 8}));
  store_->next_put = [&](const std::string&, std::string_view) { return fail(); };
  EXPECT_TRUE(FailsWith(ErrorCode::kIo, "timed out", [&] { Commit(Delete(7)); }));
  EXPECT_EQ(CountVectorFiles(), 5U);
}

TEST_F(TableChangeTest, ACommitThatCannotBeSyncedIsNotAcknowledged) {
  Commit(Insert(Begin(), {1, 2}));
  const auto fail = [](const std::string&, std::string_view) -> bool {
    throw Error(ErrorCode::kDiskFull, "could not sync");
  };
  store_->next_put = fail;
  EXPECT_TRUE(FailsWith(ErrorCode::kDiskFull, "sync", [&] { Commit(Delete(1)); }));
  EXPECT_EQ(CountVectorFiles(), 0U);

  store_->next_put = [&](const std::string& key, std::string_view bytes) {
    store_->next_put = fail;
    return LocalStore()->PutIfAbsent(key, bytes) && fail(key, bytes);
  };
  EXPECT_TRUE(FailsWith(ErrorCode::kDiskFull, "sync", [&] { Commit(Delete(1)); }));
  EXPECT_THAT(Values(Newest()), ElementsAre(2));
}

TEST_F(TableChangeTest, OwnershipComesAndGoes) {
  ChangeRequest adopt = Set("carbonlake.owner.timeline", "1");
  adopt.commit.ownership = delta::Ownership::kManage;
  Commit(std::move(adopt));
  const delta::TableState adopted = Newest()->state();
  const delta::Metadata& metadata = adopted.definition->metadata;
  EXPECT_EQ(*metadata.Property(delta::kTimestampsFromVersion), "1");
  EXPECT_EQ(*metadata.Property(delta::kTimestampsFromMillis),
            Cat(adopted.in_commit_timestamp_millis));
  EXPECT_GT(adopted.in_commit_timestamp_millis,
            store_->Stat(delta::CommitKey(table_.key, 0))->modified_micros / 1000);
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "carbonlakeManaged", [&] { Commit(Begin()); }));

  delta::WriteCheckpoint(table_, adopted, 0);
  cache::Clear();
  EXPECT_EQ(Newest()->state().in_commit_timestamp_millis, adopted.in_commit_timestamp_millis);

  ChangeRequest release = Begin();
  release.commit.ownership = delta::Ownership::kRelease;
  EXPECT_THAT(Commit(std::move(release)).actions, Not(HasSubstr("inCommitTimestamp")));
  EXPECT_EQ(Newest()->state().definition->protocol, delta::Protocol());
  EXPECT_TRUE(Newest()->state().definition->metadata.configuration.empty());
}

TEST_F(TableChangeTest, CheckpointsKeepWhatVacuumAndStreamsNeed) {
  constexpr int64_t kHourMillis = 3'600'000;
  const int64_t now = delta::NowMillis();
  const auto tombstone = [&](std::string_view path, int hours_ago) {
    return Cat(R"({"remove":{"path":")", path, R"(","dataChange":true,"deletionTimestamp":)",
               now - hours_ago * kHourMillis, "}}\n");
  };
  const auto checkpoint = [&] {
    const delta::TableState state = Newest()->state();
    delta::WriteCheckpoint(table_, state, now);
    for (int64_t v = 0; v < state.version; ++v) store_->Delete(delta::CommitKey(table_.key, v));
    cache::Clear();
    const auto segment = delta::ListLog(*store_, table_.key).Select(-1, table_.key);
    EXPECT_EQ(segment.checkpoint_version, state.version);
    auto [tombstones, actions] = delta::ReadRetainedActions(table_, segment, state, now);
    for (const delta::Tombstone& each : tombstones) {
      actions.push_back(Cat(each.path, each.deletion_vector ? " with a vector" : ""));
    }
    return actions;
  };
  Commit(Insert(Set("delta.deletedFileRetentionDuration", "INTERVAL 1 day 2 hours"), {1, 2}));
  const Version whole = Newest();
  Commit(Delete(1));
  Write(tombstone("recent", 25) + tombstone("expired", 27) +
        R"({"txn":{"appId":"a","version":1}}
           {"txn":{"appId":"b","version":1}}
           {"domainMetadata":{"domain":"kept","configuration":"{}","removed":false}}
           {"domainMetadata":{"domain":"dropped","configuration":"{}","removed":false}})");
  EXPECT_EQ(checkpoint().size(), 6U);
  EXPECT_THAT(Values(Newest()), ElementsAre(2));

  Write(R"({"txn":{"appId":"a","version":2}}
           {"domainMetadata":{"domain":"dropped","configuration":"{}","removed":true}})");
  ChangeRequest restore = Begin();
  restore.restored = whole;
  Commit(std::move(restore));
  EXPECT_THAT(checkpoint(),
              ElementsAre(HasSubstr("kept"), HasSubstr(R"("a","version":2)"),
                          HasSubstr(R"("b","version":1)"), "recent", HasSubstr("with a vector")));
  EXPECT_THAT(Values(Newest()), ElementsAre(1, 2));
}

TEST_F(TableChangeTest, RowsThatOnlyMovedAreNoDifference) {
  std::vector<int64_t> values(60'000, 7);
  std::iota(values.begin() + 5, values.end(), 100);
  Commit(Insert(Insert(Begin(), values), {1, 2}));
  const Version before = Newest();
  ChangeRequest rewrite = Delete(1);
  rewrite.deletions.AddFile(*before, before->FileRows(0) > 2 ? 0 : 1);
  values[0] = 100;
  values[1] = 3;
  Commit(Insert(std::move(rewrite), values));

  const size_t limit = MemoryLimit();
  SetMemoryLimit(size_t{1} << 20);  // For three passes.
  const RowDifference difference = CompareRows(*before, *Newest(), {0, 1});
  SetMemoryLimit(limit);
  EXPECT_THAT(Values(difference.deleted), ElementsAre(1, 7, 7));
  EXPECT_THAT(Values(difference.inserted), ElementsAre(3, 100));
}

TEST(WriteRules, ComeFromTheFeaturesThatTheTableUses) {
  const auto rules = [](int64_t writer_version, const std::string& metadata, bool removes = false) {
    delta::TableDefinition table{.protocol = {1, writer_version}};
    table.metadata.configuration["delta.enableChangeDataFeed"] = "true";
    table.metadata.schema_json = R"({"fields":[{"name":"a","type":"long"},{"name":"s","type":{)"
                                 R"("fields":[{"name":"b","type":"long","metadata":{)" +
                                 metadata + "}}]}}]}";
    return delta::CheckWritable(table, removes, "/t");
  };
  using Kind = delta::Rule::Kind;
  EXPECT_THAT(rules(2, R"("delta.invariants":"{\"expression\":{\"expression\":\"s.b > 3\"}}")"),
              ElementsAre(delta::Rule{Kind::kInvariant, "s.b", 1, "s.b > 3"}));
  const std::string generated = R"("delta.generationExpression":"a + 1")";
  EXPECT_THAT(rules(4, generated), ElementsAre(delta::Rule{Kind::kGenerated, "s.b", 1, "a + 1"}));
  EXPECT_THAT(rules(2, generated, /*removes=*/true), ElementsAre());
  EXPECT_THAT(rules(6, ""), ElementsAre());
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "changeDataFeed", [&] { rules(4, "", true); }));
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "identityColumns",
                        [&] { rules(6, R"("delta.identity.start":1)"); }));
  EXPECT_TRUE(
      FailsWith(ErrorCode::kCorrupt, "invariant", [&] { rules(2, R"("delta.invariants":"{")"); }));
}

}  // namespace
}  // namespace carbonlake
