// The committed rows of one Delta table that a transaction has deleted.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "core/base/cell.h"
#include "core/table/delta_snapshot.h"

namespace carbonlake {

// Files are known by their paths, so rows may come from several versions. Not thread-safe, but what
// it hands out never changes.
class Deletions {
 public:
  struct File {
    std::shared_ptr<const delta::AddFile> seen;   // As the first deletion found it.
    std::shared_ptr<delta::Positions> positions;  // Copied before a change, if shared.
  };
  using Files = std::unordered_map<const delta::AddFile*, File, delta::ByPath, delta::ByPath>;

  // Whether the row is new to the set.
  bool Add(const DeltaSnapshot& snapshot, int64_t row_id);

  // Adds the live rows of a file, and returns how many are new to the set.
  int64_t AddFile(const DeltaSnapshot& snapshot, size_t file);

  void Merge(const Deletions& other);
  bool Contains(const DeltaSnapshot& snapshot, int64_t row_id) const;

  // The index in `snapshot` of one of our files. Throws kConflict if it was removed or changed.
  static size_t Locate(const DeltaSnapshot& snapshot, const File& file);

  // `snapshot` without these rows. Throws as Locate() does.
  std::shared_ptr<const DeltaSnapshot> HideIn(const DeltaSnapshot& snapshot) const;

  // Hands over every surviving row of our files, which a commit will then remove whole. `copy`
  // gets a value for each field.
  void Rewrite(const DeltaSnapshot& snapshot, const std::function<void(const Cell*)>& copy);

  const Files& files() const { return files_; }
  int64_t count() const { return count_; }
  bool rewritten() const { return rewritten_; }
  int64_t num_copied() const { return num_copied_; }

 private:
  delta::Positions& Edit(const std::shared_ptr<const delta::AddFile>& file);
  int64_t AddPositions(const std::shared_ptr<const delta::AddFile>& file,
                       const delta::Positions& added);

  Files files_;
  int64_t count_ = 0;
  bool rewritten_ = false;
  int64_t num_copied_ = 0;
};

}  // namespace carbonlake
