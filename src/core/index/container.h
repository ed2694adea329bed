// The Carbon index's container: a header, a directory and checksummed sections, between a file's
// page indexes and its footer. docs/format.md specifies the bytes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/parquet/file_reader.h"
#include "core/parquet/write/file_writer.h"

namespace carbonlake {

// Readers pass over types that they do not know.
enum class SectionType : uint32_t {
  kSortColumns = 1,
  kBlockletKeys = 2,
  kPageKeys = 3,   // One for each row group.
  kChecksums = 4,  // One for each leaf column.
};

// In the flags of kSortColumns.
inline constexpr uint32_t kSortedAcrossBlocklets = 1;

// A type, and a number whose meaning the type gives.
using SectionId = std::pair<SectionType, uint32_t>;
using Sections = std::map<SectionId, std::string>;

// Appends the container to a file whose page indexes are written, and finishes it durably.
ObjectInfo FinishWithIndex(const Sections& sections, parquet::FileWriter* file);

// Thread-safe. Does not keep the file's reader alive.
class IndexContainer {
 public:
  // Fails and warns as CarbonIndex::Open() does.
  static std::optional<IndexContainer> Open(const parquet::FileReader& file,
                                            parquet::ReadCounters* counters);

  // Nothing if the section is absent or, after a warning, if its checksum is wrong.
  std::optional<std::string> Read(SectionId id, parquet::ReadCounters* counters) const;

  // The total size of the sections of one type.
  uint64_t SizeBytes(SectionType type) const;

  void WarnOfDamage() const;
  const std::string& path() const { return path_; }
  size_t memory_bytes() const { return path_.size() + directory_.size() * sizeof(Entry); }

  struct Entry {
    SectionType type;
    uint32_t number;
    uint64_t offset_bytes;  // From the start of the container.
    uint64_t size_bytes;
    uint32_t crc;
    uint32_t reserved;
  };

 private:
  explicit IndexContainer(const parquet::FileReader& file)
      : store_(file.store()), path_(file.object().key) {}

  bool Locate(std::string_view pointer, uint64_t footer_offset_bytes);
  std::string ReadBytes(uint64_t offset_bytes, uint64_t size_bytes,
                        parquet::ReadCounters* counters) const;

  std::shared_ptr<ObjectStore> store_;
  std::string path_;
  uint64_t offset_bytes_ = 0;
  uint64_t size_bytes_ = 0;
  std::vector<Entry> directory_;  // Ascending by type and number.
};

}  // namespace carbonlake
