#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/exec/blocklet.h"
#include "core/exec/conditions.h"
#include "core/exec/file_pruning.h"
#include "core/exec/prefetcher.h"
#include "core/exec/top_rows.h"

namespace carbonlake::exec {

// Lists the blocklets that a scan has to look into. It skips files by the log's bounds and keys
// without opening them, and row groups by theirs and by the indexes. Files are opened as they are
// needed, on threads. Remote ones are opened many at once, and their pages fetched ahead.
class BlockletList {
 public:
  // All three outlive the list. Blocklets come in the table's order or, given `top`, best first.
  BlockletList(const ScanSpec& spec, ScanCounters* counters, const TopFilter* top = nullptr,
               Outputs outputs = Outputs::kWithFilter);

  // Before Next(): takes out the committed files in which the log proves that every row passes, and
  // returns their numbers.
  std::vector<uint64_t> TakeWholeFiles();

  // The next blocklets: at most `limit`, and no more once they have `enough_rows`. None at the end.
  // Remote ones count by the share of their pages that is wanted, so that a lookup's come together.
  std::vector<BlockletRef> Next(size_t limit, uint64_t enough_rows = UINT64_MAX);

 private:
  struct PendingFile {
    FileRef ref;
    std::string best_key;  // For `top_`.
  };

  struct PendingBlocklet {
    BlockletRef ref;
    std::string best_key;
    std::optional<uint64_t> ticket;  // If another process may take it.
  };

  // Whether it may take many files and blocklets to find even the first row.
  bool Searches() const { return !conditions_.all.empty() && top_ == nullptr; }

  void ListFiles();
  bool Refill(size_t wanted);
  size_t CountRemoteFilesToOpen(size_t wanted) const;
  void PrefetchFooters(size_t count);
  void OpenFiles(size_t count);
  void PlanFetches(std::span<std::vector<PendingBlocklet>> found);
  void Enqueue(BlockletRef& ref);
  void EnqueueAhead();
  std::vector<PendingBlocklet> OpenFile(const FileRef& ref, ScanCounters* counters) const;
  bool Claim(uint64_t ticket) const;

  const ScanSpec& spec_;
  const ScanConditions conditions_;
  ScanCounters* counters_;
  const TopFilter* top_;
  const bool best_first_;
  bool listed_ = false;
  std::deque<PendingFile> files_;
  std::deque<PendingBlocklet> ready_;
  size_t next_memory_ = 0;
  const std::shared_ptr<cache::Allowance> allowance_ = std::make_shared<cache::Allowance>();

  // If some files are remote.
  std::shared_ptr<void> hold_;
  std::shared_ptr<Prefetcher> prefetcher_;
  size_t num_opened_ = 0;
  size_t num_footers_asked_ = 0;  // Those of the opened files included.
  size_t num_given_ = 0;
};

}  // namespace carbonlake::exec
