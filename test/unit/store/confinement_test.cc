#include "core/store/confinement.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/delta/paths.h"
#include "unit/store/test_folder.h"

namespace carbonlake {
namespace {

bool IsRefused(const std::string& folder, const std::string& uri) {
  return FailsWith(ErrorCode::kPermissionDenied, "permission denied",
                   [&] { delta::ResolvePath(folder, uri); });
}

TEST(Confinement, KeepsALogsPathsInTheFolder) {
  for (const std::string table : {"/absent/t", "s3://server@bucket/absent/t"}) {
    const std::string folder = Confine(table);
    EXPECT_EQ(Confine(folder), folder);
    EXPECT_EQ(PlainKeys(folder), PlainKeys(table));
    for (const char* uri : {"a..b", "x/../a..b", "../t/a..b", "/absent/t/a..b"}) {
      EXPECT_EQ(delta::ResolvePath(folder, uri), JoinKey(folder, "a..b")) << uri;
    }
    for (const char* uri : {"..", "../t2/f", "%2e%2e/f", "a/../../f", "/absent/t2/f", "/../../f",
                            "/absent/t/.//./../f"}) {
      EXPECT_TRUE(IsRefused(folder, uri)) << uri;
      EXPECT_FALSE(IsRefused(table, uri)) << uri;
    }
    const std::string sidecars = JoinKey(folder, "_delta_log/_sidecars");
    EXPECT_EQ(delta::ResolvePath(sidecars, "../../f"), JoinKey(folder, "f"));
    EXPECT_TRUE(IsRefused(sidecars, "../../../f"));
  }
  EXPECT_TRUE(IsRefused(Confine("s3://server@bucket"), "s3://bucket2/f"));
}

TEST(Confinement, ShowsKeysPlainly) {
  EXPECT_EQ(PlainKeys(R"("s3://a%40.1:3@b/t/x@y" or "/t/.//./f" or s3://b/c@d)"),
            R"("s3://b/t/x@y" or "/t/f" or s3://b/c@d)");
}

TEST(Confinement, OpensNothingThroughALink) {
  const TestFolder folder;
  folder.Write("t/real/f", "x");
  std::filesystem::create_symlink("real", folder.Key("t/folder_link"));
  std::filesystem::create_symlink("f", folder.Key("t/real/file_link"));
  const auto opens = [](const std::string& key) { return close(OpenKey(key, O_RDONLY, 0)) == 0; };
  const std::string confined = Confine(folder.Key("t"));
  EXPECT_TRUE(opens(JoinKey(confined, "real/f")));
  for (const char* name : {"folder_link/f", "real/file_link"}) {
    EXPECT_TRUE(opens(JoinKey(folder.Key("t"), name)));
    EXPECT_FALSE(opens(JoinKey(confined, name)));
  }
  EXPECT_TRUE(FailsWith(ErrorCode::kPermissionDenied, "permission denied",
                        [&] { LocalStore()->Delete(JoinKey(confined, "folder_link/f")); }));
}

}  // namespace
}  // namespace carbonlake
