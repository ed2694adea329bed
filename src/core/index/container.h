// The Carbon index's container: a header, a directory and checksummed sections. docs/format.md
// specifies the bytes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/index/framed_section.h"

namespace carbonlake {

// Readers pass over types that they do not know.
enum class SectionType : uint32_t {
  kSortColumns = 1,
  kBlockletKeys = 2,
  kPageKeys = 3,   // One for each row group.
  kChecksums = 4,  // One for each leaf column.
  kValueIndexes = 5,
  kValueTree = 6,  // Framed. One for each value index.
  kColumnGroups = 7,
  kGroupDictionary = 8,  // Framed. At most one for each column group.
  kGroupRows = 9,        // Framed. One for each row group and column group.
  kGroupMarks = 10,      // One for each section of group rows.
};

// In the flags of kSortColumns.
inline constexpr uint32_t kSortedAcrossBlocklets = 1;

// A type, and a number whose meaning the type gives.
using SectionId = std::pair<SectionType, uint32_t>;

// As the directory stores it.
struct SectionEntry {
  SectionType type;
  uint32_t number;
  uint64_t offset_bytes;  // In the file.
  uint64_t size_bytes;
  uint32_t crc;  // Zero if framed.
  uint32_t flags;
};

// Not thread-safe.
class ContainerWriter {
 public:
  // Borrows `file`.
  explicit ContainerWriter(parquet::FileWriter* file) : file_(*file) {}

  // The bytes of a small section, which wait in memory until the end.
  std::string& Section(SectionId id) { return small_[id]; }

  // Writes a large section to the file now.
  void WriteFramed(SectionId id, std::string_view contents);

  // Appends the container to the file, whose page indexes are written, and finishes it durably.
  ObjectInfo Finish();

 private:
  parquet::FileWriter& file_;
  std::map<SectionId, std::string> small_;
  std::map<SectionId, SectionEntry> directory_;
};

// Thread-safe. Does not keep the file's reader alive.
class IndexContainer {
 public:
  // Fails and warns as CarbonIndex::Open() does.
  static std::optional<IndexContainer> Open(const parquet::FileReader& file,
                                            parquet::ReadCounters* counters);

  // Nothing if the section is absent. Throws kCorrupt if it is damaged.
  std::optional<std::string> Read(SectionId id, parquet::ReadCounters* counters) const;

  // Does no I/O. Nothing if the section is absent.
  std::optional<FramedSection> Framed(SectionId id) const;

  // The total size of the sections of one type.
  uint64_t SizeBytes(SectionType type) const;

  // Runs `function`, which reads the index. False, after a warning, if that finds damage.
  template <typename Function>
  bool Guarded(const Function& function) const {
    try {
      function();
      return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kCorrupt) throw;
      WarnOfDamage();
      return false;
    }
  }

  // Each row group's first position in the file, and then the number of rows.
  const std::vector<uint64_t>& first_rows() const { return first_rows_; }
  size_t num_row_groups() const { return first_rows_.size() - 1; }
  uint32_t num_rows(size_t row_group) const {
    return first_rows_.at(row_group + 1) - first_rows_[row_group];
  }

  const std::string& path() const { return object_->info.key; }
  size_t memory_bytes() const {
    return path().size() + head_.size() + directory_.size() * sizeof(SectionEntry);
  }

 private:
  explicit IndexContainer(const parquet::FileReader& file);

  bool Locate(std::string_view pointer);
  const SectionEntry* Find(SectionId id) const;
  std::string ReadBytes(uint64_t offset_bytes, uint64_t size_bytes,
                        parquet::ReadCounters* counters) const;
  void WarnOfDamage() const;

  std::shared_ptr<const IndexedObject> object_;
  uint64_t footer_offset_bytes_;
  std::vector<uint64_t> first_rows_ = {0};
  uint64_t offset_bytes_ = 0;
  uint64_t size_bytes_ = 0;
  std::string head_;                     // The container's first bytes.
  std::vector<SectionEntry> directory_;  // Ascending by type and number.
};

}  // namespace carbonlake
