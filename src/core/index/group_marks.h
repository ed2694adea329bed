// The offsets of every so many blocks in a section of group rows. They lie near the footer, so that
// a remote block can be asked for together with its own offset. docs/format.md specifies the bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/store/object_store.h"

namespace carbonlake {

// The marks for a section's contents.
std::string MarkBlocks(std::string_view contents);

// The contents between the two marks around a block. Empty if the marks do not tell.
ByteRange StretchOfBlock(std::string_view marks, uint32_t block);

}  // namespace carbonlake
