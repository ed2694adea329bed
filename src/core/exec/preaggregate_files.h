// A pre-aggregate's partial groups for each data file, kept in a local folder.
//
// They are only ever a cache. Each is stamped with a hash of all that it depends on: the
// expressions, the data file's version and its deleted rows. So none can be out of date for any
// snapshot, and one that is missing or damaged is simply made again.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "core/exec/aggregate_spec.h"

namespace carbonlake::exec {

// Removes from a pre-aggregate's folder the groups of data files that `source` lacks.
void SweepPreaggregateFolder(const std::string& folder, const Source& source);

// Thread-safe.
class PreaggregateFiles {
 public:
  // Both outlive this. The expressions are over the scan's columns.
  PreaggregateFiles(const Preaggregate& stored, const ScanSpec& scan);

  // A data file's groups, as encoded batches of keys and states. Null if it has to be scanned.
  std::shared_ptr<const std::string> Get(const FileSet& set, size_t number, ScanCounters* counters);

  // After some were made: removes those of data files that the scan's source lacks, if many are.
  void Sweep() const;

 private:
  using Stamp = std::array<uint64_t, 2>;

  // Empty for a data file that is not worth keeping groups of.
  using Batches = std::optional<std::string>;

  std::optional<Batches> Load(const std::string& path, Stamp stamp, ScanCounters* counters) const;
  std::optional<Batches> TryBuild(const FileSet& set, size_t number, ScanCounters* counters) const;
  Batches Build(const FileSet& set, size_t number, ScanCounters* counters) const;
  void Save(const std::string& path, Stamp stamp, const Batches& batches);

  const Preaggregate& stored_;
  const ScanSpec& scan_;
  const std::string definition_;
  std::atomic<bool> saved_ = false;
  std::atomic<bool> warned_ = false;
};

}  // namespace carbonlake::exec
