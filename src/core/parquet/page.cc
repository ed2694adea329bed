#include "core/parquet/page.h"

#include <algorithm>

#include "core/base/unpack.h"

namespace carbonlake::parquet {
namespace {

// Sets out[i] to get(the run's i-th slot). Takes the run by value, so that stores cannot alias it.
template <typename T, typename Getter>
void GatherSlots(PageRun run, T* __restrict out, Getter get) {
#pragma GCC unroll 4
  for (size_t i = 0; i < run.count; ++i) out[i] = get(run.first + run.offsets[i]);
}

template <typename T>
void CopyArray(const PageRun& run, const T* from, T* out) {
  if (run.offsets == nullptr) {
    std::copy_n(from + run.first, run.count, out);
  } else {
    GatherSlots(run, out, [from](uint32_t slot) { return from[slot]; });
  }
}

template <typename Slot, typename T>
void GatherNarrowed(const PageRun& run, T base, T* out) {
  const Slot* slots = run.page->slots.data<Slot>();
  GatherSlots(run, out, [=](uint32_t slot) { return base + slots[slot]; });
}

// Whether four of the run's slots seldom span more than 16 bytes.
bool IsCrowded(const PageRun& run) {
  const uint64_t span = run.offsets[run.count - 1] - run.offsets[0];
  return span * run.page->width_bytes * 2 < uint64_t{run.count} * 5;
}

template <typename T>
void CopyNarrowed(const PageRun& run, T* out) {
  const Page& page = *run.page;
  const auto base = static_cast<T>(page.base);
  if (page.width_bytes == 0) {
    std::fill_n(out, run.count, base);
  } else if (run.offsets == nullptr) {
    const char* from = page.slots.data<char>() + size_t{run.first} * page.width_bytes;
    WidenIntegers(from, page.width_bytes, run.count, base, out);
  } else if (page.width_bytes <= 2 && IsCrowded(run)) {
    GatherIntegers(page.slots.data<char>(), page.width_bytes, run.first, run.offsets, run.count,
                   base, out);
  } else if (page.width_bytes == 1) {
    GatherNarrowed<uint8_t>(run, base, out);
  } else if (page.width_bytes == 2) {
    GatherNarrowed<uint16_t>(run, base, out);
  } else {
    GatherNarrowed<uint32_t>(run, base, out);
  }
}

void CopyIntegers(const PageRun& run, int64_t* out) {
  CopyNarrowed(run, out);
  const uint8_t* valid = run.page->valid();
  if (valid == nullptr) return;
  if (run.offsets == nullptr) return ZeroInvalid(valid + run.first, run.count, out);
  for (uint32_t i = 0; i < run.count; ++i) out[i] &= -int64_t{valid[run.first + run.offsets[i]]};
}

void CopyStrings(const PageRun& run, std::string_view* __restrict out) {
  const uint32_t* bounds = run.page->slots.data<uint32_t>();
  const char* bytes = run.page->bytes.data<char>();
  const auto get = [=](size_t slot) {
    return std::string_view(bytes + bounds[slot], bounds[slot + 1] - bounds[slot]);
  };
  if (run.offsets != nullptr) return GatherSlots(run, out, get);
  const size_t first = run.first;
  for (size_t i = 0, count = run.count; i < count; ++i) out[i] = get(first + i);
}

template <typename T>
T NullSlot() {
  static constexpr char kPadding[Buffer::kPaddingBytes] = {};
  if constexpr (KindOf<T>() == Kind::kBytes) {
    // NOLINTNEXTLINE(bugprone-string-constructor): empty, yet with padding to read past its end.
    return {kPadding, 0};
  } else {
    return 0;
  }
}

}  // namespace

size_t Page::memory_bytes() const {
  size_t total = (unfit.capacity() + row_starts.capacity()) * sizeof(uint32_t);
  for (const Buffer* buffer : {&slots, &bytes, &validity, &definition_levels, &repetition_levels}) {
    if (buffer->data<char>() != nullptr) total += buffer->capacity_bytes() + Buffer::kPaddingBytes;
  }
  return total;
}

void CopyCodes(const PageRun& run, uint32_t* out) { CopyNarrowed(run, out); }

template <typename T>
void CopyValues(const PageRun& run, T* out) {
  if (run.page->form == Page::Form::kNulls) {
    std::fill_n(out, run.count, NullSlot<T>());
  } else if constexpr (KindOf<T>() == Kind::kBytes) {
    CopyStrings(run, out);
  } else {
    if constexpr (KindOf<T>() == Kind::kInt64) {
      if (run.page->form == Page::Form::kNarrowed) return CopyIntegers(run, out);
    }
    CopyArray(run, run.page->slots.data<T>(), out);
  }
}

void CopyValidity(const PageRun& run, uint8_t* out) {
  if (run.page->valid() != nullptr) return CopyArray(run, run.page->valid(), out);
  std::fill_n(out, run.count, run.page->form == Page::Form::kNulls ? 0 : 1);
}

template void CopyValues(const PageRun&, int64_t*);
template void CopyValues(const PageRun&, Int128*);
template void CopyValues(const PageRun&, double*);
template void CopyValues(const PageRun&, std::string_view*);

}  // namespace carbonlake::parquet
