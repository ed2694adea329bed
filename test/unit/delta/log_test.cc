// Segments, replay, features and the commits that we write.
#include "core/delta/log.h"

#include "core/delta/commit.h"
#include "core/delta/features.h"
#include "core/delta/paths.h"
#include "unit/store/test_folder.h"

namespace carbonlake::delta {
namespace {

// Each name starts with a one-digit version, which is padded.
LogListing Listing(const std::vector<std::string>& names) {
  std::vector<FolderEntry> entries;
  entries.reserve(names.size());
  for (const std::string& name : names) entries.push_back({std::string(19, '0') + name});
  return LogListing(entries);
}

std::string Part(int version, int part, int parts) {
  return Cat(version, ".checkpoint.000000000", part, ".000000000", parts, ".parquet");
}

TEST(LogSegment, TakesTheNewestCompleteCheckpoint) {
  const LogListing listing =
      Listing({"2.checkpoint.parquet", "3.json", Part(3, 1, 2), Part(3, 2, 2), "4.json",
               Part(4, 1, 3), Part(4, 2, 2), Part(4, 3, 3), "5.json"});
  const LogSegment newest = listing.Select(-1, "/t");
  EXPECT_EQ(newest.version, 5);
  EXPECT_EQ(newest.checkpoint_version, 3);
  EXPECT_EQ(newest.checkpoint_names.size(), 2U);
  EXPECT_EQ(listing.Select(2, "/t").checkpoint_version, 2);
  EXPECT_TRUE(
      FailsWith(ErrorCode::kInvalidArgument, "no longer", [&] { listing.Select(1, "/t"); }));
  EXPECT_TRUE(
      FailsWith(ErrorCode::kInvalidArgument, "no version 6", [&] { listing.Select(6, "/t"); }));
}

TEST(LogSegment, KnowsV2NamesAndIgnoresTheRest) {
  const std::string uuid = "80a083e8-7026-4e79-81be-64bd76c43a11";
  EXPECT_EQ(Listing({"1.checkpoint." + uuid + ".json"}).Select(-1, "/t").version, 1);
  EXPECT_TRUE(Listing({"1.crc", "1.json.tmp", "1." + uuid + ".json", Part(1, 0, 1),
                       "1.00000000000000000003.compacted.json", "11.json"})
                  .empty());
}

TEST(LogSegment, AGapIsAnError) {
  const auto select = [](const std::vector<std::string>& names) {
    return [names] { Listing(names).Select(-1, "/t"); };
  };
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "version 1 is missing", select({"0.json", "2.json"})));
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "version 0 is missing", select({"1.json"})));
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "version 2 is missing",
                        select({"1.checkpoint.parquet", "3.json"})));
  EXPECT_TRUE(FailsWith(ErrorCode::kNotFound, "is empty", select({})));
}

Field Column(const std::string& name, TypeId id, bool nullable = true) {
  return {.name = name, .type = Type::Of(id), .nullable = nullable, .physical_name = name};
}

TableState Apply(const TableState* base, const std::vector<std::string>& commits) {
  Replay replay("/t", base);
  for (const std::string& text : commits) replay.AddCommit(ParseActions(text, "/t/commit"));
  return std::move(replay).Finish((base != nullptr ? base->version : -1) + std::ssize(commits));
}

TableState Create(const Schema& schema = {Column("a", TypeId::kInt64)}, bool managed = true) {
  return Apply(nullptr, {FormatCommit("/t", nullptr,
                                      {.now_millis = 100,
                                       .ownership = managed ? Ownership::kManage : Ownership::kKeep,
                                       .schema = schema})});
}

std::string Action(std::string_view name, std::string_view path, std::string_view vector = "") {
  const std::string descriptor =
      Cat(R"(,"deletionVector":{"storageType":"u","offset":1,"sizeInBytes":1,"cardinality":1,)",
          R"("pathOrInlineDv":")", vector, "\"}");
  return Cat("{\"", name, R"(":{"size":1,"path":")", path, '"', vector.empty() ? "" : descriptor,
             "}}\n");
}

std::string Files(const TableState& state) {
  std::string text;
  for (const auto& file : *state.files) {
    text +=
        Cat(file->path, file->deletion_vector ? file->deletion_vector->path_or_inline : "", ' ');
  }
  return text;
}

// The files after `commits`, which must not depend on how the replay is cut into steps.
std::string FilesAfter(const std::vector<std::string>& commits) {
  const TableState empty = Create();
  TableState stepwise = empty;
  for (const std::string& commit : commits) stepwise = Apply(&stepwise, {commit});
  EXPECT_EQ(Files(stepwise), Files(Apply(&empty, commits)));
  return Files(stepwise);
}

TEST(Replay, ALogicalFileIsAPathAndAVector) {
  const std::string add = Action("add", "f");
  const std::string add_vector = Action("add", "f", "1");
  const std::string remove = Action("remove", "f");
  EXPECT_EQ(FilesAfter({add, add_vector + remove}), "f1 ");
  EXPECT_EQ(FilesAfter({add, remove + add_vector}), "f1 ");
  EXPECT_EQ(FilesAfter({add_vector, remove}), "f1 ");
  EXPECT_EQ(FilesAfter({add_vector, Action("remove", "f", "1")}), "");
  EXPECT_EQ(FilesAfter({add, add_vector}), "f1 ");
  EXPECT_EQ(FilesAfter({add, remove, add, add}), "f ");
}

TEST(Replay, SpellingsOfAPathAreOneFile) {
  EXPECT_EQ(FilesAfter({Action("add", "a%20b"), Action("remove", "a b")}), "");
  EXPECT_EQ(FilesAfter({Action("add", "/x/f"), Action("remove", "file:///x/f")}), "");
  EXPECT_EQ(FilesAfter({Action("add", "a+b"), Action("remove", "a%20b")}), "a+b ");
}

TEST(Replay, TheOrderOfFilesDoesNotDependOnTheirHistory) {
  const std::string files =
      FilesAfter({Action("add", "c"), Action("add", "a"), Action("add", "b")});
  EXPECT_EQ(files.size(), 6U);
  EXPECT_EQ(FilesAfter({Action("add", "b") + Action("add", "a"), Action("add", "c")}), files);
}

TEST(Replay, DamageNamesTheFileAndTheLine) {
  const std::string good = Action("add", "f");
  for (const std::string& bad :
       {good.substr(0, 20), std::string("{}{}"), std::string("[]"), std::string(R"({"add":5})"),
        std::string(R"({"add":{"path":"f"}})"), std::string(R"({"add":nul})"),
        std::string("{\"a\":\"\xFF\"}")}) {
    EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "commit\" is damaged at line 2", [&] {
      Apply(nullptr, {good + bad});
    })) << bad.substr(0, 40);
  }
  const std::string deep = "{\"a\":" + std::string(5000, '[') + std::string(5000, ']') + '}';
  EXPECT_TRUE(FailsWith(ErrorCode::kLimitExceeded, "line 2 of Delta log file",
                        [&] { Apply(nullptr, {good + deep}); }));
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "is empty", [] { Apply(nullptr, {"\n"}); }));
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "no protocol", [&] { Apply(nullptr, {good}); }));
  EXPECT_EQ(FilesAfter({R"({"future":{"n":123456789012345678901234567890}})"
                        "\r\n\n" +
                        good}),
            "f ");
}

TEST(Paths, AreDecodedOnce) {
  EXPECT_EQ(ResolvePath("/t%41", "k=a%2520+b/f"), "/t%41/k=a%20+b/f");
  EXPECT_EQ(ResolvePath("/t", "k=10:30/f"), "/t/k=10:30/f");
  EXPECT_EQ(ResolvePath("/t", "/other/a%20b"), "/other/a b");
  EXPECT_EQ(ResolvePath("/t", "file:/other/a%20b"), "/other/a b");
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "invalid path", [] { ResolvePath("/t", "a%00b"); }));
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "s3", [] { ResolvePath("/t", "s3://b/f"); }));
}

TEST(Features, GateReadingAndWritingSeparately) {
  const Protocol writers_only{1, 7, {}, {"rowTracking"}};
  EXPECT_NO_THROW(CheckReadable(writers_only, "/t"));
  const auto refuses = [](auto check, const Protocol& protocol, std::string_view text) {
    return FailsWith(ErrorCode::kUnsupported, text, [&] { check(protocol, "/t"); });
  };
  EXPECT_TRUE(refuses(CheckWritable, writers_only, "writer feature \"rowTracking\""));
  EXPECT_TRUE(refuses(CheckWritable, {1, 8}, "writer version 8"));
  EXPECT_TRUE(refuses(CheckReadable, {3, 7, {"catalogManaged"}}, "\"catalogManaged\""));
  EXPECT_TRUE(refuses(CheckReadable, {4, 7}, "reader version 4"));
}

TEST(Commit, AsksForNoMoreFeaturesThanItNeeds) {
  const std::string managed(kManagedFeature);
  EXPECT_EQ(Create().definition->protocol, (Protocol{1, 7, {}, {"inCommitTimestamp", managed}}));
  const Schema strict = {Column("t", TypeId::kTimestampNtz, /*nullable=*/false)};
  EXPECT_EQ(
      Create(strict).definition->protocol,
      (Protocol{
          3, 7, {"timestampNtz"}, {"inCommitTimestamp", managed, "invariants", "timestampNtz"}}));
  EXPECT_EQ(Create({Column("a", TypeId::kInt64, false)}, false).definition->protocol,
            (Protocol{1, 2}));
  EXPECT_EQ(Create(strict, false).definition->protocol,
            (Protocol{3, 7, {"timestampNtz"}, {"appendOnly", "invariants", "timestampNtz"}}));
}

TEST(Commit, TheSchemaComesBack) {
  Field element = Column("element", TypeId::kStruct);
  element.type.children = {Column("x \"y\"\n", TypeId::kString, false)};
  element.type.children[0].pg_type = "pg_catalog.uuid";
  Schema schema = {Column("list", TypeId::kList), Column("d", TypeId::kDecimal)};
  schema[0].type.children = {element};
  schema[1].type = Type::Decimal(38, 9);
  EXPECT_EQ(Create(schema).definition->schema, schema);
}

TEST(Commit, RefusesWhatDeltaCannotHold) {
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "\"u\" has type uuid",
                        [] { Create({Column("u", TypeId::kUuid)}); }));
  EXPECT_TRUE(FailsWith(ErrorCode::kInvalidArgument, "differ only in case", [] {
    Create({Column("Été", TypeId::kDate), Column("étÉ", TypeId::kDate)});
  }));
  EXPECT_TRUE(FailsWith(ErrorCode::kInvalidArgument, "UTF-8",
                        [] { Create({Column("\xE9", TypeId::kDate)}); }));
}

TEST(Commit, TimeNeverStepsBack) {
  TableState state = Create();
  for (const char* path : {"z", "y"}) {
    Commit commit{.now_millis = 5};
    commit.adds.push_back({.path = path, .modified_millis = 5});
    const std::string text = FormatCommit("/t", &state, commit);
    EXPECT_TRUE(text.starts_with(R"({"commitInfo":{"inCommitTimestamp":)"));
    state = Apply(&state, {text});
  }
  EXPECT_EQ(state.in_commit_timestamp_millis, 102);
  EXPECT_EQ(Files(state), "z y ");
}

TEST(Commit, ARemoveRepeatsTheVector) {
  const TableState empty = Create();
  const TableState full = Apply(&empty, {Action("add", "a%20b", "1") + Action("add", "c")});
  EXPECT_EQ(Files(Apply(&full, {FormatCommit("/t", &full, {.removes = *full.files})})), "");
}

TEST(Commit, PublishingIsIdempotent) {
  const TestFolder folder;
  PublishCommit(folder.location(), 0, "one");
  PublishCommit(folder.location(), 0, "one");
  EXPECT_TRUE(FailsWith(ErrorCode::kConflict, "version 0",
                        [&] { PublishCommit(folder.location(), 0, "two"); }));
  EXPECT_EQ(LocalStore()->List(folder.path(), true, "").size(), 1U);
}

}  // namespace
}  // namespace carbonlake::delta
