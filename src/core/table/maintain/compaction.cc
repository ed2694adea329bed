#include "core/table/maintain/compaction.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/error.h"
#include "core/delta/features.h"
#include "core/delta/retention.h"

namespace carbonlake {
namespace {

const char* ModeName(CompactionMode mode) {
  return mode == CompactionMode::kMajor ? "major" : "minor";
}

void DescribeCompaction(const CompactionRequest& request, ChangeRequest* change) {
  delta::Commit& commit = change->commit;
  commit.data_change = false;
  if (request.mode == CompactionMode::kPurge) {
    // It names its own version, so it may not slip behind another.
    change->isolation = Isolation::kSerializable;
    commit.operation = "PURGE";
    commit.properties[delta::kPurgedVersion] = Cat(change->base->state().version + 1);
    return;
  }
  commit.parameters["mode"] = ModeName(request.mode);
  commit.parameters["auto"] = request.mode < CompactionMode::kMinor ? "true" : "false";
  if (request.partitions) commit.parameters["partitions"] = *request.partitions;
}

}  // namespace

Compaction::Compaction(CompactionRequest request, std::shared_ptr<const DeltaSnapshot> base)
    : request_(std::move(request)), newest_(std::move(base)) {
  request_.options = CompactionOptions(request_, *newest_);
}

FileTotals Compaction::Plan() {
  std::vector<bool> taken(newest_->size());
  for (const auto& rewrite : rewrites_) {
    for (const auto& file : rewrite->OldFiles()) taken[newest_->Find(*file).value()] = true;
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    // A purge plans again under its lock, and should not read every footer there.
    if (request_.mode == CompactionMode::kPurge && !passed_.insert(newest_->At(i).id).second) {
      taken[i] = true;
    }
  }
  planned_ = PlanCompaction(request_, *newest_, taken);
  FileTotals totals;
  for (const FileGroup& group : planned_) {
    for (const FileFacts& file : group) {
      passed_.erase(newest_->At(file.index).id);
      ++totals.num_files;
      totals.size_bytes = SaturatingAdd(totals.size_bytes, newest_->At(file.index).size_bytes);
    }
  }
  return totals;
}

void Compaction::Run(std::string file_prefix, const RewriteProgress& progress) {
  request_.options.file_prefix = std::move(file_prefix);
  for (FileGroup& group : std::exchange(planned_, {})) {
    if (!origins_) origins_ = std::make_shared<SpillFile>();
    rewrites_.push_back(std::make_unique<Rewrite>(*newest_, std::move(group), request_.options,
                                                  origins_, progress));
  }
}

bool Compaction::CatchUp(std::shared_ptr<const DeltaSnapshot> newest) {
  delta::CheckSameDefinition(newest_->state(), newest->state(), newest->location().key);
  planned_.clear();
  newest_ = std::move(newest);
  // Upkeep never costs a table its readers, so it adds vectors only where there are some already.
  const delta::TableDefinition& table = *newest_->state().definition;
  const bool use_vectors = request_.use_vectors && request_.mode != CompactionMode::kPurge &&
                           delta::HasFeature(table.protocol, "deletionVectors") &&
                           table.metadata.PropertyIs(delta::kEnableVectors, "true");
  try {
    for (auto& rewrite : rewrites_) {
      if (!rewrite->CatchUp(*newest_, use_vectors)) rewrite.reset();
    }
  } catch (...) {
    rewrites_.clear();  // One is half way between two versions.
    throw;
  }
  return std::erase(rewrites_, nullptr) == 0;
}

int64_t Compaction::CountOldFiles() const {
  int64_t count = 0;
  for (const auto& rewrite : rewrites_) count += std::ssize(rewrite->OldFiles());
  return count;
}

FileTotals Compaction::CountNewFiles() const {
  ChangeRequest unused;
  std::vector<std::shared_ptr<DataFile>> files;
  for (const auto& rewrite : rewrites_) rewrite->AddTo(&unused, &files);
  FileTotals totals{.num_files = std::ssize(files)};
  for (const auto& file : files) {
    totals.size_bytes += static_cast<int64_t>(file->object.size_bytes);
    totals.num_rows += static_cast<int64_t>(file->num_rows);
  }
  return totals;
}

std::optional<ChangeRequest> Compaction::MakeChange(
    std::span<const Compaction* const> compactions) {
  const Compaction& last = *compactions.back();
  ChangeRequest change{.location = last.newest_->location(), .base = last.newest_};
  std::vector<std::shared_ptr<DataFile>> added;
  std::unordered_set<const delta::AddFile*, delta::ByPath, delta::ByPath> taken;
  for (size_t i = compactions.size(); i-- > 0;) {
    const Compaction* compaction = compactions[i];
    for (const auto& rewrite : compaction->rewrites_) {
      const delta::FileList files = rewrite->OldFiles();
      if (std::ranges::any_of(files,
                              [&](const auto& file) { return taken.contains(file.get()); })) {
        continue;
      }
      for (const auto& file : files) taken.insert(file.get());
      rewrite->AddTo(&change, &added);
    }
  }
  if (taken.empty() && last.request_.mode != CompactionMode::kPurge) return std::nullopt;
  DescribeCompaction(last.request_, &change);
  change.keep_added_files = [added = std::move(added)] {
    for (const auto& file : added) file->keep = true;
  };
  return change;
}

}  // namespace carbonlake
