#include "core/store/data_directory.h"

#include <filesystem>
#include <string>

#include "unit/store/test_folder.h"

namespace carbonlake {
namespace {

class DataDirectoryTest : public testing::Test {
 protected:
  void SetUp() override { data_directory::Configure(folder_.path(), /*keep_journal=*/true); }
  void TearDown() override { data_directory::Configure("", /*keep_journal=*/false); }

  // Shows a temporary file as "~".
  static std::string Journal() {
    std::string paths;
    while (const auto path = data_directory::TakeChange()) {
      paths += (path->ends_with(".tmp") ? "~" : *path) + ' ';
    }
    return paths;
  }

  TestFolder folder_;
  ObjectStore& store_ = *LocalStore();
};

TEST_F(DataDirectoryTest, JournalsWhatIsCopiedInOrder) {
  const TestFolder outside;
  outside.Write("file", "x");
  store_.Create(folder_.Key("t/unfinished"))->Append("x");
  store_.Create(folder_.Key("t/p/data"))->Finish(/*durable=*/false);
  folder_.Write("t/.//./hint", "x");
  folder_.Write("t/pgsql_tmp_cache/file", "x");
  store_.Delete(folder_.Key("t/p/"));
  EXPECT_EQ(Journal(), "~ ~ t/p/data t/hint ~ t/hint ");

  store_.Delete(folder_.Key("t/p/data"));
  store_.Delete(folder_.Key("t/p/"));
  EXPECT_EQ(Journal(), "t/p/data t/p ");
  EXPECT_FALSE(store_.Children(folder_.Key("t/p")));
  EXPECT_FALSE(data_directory::RelativePath(folder_.path() + "2/file"));
  EXPECT_FALSE(data_directory::RelativePath(folder_.Key("t/../../file")));
}

TEST_F(DataDirectoryTest, KnowsBothSpellingsOfALink) {
  const TestFolder links;
  std::filesystem::create_directory_symlink(folder_.path(), links.Key("data"));
  data_directory::Configure(links.Key("data"), /*keep_journal=*/true);
  links.Write("data/a", "x");
  store_.Delete(std::filesystem::canonical(folder_.path()) / "b");
  EXPECT_EQ(Journal(), "a ~ a b ");
}

TEST_F(DataDirectoryTest, NoNameIsTooLongForABaseBackup) {
  const auto writer = store_.Create(folder_.Key(std::string(99, 'a')));
  EXPECT_EQ(store_.Children(folder_.path()).value().at(0).name.size(), 99U);
  EXPECT_TRUE(FailsWith(ErrorCode::kLimitExceeded, "cannot create file",
                        [&] { folder_.Write(std::string(100, 'a'), "x"); }));
  folder_.Write("pgsql_tmp/" + std::string(100, 'a'), "x");
}

}  // namespace
}  // namespace carbonlake
