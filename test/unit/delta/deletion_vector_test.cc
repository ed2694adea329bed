#include "core/delta/deletion_vector.h"

#include <libdeflate.h>
#include <roaring/roaring.h>

#include "core/base/memory.h"
#include "core/base/packed.h"
#include "unit/store/test_folder.h"

namespace carbonlake::delta {
namespace {

// The name and file of the protocol's example.
constexpr char kName[] = "ab^-aqEH.-t@S}K{vb[*k^";
constexpr char kFile[] = "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin";
constexpr uint64_t kRows = 200'000;
constexpr int64_t kDeleted = 3 + 1000;

// Row 0, two rows of a second container, and a run in a third.
std::string Bitmap() {
  roaring_bitmap_t* bitmap = roaring_bitmap_create();
  for (const uint32_t row : {0, 70'000, 70'002}) roaring_bitmap_add(bitmap, row);
  for (uint32_t row = 140'000; row < 141'000; ++row) roaring_bitmap_add(bitmap, row);
  roaring_bitmap_run_optimize(bitmap);
  std::string portable(roaring_bitmap_portable_size_in_bytes(bitmap), '\0');
  roaring_bitmap_portable_serialize(bitmap, portable.data());
  roaring_bitmap_free(bitmap);
  std::string bytes;
  AppendRaw<uint32_t>(bytes, 1681511377);
  AppendRaw<uint64_t>(bytes, 1);
  AppendRaw<uint32_t>(bytes, 0);
  return bytes + portable;
}

std::string Framed(const std::string& bitmap) {
  std::string bytes;
  AppendRaw(bytes, __builtin_bswap32(bitmap.size()));
  bytes += bitmap;
  AppendRaw(bytes, __builtin_bswap32(libdeflate_crc32(0, bitmap.data(), bitmap.size())));
  return bytes;
}

class DeletionVectorTest : public testing::Test {
 protected:
  std::shared_ptr<const RowMask> Read(const std::string& file, uint64_t num_rows = kRows) {
    cache::Clear();
    folder_.Write(kFile, file);
    return ReadDeletionVector(folder_.location(), vector_, num_rows);
  }

  testing::AssertionResult Refuses(const std::string& file, std::string_view cause,
                                   uint64_t num_rows = kRows) {
    return FailsWith(ErrorCode::kCorrupt, Cat(kFile, "\" is damaged: ", cause),
                     [&] { Read(file, num_rows); });
  }

  TestFolder folder_;
  const std::string bitmap_ = Bitmap();
  const std::string file_ = '\1' + Framed(bitmap_);
  DeletionVector vector_{'u', kName, 1, std::ssize(bitmap_), kDeleted};
};

TEST_F(DeletionVectorTest, ReadsRelativeAndAbsoluteFiles) {
  const auto mask = Read(file_);
  EXPECT_TRUE(mask->Contains(0) && mask->Contains(70'002) && mask->Contains(140'999));
  EXPECT_FALSE(mask->Contains(70'001) || mask->Contains(141'000));
  vector_.storage_type = 'p';
  vector_.path_or_inline = "file://" + folder_.Key(kFile);
  vector_.offset_bytes = 1 + Framed("other").size();
  EXPECT_EQ(Read('\1' + Framed("other") + Framed(bitmap_))->count(), uint64_t{kDeleted});
}

TEST_F(DeletionVectorTest, ReadsTheInlineExampleOfTheProtocol) {
  vector_ = {'i', "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L", {}, 40, 6};
  const auto mask = Read("");
  for (const uint64_t row : {3, 4, 7, 11, 18, 29}) EXPECT_TRUE(mask->Contains(row));
}

TEST_F(DeletionVectorTest, ChecksEverything) {
  std::string flipped = file_;
  flipped[file_.size() / 2] ^= 1;
  EXPECT_TRUE(Refuses(flipped, "its checksum"));
  EXPECT_TRUE(Refuses(file_.substr(0, file_.size() - 1), "it is truncated"));
  EXPECT_TRUE(Refuses('\2' + file_.substr(1), "unknown format"));
  EXPECT_TRUE(Refuses(file_, "it deletes row 140999", 140'999));
  ++vector_.cardinality;
  EXPECT_TRUE(Refuses(file_, "it deletes 1003 rows"));
  vector_.size_bytes = INT64_MAX;
  EXPECT_TRUE(Refuses(file_, "it is truncated"));
  LocalStore()->Delete(folder_.Key(kFile));
  EXPECT_TRUE(FailsWith(ErrorCode::kNotFound, kFile,
                        [&] { ReadDeletionVector(folder_.location(), vector_, kRows); }));
}

TEST_F(DeletionVectorTest, SurvivesAnyByteUnderAValidChecksum) {
  int refused = 0;
  for (size_t i = 0; i < bitmap_.size(); ++i) {
    std::string bitmap = bitmap_;
    bitmap[i] = static_cast<char>(~bitmap[i]);
    try {
      EXPECT_EQ(Read('\1' + Framed(bitmap))->count(), uint64_t{kDeleted});
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kCorrupt);
      ++refused;
    }
  }
  EXPECT_GT(refused, 20);
}

}  // namespace
}  // namespace carbonlake::delta
