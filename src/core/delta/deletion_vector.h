#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/row_mask.h"
#include "core/delta/actions.h"
#include "core/delta/positions.h"
#include "core/store/location.h"

namespace carbonlake::delta {

// The physical positions that `vector` deletes from a file of `num_rows` rows. Cached. Throws
// kCorrupt, naming the vector's file, unless its size, checksum, count and positions are all right.
// A remote file is taken to stay as it is while `stamp`, which names the table, does.
std::shared_ptr<const RowMask> ReadDeletionVector(const Location& table,
                                                  const DeletionVector& vector, uint64_t num_rows,
                                                  std::string_view stamp = {});

// Starts fetching what the same call of ReadDeletionVector() will read from a remote store.
void PrefetchDeletionVector(const Location& table, const DeletionVector& vector, uint64_t num_rows,
                            std::string_view stamp, StoreCounters* counters);

// The file that holds a vector. Empty for an inline one.
std::string VectorKey(std::string_view table_key, const DeletionVector& vector);

// Puts a commit's vectors side by side in a file in the table's folder. What it wrote is deleted
// with it, unless kept. Not thread-safe.
class VectorWriter {
 public:
  // A transaction id other than 0 becomes the first half of the UUID in the file's name, so that
  // one can tell whether a file that no commit names may yet get one.
  VectorWriter(Location table, uint64_t transaction_id)
      : table_(std::move(table)), transaction_id_(transaction_id) {}
  VectorWriter(const VectorWriter&) = delete;
  VectorWriter& operator=(const VectorWriter&) = delete;
  ~VectorWriter();

  std::shared_ptr<const DeletionVector> Write(const Positions& positions);

  // Makes the vectors so far readable, and durable.
  void Finish();

  void KeepFiles() noexcept { finished_keys_.clear(); }

 private:
  const Location table_;
  const uint64_t transaction_id_;
  std::unique_ptr<ObjectWriter> file_;
  std::string name_;  // Of the open file, as the log spells it.
  uint64_t size_bytes_ = 0;
  std::vector<std::string> finished_keys_;
};

}  // namespace carbonlake::delta
