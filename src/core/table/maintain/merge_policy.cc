#include "core/table/maintain/merge_policy.h"

#include <algorithm>

namespace carbonlake {
namespace {

// Bounds the temporary space of one sort.
constexpr int64_t kMaxMergeBytes = int64_t{1} << 30;

size_t CountSurplus(std::span<const FileGroup> cells) {
  size_t surplus = 0;
  for (const FileGroup& cell : cells) {
    const auto num_small = std::ranges::count(cell, false, &FileFacts::full);
    surplus += std::max<ptrdiff_t>(num_small - 1, 0);
  }
  return surplus;
}

// How many of `files`, which ascend by weight, to merge from the front. May be 0.
size_t CountMergeable(std::span<const FileFacts> files, const MergePolicy& policy) {
  const int64_t max_bytes = std::min(policy.max_bytes, kMaxMergeBytes);
  size_t count = 0;
  int64_t lighter_bytes = 0;
  for (size_t i = 0; i < files.size() && files[i].weight_bytes <= max_bytes - lighter_bytes; ++i) {
    const bool grows =
        files[i].weight_bytes <= std::max(lighter_bytes * policy.max_ratio, policy.free_bytes);
    if (grows && i + 1 >= policy.min_files) count = i + 1;
    lighter_bytes += files[i].weight_bytes;
  }
  return count;
}

// Moves the files that are to be merged from `cell` to `out`.
void TakeMerges(FileGroup* cell, const MergePolicy& policy, std::vector<FileGroup>* out) {
  std::ranges::stable_sort(
      *cell, {}, [](const FileFacts& file) { return std::pair(file.full, file.weight_bytes); });
  std::span<const FileFacts> small(cell->begin(), std::ranges::find(*cell, true, &FileFacts::full));
  ptrdiff_t num_taken = 0;
  while (const size_t count = CountMergeable(small, policy)) {
    out->emplace_back(small.begin(), small.begin() + static_cast<ptrdiff_t>(count));
    small = small.subspan(count);
    num_taken += static_cast<ptrdiff_t>(count);
  }
  cell->erase(cell->begin(), cell->begin() + num_taken);
}

bool HasManyDeleted(const FileFacts& file, const MergePolicy& policy) {
  return file.num_deleted >= policy.min_deleted &&
         static_cast<double>(file.num_deleted) * 100 >=
             static_cast<double>(file.num_rows) * static_cast<double>(policy.deleted_percent);
}

}  // namespace

int64_t WeightBytes(std::span<const FileFacts> files) {
  int64_t total = 0;
  for (const FileFacts& file : files) {
    if (__builtin_add_overflow(total, file.weight_bytes, &total)) return INT64_MAX;
  }
  return total;
}

void AppendInBins(std::span<const FileFacts> files, int64_t max_bytes,
                  std::vector<FileGroup>* out) {
  int64_t room_bytes = -1;
  for (const FileFacts& file : files) {
    if (file.weight_bytes > room_bytes) {
      out->emplace_back();
      room_bytes = std::min(max_bytes, kMaxMergeBytes);
    }
    out->back().push_back(file);
    room_bytes -= file.weight_bytes;
  }
}

std::vector<FileGroup> ChooseMerges(std::span<const FileGroup> cells, const MergePolicy& policy) {
  const bool merges = CountSurplus(cells) >= policy.min_surplus;
  std::vector<FileGroup> groups;
  for (FileGroup cell : cells) {
    if (merges) TakeMerges(&cell, policy, &groups);
    std::erase_if(cell, [&](const FileFacts& file) {
      return !HasManyDeleted(file, policy) || file.weight_bytes > policy.max_bytes;
    });
    std::ranges::sort(cell, {}, &FileFacts::index);
    AppendInBins(cell, policy.max_bytes, &groups);
  }
  std::ranges::stable_sort(
      groups, {}, [](const FileGroup& group) { return WeightBytes(group) / std::ssize(group); });
  return groups;
}

}  // namespace carbonlake
