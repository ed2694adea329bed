// Finds and deletes the files that a Delta table no longer needs.
#pragma once

#include <cstdint>
#include <vector>

#include "core/table/delta_snapshot.h"
#include "core/table/maintain/file_claims.h"
#include "core/table/maintain/table_folder.h"

namespace carbonlake {

// See cl_vacuum_rules.
struct VacuumRules {
  int64_t retain_millis = 0;
  int64_t log_retain_millis = 0;  // Unless the table's properties say.
  int64_t keep_version = INT64_MAX;
  bool is_only_writer = false;
  bool erases = false;
  bool dry_run = false;
  uint64_t next_transaction = 0;
  std::vector<uint64_t> running_transactions;
};

// Not thread-safe.
class Vacuum {
 public:
  // Lists the folder. Only what is in it now can be deleted.
  explicit Vacuum(Location table) : table_(std::move(table)), folder_(ListTableFolder(table_)) {}

  // `newest` was opened, and the transactions were looked up, after the listing. Deletes nothing.
  void Plan(const DeltaSnapshot& newest, VacuumRules rules);
  const std::vector<FolderFile>& doomed() const { return doomed_; }

  // Data files go before the log that explains them. `files_done` may be null.
  void Delete(int64_t* files_done);

 private:
  void PlanData(const FileClaims& claims);
  void PlanLog(int64_t first_version);
  bool IsOrphan(const FolderFile& file) const;
  bool IsAbandoned(const FolderFile& file) const;
  bool IsDataFile(const FolderFile& file) const;
  int64_t CutoffMillis(int64_t retain_millis) const;

  const Location table_;
  const TableFolder folder_;
  VacuumRules rules_;
  int64_t now_millis_ = 0;
  int64_t orphan_cutoff_millis_ = 0;
  std::vector<FolderFile> doomed_;
  size_t num_data_files_ = 0;  // At the start of those. The rest are the log's.
};

}  // namespace carbonlake
