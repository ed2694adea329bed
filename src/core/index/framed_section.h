// A large section of the index. Each kilobyte of it has a checksum, so any part can be read alone.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/parquet/file_reader.h"
#include "core/parquet/write/file_writer.h"

namespace carbonlake {

// Appends a section's contents to a file, with their checksums.
void AppendFrames(std::string_view contents, parquet::FileWriter* file);

// The file that an index is in.
struct IndexedObject {
  std::shared_ptr<ObjectStore> store;
  ObjectInfo info;

  void Read(uint64_t offset_bytes, std::span<char> out, parquet::ReadCounters* counters) const {
    store->Read(info, offset_bytes, out, parquet::CountRead(counters, out.size()));
  }
  void Prefetch(ByteRange range, parquet::ReadCounters* counters) const {
    store->Prefetch(info, {&range, 1}, parquet::CountRead(counters, 0));
  }
};

// Thread-safe.
class FramedSection {
 public:
  // The range is where the frames lie in the file.
  FramedSection(std::shared_ptr<const IndexedObject> object, uint64_t offset_bytes,
                uint64_t stored_bytes);

  const IndexedObject& object() const { return *object_; }
  uint64_t stored_bytes() const { return stored_bytes_; }
  uint64_t size_bytes() const;  // Of the contents.

  // Reads some of the contents into `buffer`, with one request. Throws kCorrupt if they are damaged
  // or out of range.
  std::string_view Read(uint64_t offset_bytes, uint64_t size_bytes, Buffer* buffer,
                        parquet::ReadCounters* counters) const;

  // Where the frames of some contents are in the file. Leaves out what is beyond the section.
  ByteRange StoredRange(uint64_t offset_bytes, uint64_t size_bytes) const;

  // Names, in the cache, what has been made from the contents at an offset. `tag` gives its type.
  std::string CacheKey(char tag, uint64_t offset_bytes) const;

 private:
  std::shared_ptr<const IndexedObject> object_;
  uint64_t offset_bytes_;
  uint64_t stored_bytes_;
  uint64_t id_;  // Never reused in this process.
};

}  // namespace carbonlake
