#include <sys/stat.h>
#include <unistd.h>

#include "unit/store/test_folder.h"

namespace carbonlake {
namespace {

class LocalStoreTest : public testing::Test {
 protected:
  std::string Names(bool recursive, const std::string& start_after = "") {
    std::string names;
    for (const ObjectInfo& object : store_.List(folder_.path(), recursive, start_after)) {
      names += object.key.substr(folder_.path().size()) + ' ';
    }
    return names;
  }

  unsigned Mode(std::string_view name) {
    struct stat status = {};
    stat(folder_.Key(name).c_str(), &status);
    return status.st_mode & 0777;
  }

  TestFolder folder_;
  ObjectStore& store_ = *LocalStore();
};

TEST_F(LocalStoreTest, AnObjectAppearsOnlyWhenFinished) {
  const std::string key = folder_.Key("a/b/file");
  auto writer = store_.Create(key);
  writer->Append("hello ");
  writer->Append("world");
  EXPECT_FALSE(store_.Stat(key));
  EXPECT_EQ(store_.Children(folder_.Key("a/b")).value().at(0).name[0], '.');
  const ObjectInfo object = writer->Finish(/*durable=*/true);
  EXPECT_EQ(object.version, store_.Stat(key).value().version);
  EXPECT_EQ(ReadObject(store_, object), "hello world");
  EXPECT_EQ(Names(true), "/a/b/file ");
}

TEST_F(LocalStoreTest, AnUnfinishedObjectLeavesNothing) {
  store_.Create(folder_.Key("file"))->Append("x");
  EXPECT_EQ(Names(true), "");
}

TEST_F(LocalStoreTest, NothingIsOverwritten) {
  const std::string key = folder_.Key("file");
  EXPECT_TRUE(store_.PutIfAbsent(key, "first"));
  EXPECT_FALSE(store_.PutIfAbsent(key, "second"));
  EXPECT_TRUE(FailsWith(ErrorCode::kAlreadyExists, key, [&] { store_.Create(key)->Finish(true); }));
  EXPECT_EQ(ReadObject(store_, store_.Stat(key).value()), "first");
  EXPECT_EQ(Names(true), "/file ");
}

TEST_F(LocalStoreTest, ListsInKeyOrder) {
  for (const char* name : {"b", "a/z", "a.x", "c"}) folder_.Write(name, "");
  EXPECT_EQ(Names(true), "/a.x /a/z /b /c ");
  EXPECT_EQ(Names(false), "/a.x /b /c ");
  EXPECT_EQ(Names(true, folder_.Key("a/z")), "/b /c ");
  EXPECT_TRUE(store_.List(folder_.Key("missing"), true, "").empty());
  EXPECT_FALSE(store_.Children(folder_.Key("b")));
  EXPECT_FALSE(store_.Stat(folder_.Key("a")));
}

TEST_F(LocalStoreTest, FailuresNameTheFile) {
  folder_.Write("short", "abc");
  std::string out(4, '\0');
  EXPECT_TRUE(FailsWith(ErrorCode::kCorrupt, "short\" is truncated",
                        [&] { store_.ReadAt(folder_.Key("short"), 0, out); }));
  EXPECT_TRUE(FailsWith(ErrorCode::kNotFound, "missing",
                        [&] { store_.ReadAt(folder_.Key("missing"), 0, out); }));
  EXPECT_TRUE(FailsWith(ErrorCode::kNotFound, "Not a directory",
                        [&] { store_.Create(folder_.Key("short/file")); }));
  EXPECT_NO_THROW(store_.Delete(folder_.Key("missing")));
}

TEST_F(LocalStoreTest, APipeDoesNotBlock) {
  const std::string key = folder_.Key("pipe");
  ASSERT_EQ(mkfifo(key.c_str(), 0600), 0);
  std::string out(1, '\0');
  EXPECT_TRUE(FailsWith(ErrorCode::kInvalidArgument, "regular file", [&] { store_.Stat(key); }));
  EXPECT_TRUE(FailsWith(ErrorCode::kIo, key, [&] { store_.ReadAt(key, 0, out); }));
  EXPECT_EQ(Names(true), "");
}

TEST_F(LocalStoreTest, ALoopOfLinksIsAnError) {
  ASSERT_EQ(symlink(".", folder_.Key("loop").c_str()), 0);
  EXPECT_TRUE(FailsWith(ErrorCode::kIo, "could not access", [&] { Names(true); }));
}

TEST_F(LocalStoreTest, PermissionsComeFromTheParentFolder) {
  const mode_t previous = umask(077);
  folder_.Write("private/file", "");
  chmod(folder_.path().c_str(), 0777);
  folder_.Write("shared/file", "");
  umask(previous);
  EXPECT_EQ(Mode("private"), 0700U);
  EXPECT_EQ(Mode("private/file"), 0600U);
  EXPECT_EQ(Mode("shared"), 0775U);
  EXPECT_EQ(Mode("shared/file"), 0664U);
}

TEST(Location, TakesPathsLiterallyAndDecodesUrls) {
  EXPECT_EQ(ParseLocation("/a%20b/c//").key, "/a%20b/c");
  EXPECT_EQ(ParseLocation("/").key, "/");
  for (const char* url : {"file:///a%20b+c", "file:/a%20b+c", "file://localhost/a%20b+c"}) {
    EXPECT_EQ(ParseLocation(url).key, "/a b+c");
  }
  EXPECT_TRUE(FailsWith(ErrorCode::kUnsupported, "gs://", [] { ParseLocation("gs://b/t"); }));
  EXPECT_TRUE(
      FailsWith(ErrorCode::kInvalidArgument, "needs a server", [] { ParseLocation("s3://b/t"); }));
  for (const char* bad : {"", "relative/path", "file://data/t", "file:///a%00b"}) {
    EXPECT_TRUE(FailsWith(ErrorCode::kInvalidArgument, bad, [&] { ParseLocation(bad); }));
  }
}

TEST(Location, PercentCodingHappensOnce) {
  EXPECT_EQ(PercentDecode("%2520 %zz %4 100%"), "%20 %zz %4 100%");
  EXPECT_EQ(PercentEncode("k=a b+%20:/é"), "k=a%20b%2B%2520%3A/%C3%A9");
}

}  // namespace
}  // namespace carbonlake
