// A large section of the index. Each kilobyte of it has a checksum, so any part can be read alone.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/parquet/file_reader.h"
#include "core/parquet/write/file_writer.h"

namespace carbonlake {

// Appends a section's contents to a file, with their checksums.
void AppendFrames(std::string_view contents, parquet::FileWriter* file);

// Thread-safe.
class FramedSection {
 public:
  // The range is where the frames lie in the file.
  FramedSection(std::shared_ptr<ObjectStore> store, std::string path, uint64_t offset_bytes,
                uint64_t stored_bytes);

  uint64_t stored_bytes() const { return stored_bytes_; }
  uint64_t size_bytes() const;  // Of the contents.

  // Reads some of the contents into `buffer`, with one request. Throws kCorrupt if they are damaged
  // or out of range.
  std::string_view Read(uint64_t offset_bytes, uint64_t size_bytes, Buffer* buffer,
                        parquet::ReadCounters* counters) const;

  // Names, in the cache, what has been made from the contents at an offset. `tag` gives its type.
  std::string CacheKey(char tag, uint64_t offset_bytes) const;

 private:
  std::shared_ptr<ObjectStore> store_;
  std::string path_;
  uint64_t offset_bytes_;
  uint64_t stored_bytes_;
  uint64_t id_;  // Never reused in this process.
};

}  // namespace carbonlake
