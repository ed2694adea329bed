// A transaction's change to one Delta table, on its way to becoming a version.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/delta/commit.h"
#include "core/delta/conflicts.h"
#include "core/delta/deletion_vector.h"
#include "core/table/deletions.h"

namespace carbonlake {

// In the order of cl_isolation, which explains them.
enum class Isolation { kFiles, kWriteSerializable, kSerializable };

// See cl_change_request.
struct ChangeRequest {
  Location location;
  std::shared_ptr<const DeltaSnapshot> base;  // Null for a new table.
  Isolation isolation = Isolation::kFiles;
  uint64_t transaction_id = 0;

  // The description, the definition and the new files. An empty operation is derived.
  delta::Commit commit;

  bool remove_all = false;
  std::shared_ptr<const DeltaSnapshot> restored;
  Deletions deletions;

  // Files whose surviving rows are now in `commit.adds`, as after a compaction. It is a conflict if
  // one is gone, or has another deletion vector.
  delta::FileList swapped_out;
  // By index in `commit.adds`, the rows that are deleted from the start. May be short or hold null.
  std::vector<std::shared_ptr<const delta::Positions>> added_deletions;

  // Called as the change is destroyed, if it may have committed. Must not throw.
  std::function<void()> keep_added_files;
};

struct ChangeResult {
  std::string actions;
  SnapshotSummary table;  // After the commit.
  int64_t num_files = 0;
  bool enabled_vectors = false;
  bool checkpoint_due = false;
};

// Not thread-safe.
class TableChange {
 public:
  // Writes the deletion vectors. They are deleted with this object, unless kept.
  explicit TableChange(ChangeRequest request);
  ~TableChange();

  // The change as the version after `newest`, which is null for a new table. Throws kConflict if
  // it no longer fits.
  ChangeResult Format(const DeltaSnapshot* newest);

  // Puts it in the log, after whichever version is the newest by then.
  ChangeResult Commit();

  void KeepFiles() noexcept { may_have_committed_ = true; }
  bool may_have_committed() const { return may_have_committed_; }

 private:
  // A file with deletions, and what takes its place: itself with a new vector, or nothing.
  struct Edit {
    const Deletions::File* file;
    std::shared_ptr<const delta::AddFile> replacement;
  };

  bool replaces_all() const { return request_.remove_all || request_.restored != nullptr; }
  void Describe();
  void PrepareEdits();
  void PrepareAddedVectors();
  void CheckConflicts(const DeltaSnapshot& newest);
  void ChooseFiles(const DeltaSnapshot& newest);
  void ChooseReplacedFiles(const DeltaSnapshot& newest);
  void Total(const DeltaSnapshot* newest, ChangeResult* result) const;
  std::shared_ptr<const DeltaSnapshot> OpenNewest() const;
  bool TryVersion(int64_t version, const std::string& actions);

  ChangeRequest request_;
  delta::VectorWriter vectors_;
  std::vector<Edit> edits_;
  int64_t checked_version_ = -1;  // Commits up to this one are known not to conflict.
  bool may_have_committed_ = false;
};

}  // namespace carbonlake
