// SIMD kernels between packed and plain integers, chosen for the CPU at run time. No array needs
// alignment. Each may be read, and an output written, up to Buffer::kPaddingBytes past its end.
#pragma once

#include <cstddef>
#include <cstdint>

namespace carbonlake {

// Reads `count` values of `bit_width` bits, lowest bit first. T is unsigned and holds that many
// bits, at most 32.
template <typename T>
void UnpackBits(const char* in, int bit_width, size_t count, T* out);

// Sets out[i] to out[i - 1] + min_delta + the i-th packed value, wrapping; out[-1] must be set.
// T is uint32_t or uint64_t, and `bit_width` at most 64.
template <typename T>
void UnpackDeltas(const char* in, int bit_width, size_t count, T min_delta, T* out);

struct IntegerRange {
  int64_t min;
  int64_t max;
};

// The range of at least one T: int32_t, int64_t, or unsigned of up to 32 bits.
template <typename T>
IntegerRange FindRange(const void* in, size_t count);

// Sets `out` to each T less `base`, as unsigned integers of `width_bytes`, which must hold them.
// T is int32_t or int64_t, and the width 1, 2 or 4.
template <typename T>
void NarrowIntegers(const void* in, size_t count, T base, int width_bytes, void* out);

// The reverse: adds `base` to unsigned integers of 1, 2 or 4 bytes. T is uint32_t or int64_t.
template <typename T>
void WidenIntegers(const void* in, int width_bytes, size_t count, T base, T* out);

// The same for the integers of 1 or 2 bytes at `first` plus each of the ascending `offsets`, in
// wrapping arithmetic. Quickest if these mostly lie close together.
template <typename T>
void GatherIntegers(const void* in, int width_bytes, uint32_t first, const uint32_t* offsets,
                    size_t count, T base, T* out);

// Writes the positions of the set bits of `count` words, lowest bit first, and returns their
// number.
uint32_t ListBits(const uint64_t* words, size_t count, uint32_t* positions);

// Zeroes each value whose flag, which is 0 or 1, is 0. Writes nothing past the end.
void ZeroInvalid(const uint8_t* valid, size_t count, int64_t* values);

}  // namespace carbonlake
