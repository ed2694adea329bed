// Finds the rows that may be among the first few in some order, without sorting the rest.
#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/memory.h"
#include "core/exec/blocklet.h"

namespace carbonlake::exec {

// Collects rows, and drops those that `limit` others precede. Keys are byte strings that ascend in
// the wanted order. Long ones are cut, which makes more ties. Thread-safe.
class TopFilter {
 public:
  // Whether the scan has a top that is small enough, and on columns that can be ordered.
  static bool Suits(const ScanSpec& spec);

  // `spec` suits, and outlives the filter.
  explicit TopFilter(const ScanSpec& spec) : spec_(spec), order_(spec.top->order) {}

  // The column that orders first.
  int column() const { return order_[0].output; }

  // A key that precedes or starts that of every row in which column() has these bounds.
  std::string BestKey(const Bounds& bounds) const;

  // Whether no row with such a best key can matter any more.
  bool Excludes(std::string_view best_key) const;

  // Offers rows of the blocklet that the caller numbers `id`.
  void Offer(Blocklet& blocklet, uint32_t id, const Selection& rows);

  // Whether so many rows tie that they should be taken now.
  bool full() const;

  struct Place {
    uint32_t id;
    uint32_t row;

    auto operator<=>(const Place& other) const = default;  // NOLINT(*-nullptr)
  };

  // Hands over the rows that are left, ascending. Later ones still have to tie with or beat them.
  std::vector<Place> Take();

 private:
  struct Candidate {
    std::string key;
    uint64_t rank;  // A summary of the first column that never descends as the key ascends.
    Place place;
  };

  std::vector<Candidate> Shortlist(Blocklet& blocklet, const Selection& rows) const;
  void AppendKeys(Blocklet& blocklet, std::vector<Candidate>& candidates) const;
  void DropLosers();

  const ScanSpec& spec_;
  const std::vector<SortKey>& order_;

  mutable std::mutex mutex_;
  std::vector<Candidate> candidates_;
  size_t survivors_ = 0;              // Of the last DropLosers().
  Candidate cutoff_{"", UINT64_MAX};  // The last row that is sure to matter; no key until known.
  MemoryReservation reservation_;
};

}  // namespace carbonlake::exec
