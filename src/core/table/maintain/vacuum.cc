#include "core/table/maintain/vacuum.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/checkpoint_writer.h"
#include "core/delta/commit.h"
#include "core/delta/conflicts.h"
#include "core/delta/features.h"
#include "core/delta/log_segment.h"
#include "core/delta/paths.h"
#include "core/delta/retention.h"
#include "core/delta/timeline.h"
#include "core/store/cached_objects.h"
#include "core/store/overlap.h"
#include "core/table/delta_tables.h"
#include "core/table/maintain/log_cleanup.h"

namespace carbonlake {
namespace {

// Object stores give times in whole seconds.
constexpr int64_t kClockStepMillis = 1000;

// The version that was the newest at a time; or -1 if the log does not reach that far back.
int64_t FindVersionAt(const DeltaSnapshot& newest, int64_t millis, int64_t now_millis) {
  if (millis >= now_millis) return newest.state().version;
  try {
    return delta::Timeline(newest.location(), newest.state(), "").VersionAt(millis, now_millis);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return -1;
  }
}

// The file of which this is Hadoop's checksum, or else the file itself.
FolderFile SubjectOf(FolderFile file) {
  constexpr std::string_view kSuffix = ".crc";
  const std::string_view name = file.name();
  if (name.size() > kSuffix.size() + 1 && name.starts_with('.') && name.ends_with(kSuffix)) {
    file.path.erase(file.path.size() - name.size(), 1);
    file.path.resize(file.path.size() - kSuffix.size());
  }
  return file;
}

}  // namespace

// Without retention, no clock is asked to agree with ours.
int64_t Vacuum::CutoffMillis(int64_t retain_millis) const {
  return retain_millis == 0 ? INT64_MAX - 1 : now_millis_ - retain_millis;
}

bool Vacuum::IsAbandoned(const FolderFile& file) const {
  const std::optional<int> writer = WriterOfTemporary(file.name());
  if (!writer) return false;
  if (rules_.erases) return true;
  if (rules_.is_only_writer && kill(*writer, 0) != 0 && errno == ESRCH) return true;
  return file.modified_millis <= CutoffMillis(std::max(rules_.retain_millis, delta::kDayMillis));
}

// Some engines give their files no extension.
bool Vacuum::IsDataFile(const FolderFile& file) const {
  const std::string_view name = file.name();
  if (name.starts_with('.') || name.starts_with('_')) return false;
  if (name.ends_with(".parquet")) return true;
  if (name.starts_with("deletion_vector_") && name.ends_with(".bin")) return true;
  std::array<char, 4> magic{};
  if (name.find('.') != std::string_view::npos || file.size_bytes < magic.size()) return false;
  try {
    table_.store->ReadAt(JoinKey(table_.key, file.path), 0, magic);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
  }
  return std::string_view(magic.data(), magic.size()) == "PAR1";
}

bool Vacuum::IsOrphan(const FolderFile& file) const {
  const std::optional<uint64_t> writer = TransactionOfFile(file.name());
  if (writer && std::ranges::binary_search(rules_.running_transactions, *writer)) return false;
  const bool has_ended = rules_.is_only_writer && writer && *writer < rules_.next_transaction;
  return (has_ended || file.modified_millis <= orphan_cutoff_millis_) && IsDataFile(file);
}

void Vacuum::PlanData(const FileClaims& claims) {
  for (const FolderFile& file : folder_.files) {
    CheckCancel();
    const FolderFile subject = SubjectOf(file);
    const FileClaims::Claim claim = claims.On(subject);
    if (claim == FileClaims::Claim::kNeeded) continue;
    if (claim == FileClaims::Claim::kExpired || IsOrphan(subject) || IsAbandoned(file)) {
      doomed_.push_back(file);
    }
  }
  num_data_files_ = doomed_.size();
}

void Vacuum::PlanLog(int64_t first_version) {
  const std::vector<FolderFile> files = ListLogFolder(table_);
  std::ranges::copy_if(files, std::back_inserter(doomed_),
                       [&](const FolderFile& file) { return IsAbandoned(file); });
  const int64_t sidecar_retain_millis =
      rules_.erases ? 0 : std::max(rules_.retain_millis, delta::kDayMillis);
  for (FolderFile& file :
       FindExpiredLogFiles(table_, files, first_version, CutoffMillis(sidecar_retain_millis))) {
    doomed_.push_back(std::move(file));
  }
}

void Vacuum::Plan(const DeltaSnapshot& newest, VacuumRules rules) {
  const delta::TableState& state = newest.state();
  const delta::Metadata& metadata = state.definition->metadata;
  // A feature that we do not know may need files that we would take for orphans.
  delta::CheckWritable(state.definition->protocol, table_.key);
  rules_ = std::move(rules);
  std::ranges::sort(rules_.running_transactions);
  now_millis_ = delta::NowMillis();
  const int64_t cutoff_millis = orphan_cutoff_millis_ = CutoffMillis(rules_.retain_millis);
  doomed_.clear();

  int64_t oldest = delta::ListLog(*table_.store, table_.key).OldestVersion();
  const int64_t purged = std::min(delta::PurgedVersion(metadata), state.version);
  if (rules_.erases && purged != state.version) {
    delta::ThrowConflict(table_.key, "Another commit came just before the purge's.");
  }
  if (purged > oldest) {
    // A purge has yet to give up the past: it is this call, or was cut short.
    if (!rules_.dry_run) {
      delta::WriteCheckpoint(table_, OpenDeltaTable(table_, purged)->state(), now_millis_);
    }
    if (const auto commit = table_.store->Stat(delta::CommitKey(table_.key, purged))) {
      orphan_cutoff_millis_ =
          std::max(cutoff_millis, commit->modified_micros / 1000 - kClockStepMillis);
    }
    oldest = purged;
  }
  const auto first_kept = [&](int64_t millis) {
    return std::max(oldest,
                    std::min(FindVersionAt(newest, millis, now_millis_), rules_.keep_version));
  };

  PlanData(FileClaims(newest, {first_kept(cutoff_millis), cutoff_millis, rules_.keep_version}));
  const int64_t log_retain_millis =
      rules_.erases ? 0 : delta::LogRetentionMillis(metadata).value_or(rules_.log_retain_millis);
  PlanLog(first_kept(CutoffMillis(std::max(rules_.retain_millis, log_retain_millis))));
}

void Vacuum::Delete(int64_t* files_done) {
  const auto remove = [&](size_t i) {
    table_.store->Delete(JoinKey(table_.key, doomed_[i].path));
    if (files_done != nullptr) __atomic_fetch_add(files_done, 1, __ATOMIC_RELAXED);
  };
  OverlapFor(num_data_files_, remove);
  // A partition's folder is named after its values. The store removes only an empty one.
  for (size_t i = folder_.folders.size(); i-- > 0;) {
    const std::string& folder = folder_.folders[i];
    CheckCancel();
    if (folder.find('=') != std::string::npos)
      table_.store->Delete(JoinKey(table_.key, folder + '/'));
  }
  for (size_t i = num_data_files_; i < doomed_.size(); ++i) {
    CheckCancel();
    remove(i);
  }
  if (rules_.erases) ForgetCachedObjects(table_);
}

}  // namespace carbonlake
