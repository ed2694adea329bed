#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "core/exec/blocklet.h"

namespace carbonlake::exec {

// Finds committed rows by their ids, keeping recently used blocklets open. One thread uses it.
class RowFinder {
 public:
  // Both outlive the finder.
  RowFinder(const ScanSpec& spec, ScanCounters* counters) : spec_(spec), counters_(counters) {}

  struct Found {
    Blocklet* blocklet;  // Lasts until the next call.
    uint32_t row;
  };

  std::optional<Found> Find(int64_t row_id);

  // Starts fetching some rows of the remote blocklet that was found last.
  void Prefetch(const Selection& rows, std::span<const int> columns);

  // Adds what the open blocklets have read, which `counters` does not have yet.
  void CountOpen(ScanCounters* total) const;

 private:
  std::unique_ptr<Blocklet> Open(size_t number, uint64_t position);

  const ScanSpec& spec_;
  ScanCounters* const counters_;
  std::list<std::unique_ptr<Blocklet>> open_;  // Most recently used first.
  std::map<const Blocklet*, int> prefetches_;  // How often, for each open one.
};

}  // namespace carbonlake::exec
