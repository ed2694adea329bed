// The live rows of some data files, written into new ones.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/store/spill_file.h"
#include "core/table/maintain/merge_policy.h"
#include "core/table/table_change.h"
#include "core/table/write/data_files.h"

namespace carbonlake {

// Counters that another process may watch. Any may be null.
struct RewriteProgress {
  int64_t* files = nullptr;
  int64_t* bytes = nullptr;
  int64_t* rows = nullptr;
};

// The new files are deleted with this object, unless a change of them may have committed. Not
// thread-safe.
class Rewrite {
 public:
  // Does the work. `origins` gets eight bytes for each row, which say where it came from.
  Rewrite(const DeltaSnapshot& snapshot, FileGroup files, const WriteOptions& options,
          std::shared_ptr<SpillFile> origins, const RewriteProgress& progress);

  // Makes the new files stand for what `newest` has of the old ones, by deleting from them the rows
  // that have been deleted since. False if that cannot be, or would need vectors that the table may
  // not have; the rewrite is then of no more use.
  bool CatchUp(const DeltaSnapshot& newest, bool use_vectors);

  // The old files that the latest version seen still has.
  delta::FileList OldFiles() const;

  // Adds the swap to `request`, and the files that its commit must keep to `added`.
  void AddTo(ChangeRequest* request, std::vector<std::shared_ptr<DataFile>>* added) const;

 private:
  struct Input {
    std::shared_ptr<const delta::AddFile> file;  // As last seen. Null once it is gone.
    std::unique_ptr<delta::Positions> skipped;   // Deleted before we read it.
    uint64_t first_row = 0;                      // Among the rows that were read, from all inputs.
    uint64_t num_rows = 0;
  };

  struct Output {
    std::shared_ptr<DataFile> file;
    bool full = false;
    std::shared_ptr<const delta::Positions> deleted;  // May be null.
  };

  void Write(const DeltaSnapshot& snapshot, const FileGroup& files, const WriteOptions& options,
             const RewriteProgress& progress);
  bool FindDeleted(const DeltaSnapshot& newest, RowMask* deleted) const;
  void DeleteFromOutputs(const RowMask& deleted);
  delta::AddFile Describe(const Output& output) const;

  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::shared_ptr<SpillFile> origins_;
  uint64_t origins_offset_bytes_;
  std::string run_;
  uint64_t file_size_bytes_;
};

}  // namespace carbonlake
