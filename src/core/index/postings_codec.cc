#include "core/index/postings_codec.h"

#include <algorithm>
#include <bit>

#include "core/index/section_bytes.h"

namespace carbonlake {
namespace {

using section::AppendVarint;
using section::Require;

enum PostingCode : char { kGaps = 0, kRuns = 1, kBitmap = 2 };

void EncodeGaps(std::span<const uint32_t> rows, std::string* out) {
  out->push_back(kGaps);
  uint32_t next = 0;
  for (const uint32_t row : rows) {
    AppendVarint(row - next, out);
    next = row + 1;
  }
}

void EncodeRuns(std::span<const uint32_t> rows, std::string* out) {
  out->push_back(kRuns);
  uint32_t next = 0;
  for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    while (end < rows.size() && rows[end] - rows[begin] == end - begin) ++end;
    AppendVarint(rows[begin] - next, out);
    AppendVarint(end - begin - 1, out);
    next = rows[end - 1] + 1;
  }
}

void EncodeBitmap(std::span<const uint32_t> rows, size_t size_bytes, std::string* out) {
  out->push_back(kBitmap);
  out->resize(out->size() + size_bytes);
  auto* bits = reinterpret_cast<uint8_t*>(out->data() + out->size() - size_bytes);
  for (const uint32_t row : rows) bits[row / 8] |= 1U << (row % 8);
}

// Calls `visit(begin, end)` for each run of a posting that is not a bitmap.
template <typename Visit>
void ForEachRun(std::string_view posting, uint32_t blocklet_rows, const Visit& visit) {
  section::ByteReader in(posting);
  const auto code = in.Read<char>();
  Require(code == kGaps || code == kRuns);
  for (uint64_t next = 0; !in.rest().empty();) {
    const uint64_t gap = in.ReadVarint();
    const uint64_t more = code == kRuns ? in.ReadVarint() : 0;
    Require((gap | more) <= UINT32_MAX && next + gap + more < blocklet_rows);
    visit(static_cast<uint32_t>(next + gap), static_cast<uint32_t>(next + gap + more + 1));
    next += gap + more + 1;
  }
}

// Calls `visit(index, word)` for each 64 bits of a bitmap posting.
template <typename Visit>
void ForEachWord(std::string_view posting, uint32_t blocklet_rows, const Visit& visit) {
  const std::string_view bits = posting.substr(1);
  Require(!bits.empty() && bits.back() != 0 &&
          (bits.size() - 1) * 8 + std::bit_width(static_cast<uint8_t>(bits.back())) <=
              blocklet_rows);
  const size_t whole_words = bits.size() / sizeof(uint64_t);
  for (size_t i = 0; i < whole_words; ++i) {
    visit(i, LoadUnaligned<uint64_t>(bits.data() + i * sizeof(uint64_t)));
  }
  uint64_t last = 0;
  if (bits.copy(reinterpret_cast<char*>(&last), sizeof(last), whole_words * sizeof(last)) > 0) {
    visit(whole_words, last);
  }
}

void ListWord(size_t index, uint64_t word, std::vector<uint32_t>* rows) {
  for (; word != 0; word &= word - 1) rows->push_back(index * 64 + std::countr_zero(word));
}

}  // namespace

void EncodePosting(std::span<const uint32_t> rows, std::string* out) {
  size_t num_runs = 1;
  for (size_t i = 1; i < rows.size(); ++i) num_runs += rows[i] != rows[i - 1] + 1 ? 1 : 0;
  const size_t num_varints = std::min(rows.size(), 2 * num_runs);
  // A bitmap is so much quicker to use that it may be twice as large.
  if (const size_t bitmap_bytes = rows.back() / 8 + 1; bitmap_bytes <= 2 * num_varints) {
    EncodeBitmap(rows, bitmap_bytes, out);
  } else if (num_varints < rows.size()) {
    EncodeRuns(rows, out);
  } else {
    EncodeGaps(rows, out);
  }
}

void ListPosting(std::string_view posting, uint32_t blocklet_rows, std::vector<uint32_t>* rows) {
  if (posting.starts_with(kBitmap)) {
    ForEachWord(posting, blocklet_rows, [&](size_t i, uint64_t word) { ListWord(i, word, rows); });
    return;
  }
  ForEachRun(posting, blocklet_rows, [&](uint32_t begin, uint32_t end) {
    for (uint32_t row = begin; row < end; ++row) rows->push_back(row);
  });
}

void MarkPosting(std::string_view posting, uint32_t blocklet_rows, std::span<uint64_t> words) {
  if (posting.starts_with(kBitmap)) {
    ForEachWord(posting, blocklet_rows, [&](size_t i, uint64_t word) { words[i] |= word; });
    return;
  }
  ForEachRun(posting, blocklet_rows, [&](uint32_t begin, uint32_t end) {
    while (begin < end) {
      const uint32_t count = std::min(end - begin, 64 - begin % 64);
      words[begin / 64] |= (~uint64_t{0} >> (64 - count)) << (begin % 64);
      begin += count;
    }
  });
}

void ListBits(std::span<const uint64_t> words, std::vector<uint32_t>* rows) {
  for (size_t i = 0; i < words.size(); ++i) ListWord(i, words[i], rows);
}

}  // namespace carbonlake
