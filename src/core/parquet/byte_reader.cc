#include "core/parquet/byte_reader.h"

namespace carbonlake::parquet {

void ThrowCorrupt(std::string_view cause) { throw Error(ErrorCode::kCorrupt, std::string(cause)); }

void ThrowTruncated() { throw Truncated(); }

}  // namespace carbonlake::parquet
