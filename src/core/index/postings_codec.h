// A posting: the rows of one blocklet that hold one value, as gaps, runs or a bitmap.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace carbonlake {

// `rows` ascend, and there is at least one.
void EncodePosting(std::span<const uint32_t> rows, std::string* out);

// These throw kCorrupt if the bytes are malformed, or name a row from `blocklet_rows` on.

// Appends the rows, in ascending order.
void ListPosting(std::string_view posting, uint32_t blocklet_rows, std::vector<uint32_t>* rows);

// Sets the rows' bits. `words` has `blocklet_rows` of them.
void MarkPosting(std::string_view posting, uint32_t blocklet_rows, std::span<uint64_t> words);

// Appends the positions of the bits that are set.
void ListBits(std::span<const uint64_t> words, std::vector<uint32_t>* rows);

}  // namespace carbonlake
