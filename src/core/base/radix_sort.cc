#include "core/base/radix_sort.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/base/buffer.h"

namespace carbonlake {
namespace {

// Holding part of the key beside its position keeps the passes sequential.
struct SortEntry {
  uint64_t digits;
  uint32_t position;
};

// Entries whose keys agree on their first `depth_bytes` bytes.
struct Group {
  size_t begin;
  size_t end;
  size_t depth_bytes;
};

constexpr size_t kDigitBytes = 7;
constexpr size_t kInsertionSortEntries = 40;

// Seven bytes of the key, padded with zeros, then how many bytes remain, up to eight. The count
// puts "a" before "a\0", and tells whether there is more to compare.
uint64_t Digits(std::string_view key, size_t depth_bytes) {
  const size_t remaining = key.size() - depth_bytes;
  if (remaining == 0) return 0;
  const uint64_t bytes = __builtin_bswap64(LoadUnaligned<uint64_t>(key.data() + depth_bytes));
  const uint64_t kept = ~(~uint64_t{0} >> (8 * std::min(remaining, kDigitBytes)));
  return (bytes & kept) | std::min(remaining, kDigitBytes + 1);
}

bool KeyGoesOn(uint64_t digits) { return (digits & 0xff) > kDigitBytes; }

void InsertionSort(std::span<SortEntry> entries) {
  for (size_t i = 1; i < entries.size(); ++i) {
    const SortEntry entry = entries[i];
    size_t to = i;
    for (; to > 0 && entry.digits < entries[to - 1].digits; --to) entries[to] = entries[to - 1];
    entries[to] = entry;
  }
}

// Each level splits on the highest eight bits that vary, so there are at most eight levels.
void SortByDigits(std::span<SortEntry> entries, SortEntry* scratch,
                  const std::function<void()>& poll) {
  if (entries.size() <= kInsertionSortEntries) {
    InsertionSort(entries);
    return;
  }
  poll();
  uint64_t varying = 0;
  for (const SortEntry& entry : entries) varying |= entry.digits ^ entries[0].digits;
  if (varying == 0) return;
  const int shift = std::max(static_cast<int>(std::bit_width(varying)) - 8, 0);

  std::array<uint32_t, 256> next{};
  for (const SortEntry& entry : entries) ++next[(entry.digits >> shift) & 0xff];
  uint32_t total = 0;
  for (uint32_t& count : next) total += std::exchange(count, total);
  for (const SortEntry& entry : entries) scratch[next[(entry.digits >> shift) & 0xff]++] = entry;
  std::copy_n(scratch, entries.size(), entries.begin());
  if (shift == 0) return;

  uint32_t begin = 0;
  for (const uint32_t end : next) {
    if (end - begin > 1) SortByDigits(entries.subspan(begin, end - begin), scratch, poll);
    begin = end;
  }
}

std::vector<uint32_t> Positions(std::span<const SortEntry> entries) {
  std::vector<uint32_t> positions(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) positions[i] = entries[i].position;
  return positions;
}

}  // namespace

std::vector<uint32_t> SortedOrder(std::span<const uint64_t> keys,
                                  const std::function<void()>& poll) {
  Buffer memory;
  const std::span entries(memory.Reserve<SortEntry>(2 * keys.size()), keys.size());
  for (uint32_t i = 0; i < keys.size(); ++i) entries[i] = {keys[i], i};
  SortByDigits(entries, entries.data() + keys.size(), poll);
  return Positions(entries);
}

std::vector<uint32_t> SortedOrder(std::span<const std::string_view> keys,
                                  const std::function<void()>& poll) {
  Buffer memory;
  const std::span entries(memory.Reserve<SortEntry>(2 * keys.size()), keys.size());
  for (uint32_t i = 0; i < keys.size(); ++i) entries[i].position = i;

  // An explicit stack, because long equal keys would nest without bound.
  std::vector<Group> groups = {{0, keys.size(), 0}};
  while (!groups.empty()) {
    poll();
    const Group group = groups.back();
    groups.pop_back();
    const std::span part = entries.subspan(group.begin, group.end - group.begin);
    for (SortEntry& entry : part) entry.digits = Digits(keys[entry.position], group.depth_bytes);
    SortByDigits(part, entries.data() + keys.size(), poll);

    for (size_t begin = group.begin, end = begin; begin < group.end; begin = end) {
      while (end < group.end && entries[end].digits == entries[begin].digits) ++end;
      if (end - begin > 1 && KeyGoesOn(entries[begin].digits)) {
        groups.push_back({begin, end, group.depth_bytes + kDigitBytes});
      }
    }
  }
  return Positions(entries);
}

}  // namespace carbonlake
