#pragma once

#include <cstddef>
#include <cstdint>

namespace carbonlake {

// One value of a row, in the member that its kind selects. It borrows its bytes. The C API's
// cl_value has the same layout, so a load's rows arrive without a copy.
struct Cell {
  using Wide __attribute__((aligned(8))) = __int128;

  struct Bytes {
    size_t size;
    const char* data;
  };

  union {
    int64_t int64;
    Wide int128;
    double real;
    Bytes bytes;
  };
  bool is_null;
};

}  // namespace carbonlake
