#include "core/exec/selection.h"

#include "core/base/unpack.h"

namespace carbonlake::exec {

uint32_t SelectBits(const uint64_t* words, uint32_t count, uint32_t* positions) {
  uint32_t found = ListBits(words, count / 64, positions);
  for (uint32_t i = count / 64 * 64; i < count; ++i) {
    positions[found] = i;
    found += words[i / 64] >> (i % 64) & 1;
  }
  return found;
}

}  // namespace carbonlake::exec
