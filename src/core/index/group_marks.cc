#include "core/index/group_marks.h"

#include "core/base/packed.h"

namespace carbonlake {
namespace {

constexpr size_t kBlocksPerMark = 32;

uint64_t OffsetAt(std::string_view offsets, size_t index) {
  return LoadUnaligned<uint64_t>(offsets.data() + index * sizeof(uint64_t));
}

}  // namespace

std::string MarkBlocks(std::string_view contents) {
  // The first block starts where the offsets end.
  const size_t num_blocks = OffsetAt(contents, 0) / sizeof(uint64_t) - 1;
  std::string marks;
  for (size_t block = 0; block < num_blocks; block += kBlocksPerMark) {
    AppendRaw(marks, OffsetAt(contents, block));
  }
  AppendRaw(marks, OffsetAt(contents, num_blocks));
  return marks;
}

ByteRange StretchOfBlock(std::string_view marks, uint32_t block) {
  const size_t mark = block / kBlocksPerMark;
  if (mark + 2 > marks.size() / sizeof(uint64_t)) return {};
  const uint64_t begin_bytes = OffsetAt(marks, mark);
  const uint64_t end_bytes = OffsetAt(marks, mark + 1);
  return {begin_bytes, end_bytes > begin_bytes ? end_bytes - begin_bytes : 0};
}

}  // namespace carbonlake
