// Pending rows are held as records, one string of bytes each. Sorting, spilling, merging and
// fetching then touch a row once, not once for each column. A record is, unaligned:
//
//   u32 size, u64 arrival number
//   a bit for each field, set for NULL
//   the numbers, each as narrow as its type allows; zero for NULL
//   a u32 offset for the start of each string, and one for the end of the last
//   the strings
//
// Records exist in memory and temporary files only. Their memory must be readable
// Buffer::kPaddingBytes past its end.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "core/base/cell.h"
#include "core/base/vector.h"
#include "core/index/sort_key.h"

namespace carbonlake {

inline constexpr size_t kRecordHeaderBytes = sizeof(uint32_t) + sizeof(uint64_t);

inline uint32_t RecordSize(const char* record) { return LoadUnaligned<uint32_t>(record); }
inline uint64_t RecordArrival(const char* record) {
  return LoadUnaligned<uint64_t>(record + sizeof(uint32_t));
}

// Immutable and thread-safe.
class RowLayout {
 public:
  explicit RowLayout(const Schema& schema);

  // The size of the record for `row`. Throws kLimitExceeded if it cannot have one.
  size_t SizeBytes(const Cell* row) const;

  // Fills SizeBytes() bytes. Throws if a value does not fit its field.
  void Write(const Cell* row, uint64_t arrival, size_t size_bytes, char* record) const;

  // Sets a value for each field. Strings point into the record.
  void Read(const char* record, Cell* row) const;

  // Sets `out` to one field of some records. Strings point into the records.
  void ReadColumn(std::span<const char* const> records, int field, Vector* out) const;

  // The same in steps: StartColumn() makes room for `max_rows`, AppendColumn() adds some of them,
  // and EndColumn() drops the validity flags if no value is NULL.
  void StartColumn(int field, uint32_t max_rows, Vector* out) const;
  void AppendColumn(std::span<const char* const> records, int field, Vector* out) const;
  static void EndColumn(Vector* out);

  void AddToKey(const char* record, std::span<const int> fields, KeyBuilder* key) const;

  // What that adds to a key, unless it has zero bytes to escape.
  size_t KeyBytes(const Cell* row, std::span<const int> fields) const;

  // The memory that a record takes as part of flat vectors, less its size.
  size_t vector_overhead_bytes() const { return vector_overhead_bytes_; }

 private:
  // Doubles are stored as their bits, in k64.
  enum Width : uint8_t { k8, k16, k32, k64, k128, kString, kNumWidths };

  struct Slot {
    uint32_t field;
    uint32_t offset_bytes;
    Width width;
    Kind kind;
  };

  static Width WidthOf(const Type& type);
  template <typename Function>
  static void Visit(const Slot& slot, const Function& function);
  template <typename Stored>
  void WriteIntegers(Width width, const Cell* row, char* record) const;

  Schema schema_;
  std::vector<Slot> slots_;                             // By field.
  std::array<std::vector<Slot>, kNumWidths> by_width_;  // Loops over these do not branch on type.
  std::vector<uint32_t> required_;
  size_t fixed_bytes_ = 0;
  size_t vector_overhead_bytes_ = 0;
};

}  // namespace carbonlake
