// A decoded data page: compact, immutable, and readable at any position.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/base/vector.h"

namespace carbonlake::parquet {

// Has a slot for each pair of levels, so outside lists one for each row, NULL or not.
struct Page {
  enum class Form : uint8_t {
    kNulls,     // No values.
    kCodes,     // Positions in the chunk's dictionary, in which NULL is the last entry.
    kNarrowed,  // Integers that are `base` plus an unsigned slot.
    kPlain,     // int64_t, Int128 or double, zero for NULL.
    kBytes,     // Slots are the size + 1 bounds, as uint32_t, of the values in `bytes`.
  };

  Form form = Form::kNulls;
  uint8_t width_bytes = 0;  // Of a code or narrowed slot. With 0, all are `base`.
  uint32_t size = 0;
  int64_t base = 0;
  Buffer slots;
  Buffer bytes;
  Buffer validity;              // Only if there are NULLs among flat values.
  std::vector<uint32_t> unfit;  // Ascending slots whose values the wanted type cannot hold.

  // For assembling nested values. A kind of level that is always zero is left out.
  Buffer definition_levels;
  Buffer repetition_levels;
  std::vector<uint32_t> row_starts;  // The slots of repetition level 0.

  const uint8_t* valid() const { return validity.data<uint8_t>(); }

  // For kCodes and kNarrowed.
  int64_t IntegerAt(uint32_t slot) const {
    if (width_bytes == 1) return base + slots.data<uint8_t>()[slot];
    if (width_bytes == 2) return base + slots.data<uint16_t>()[slot];
    return width_bytes == 0 ? base : base + slots.data<uint32_t>()[slot];
  }

  std::string_view BytesAt(uint32_t slot) const {
    const uint32_t* bounds = slots.data<uint32_t>() + slot;
    return {bytes.data<char>() + bounds[0], bounds[1] - bounds[0]};
  }

  size_t memory_bytes() const;  // Of what it points to.
};

// Some of a page's slots: `first` plus each offset, in wrapping arithmetic, or without offsets the
// `count` from `first` on.
struct PageRun {
  const Page* page = nullptr;
  uint32_t first = 0;
  uint32_t count = 0;
  const uint32_t* offsets = nullptr;

  uint32_t slot(uint32_t i) const { return first + (offsets != nullptr ? offsets[i] : i); }
};

// Each fills run.count elements of `out`, and may overwrite Buffer::kPaddingBytes after them.

// For kCodes.
void CopyCodes(const PageRun& run, uint32_t* out);

// For the other forms. T holds the page's kind; strings are borrowed from the page.
template <typename T>
void CopyValues(const PageRun& run, T* out);
void CopyValidity(const PageRun& run, uint8_t* out);

}  // namespace carbonlake::parquet
