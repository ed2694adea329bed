// A list, map or struct travels through the core as one string of bytes, laid out by its type:
//
//   list    u32 count, then an item for each element
//   map     u32 count, then an item for each key and its value in turn
//   struct  an item for each field
//   item    a byte, 0 for NULL; or 1 and then the value: a nested one as above, or by its kind an
//           int64, an Int128, a double, or a u32 length and the bytes
//
// Numbers are little-endian and unaligned. The form exists in memory and temporary files only:
// data files store nested values column by column.
#pragma once

#include <string>
#include <string_view>

#include "core/base/buffer.h"

namespace carbonlake {

template <typename T>
void AppendRaw(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

// Consumes a T from the front of packed bytes, which we made ourselves.
template <typename T>
T TakeRaw(std::string_view& in) {
  const T value = LoadUnaligned<T>(in.data());
  in.remove_prefix(sizeof(T));
  return value;
}

}  // namespace carbonlake
