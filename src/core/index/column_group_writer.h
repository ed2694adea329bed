// Writes the row-major copy of some columns of a file.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/index/block_codec.h"
#include "core/parquet/write/file_writer.h"

namespace carbonlake {

// Not thread-safe.
class ColumnGroupWriter {
 public:
  // `fields` are positions of scalars in `schema`.
  ColumnGroupWriter(const Schema& schema, std::vector<int> fields, parquet::Codec codec);

  // Returns the contents of the blocklet's kGroupRows section. Works on threads.
  std::string EncodeBlocklet(std::span<const parquet::PageRows> pages);

  // For the kColumnGroups section, after the last blocklet.
  const std::string& description() const { return description_; }

  // Empty if there is none. It is learnt from the first blocklet.
  std::string_view dictionary() const {
    return compressor_ ? compressor_->dictionary() : std::string_view();
  }

 private:
  std::vector<int> fields_;
  parquet::Codec codec_;
  std::string description_;
  std::optional<BlockCompressor> compressor_;
};

}  // namespace carbonlake
