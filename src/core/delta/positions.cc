#include "core/delta/positions.h"

#include <roaring/roaring.h>

#include <algorithm>
#include <array>
#include <new>

#include "core/base/error.h"
#include "core/base/threads.h"

namespace carbonlake::delta {
namespace {

constexpr uint32_t kPositionsPerStep = 4096;

roaring_bitmap_t* NotNull(roaring_bitmap_t* bitmap) {
  if (bitmap == nullptr) throw std::bad_alloc();
  return bitmap;
}

void CheckRows(uint64_t num_rows) {
  if (num_rows <= Positions::kLimit) return;
  throw Error(ErrorCode::kLimitExceeded,
              Cat("cannot delete rows from a data file of over ", Positions::kLimit, " rows"));
}

}  // namespace

Positions::Positions() : bitmap_(NotNull(roaring_bitmap_create())) {}
Positions::Positions(const Positions& other)
    : bitmap_(NotNull(roaring_bitmap_copy(other.bitmap_))) {}
Positions::~Positions() { roaring_bitmap_free(bitmap_); }

bool Positions::Add(uint64_t position) {
  CheckRows(position + 1);
  return roaring_bitmap_add_checked(bitmap_, static_cast<uint32_t>(position));
}

void Positions::AddFirst(uint64_t num_rows) {
  CheckRows(num_rows);
  if (num_rows > 0) {
    roaring_bitmap_add_range_closed(bitmap_, 0, static_cast<uint32_t>(num_rows - 1));
  }
}

void Positions::Add(const RowMask& mask, uint64_t num_rows) {
  CheckRows(num_rows);
  std::array<uint32_t, kPositionsPerStep + 1> found{};
  for (uint64_t begin = 0; begin < num_rows; begin += kPositionsPerStep) {
    const uint64_t end = std::min(num_rows, begin + kPositionsPerStep);
    if (!mask.MayIntersect(begin, end)) continue;
    CheckCancel();
    size_t count = 0;
    for (uint64_t row = begin; row < end; ++row) {
      found[count] = static_cast<uint32_t>(row);
      count += mask.Contains(row) ? 1 : 0;
    }
    roaring_bitmap_add_many(bitmap_, count, found.data());
  }
}

void Positions::Add(const Positions& other) { roaring_bitmap_or_inplace(bitmap_, other.bitmap_); }

void Positions::Remove(const Positions& other) {
  roaring_bitmap_andnot_inplace(bitmap_, other.bitmap_);
}

bool Positions::Contains(uint64_t position) const {
  return position < kLimit && roaring_bitmap_contains(bitmap_, static_cast<uint32_t>(position));
}

uint64_t Positions::count() const { return roaring_bitmap_get_cardinality(bitmap_); }

uint64_t Positions::end() const {
  return roaring_bitmap_is_empty(bitmap_) ? 0 : uint64_t{roaring_bitmap_maximum(bitmap_)} + 1;
}

void Positions::AddTo(RowMask* mask) const {
  roaring_uint32_iterator_t iterator;
  roaring_init_iterator(bitmap_, &iterator);
  std::array<uint32_t, kPositionsPerStep> step{};
  while (const uint32_t count = roaring_read_uint32_iterator(&iterator, step.data(), step.size())) {
    CheckCancel();
    for (uint32_t i = 0; i < count; ++i) mask->Add(step[i]);
  }
}

void Positions::Serialize(std::string* out) const {
  const Positions packed(*this);
  roaring_bitmap_run_optimize(packed.bitmap_);
  const size_t start = out->size();
  out->resize(start + roaring_bitmap_portable_size_in_bytes(packed.bitmap_));
  roaring_bitmap_portable_serialize(packed.bitmap_, out->data() + start);
}

}  // namespace carbonlake::delta
