// Runs the corpus through the targets, with any compiler, and checks that fresh seeds still reach
// the parsers. If CARBONLAKE_FUZZ_SEEDS names a folder, they are left there.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/index/agreement.h"
#include "fuzz/targets.h"
#include "unit/table/write_fixture.h"

namespace carbonlake::fuzz {
namespace {

namespace fs = std::filesystem;

class Corpus : public testing::TestWithParam<fs::path> {};

TEST_P(Corpus, IsReadOrRefused) {
  const Target target = FindTarget(GetParam().filename().string());
  ASSERT_NE(target, nullptr);
  ASSERT_FALSE(fs::is_empty(GetParam()));
  for (const fs::path& path : fs::directory_iterator(GetParam())) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    EXPECT_NO_THROW(fuzz::Run(target, bytes.str())) << path;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Fuzz, Corpus,
    testing::ValuesIn(std::vector<fs::path>(fs::directory_iterator("test/fuzz/corpus"), {})),
    [](const auto& info) { return info.param.filename().string(); });

class FuzzSeeds : public WriteTest {
 protected:
  void WriteSeed(const std::string& name, const Type& type, int num_rows, int num_values) {
    schema_ = {Column("k", type), Column("n", TypeId::kInt32)};
    std::vector<Row> rows;
    for (int i = 0; i < num_rows; ++i) {
      const int number = i * 7 % num_values;
      const Value key = type.kind() == Kind::kBytes    ? Value(Cat("value ", number))
                        : type.kind() == Kind::kDouble ? Value(number / 4.0)
                                                       : Value(Int128{number});
      rows.push_back({i % 13 == 0 ? Value() : key, Int128{i % 5}});
    }
    const Files files = Write(rows);
    const auto file = Open(files.at(0)->object.key);
    const auto index = CarbonIndex::Open(*file, nullptr);
    ASSERT_NE(index, nullptr);
    EXPECT_TRUE(ValueIndexAgrees(*file, *index->value_indexes().at(0)));
    if (const char* folder = std::getenv("CARBONLAKE_FUZZ_SEEDS")) {
      fs::copy_file(files[0]->object.key, fs::path(folder) / name,
                    fs::copy_options::overwrite_existing);
    }
  }
};

TEST_F(FuzzSeeds, HaveEveryKindOfIndex) {
  options_.index_columns = {0};
  options_.blocklet_rows = 300;
  int count = 0;
  for (const Type& type : {Type::Of(TypeId::kInt64), Type::Of(TypeId::kString),
                           Type::Of(TypeId::kDouble), Type::Decimal(30, 2)}) {
    for (const auto& [num_rows, num_values] : {std::pair(40, 40), {400, 5}, {500, 499}}) {
      options_.codec = count % 5 == 4 ? parquet::Codec::kZstd : parquet::Codec::kUncompressed;
      options_.sort_columns = count % 2 == 0 ? std::vector{1, 0} : std::vector{1};
      options_.column_groups.assign(num_rows == 40 ? 1 : 0, {0, 1});
      WriteSeed(Cat("seed-", count++), type, num_rows, num_values);
    }
  }
}

}  // namespace
}  // namespace carbonlake::fuzz
