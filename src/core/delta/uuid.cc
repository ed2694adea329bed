#include "core/delta/uuid.h"

#include <sys/random.h>

#include "core/base/error.h"

namespace carbonlake::delta {

std::string RandomUuidBytes() {
  unsigned char bytes[16];
  if (getentropy(bytes, sizeof(bytes)) != 0) {
    throw Error(ErrorCode::kIo, "could not generate a UUID");
  }
  bytes[6] = (bytes[6] & 0x0F) | 0x40;
  bytes[8] = (bytes[8] & 0x3F) | 0x80;
  return {reinterpret_cast<const char*>(bytes), sizeof(bytes)};
}

}  // namespace carbonlake::delta
