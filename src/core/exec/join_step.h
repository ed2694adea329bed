// One thread's working state for one join.
#pragma once

#include <atomic>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/exec/join_table.h"
#include "core/exec/pipeline.h"
#include "core/exec/selection.h"

namespace carbonlake::exec {

// Takes a batch and gives batches back, whose columns it offers: the input's, and the table's.
//
// Nothing is copied while no row has two matches: the result is a narrower selection of the input,
// with a row of the table beside each. Otherwise it is a list of pairs, through which the input's
// columns are gathered when they are asked for.
class JoinStep final : public Columns {
 public:
  // `spec` outlives the step.
  explicit JoinStep(const JoinSpec& spec);
  ~JoinStep() override;

  // Sets what to probe from now on. If the join marks the table's rows, `marks` has one for each.
  void Attach(const JoinTable* table, std::atomic<uint8_t>* marks);

  void HashKeys(Columns& input, const Selection& rows, uint64_t* hashes);

  // Begins on a batch, which lasts until Next() is false.
  void Start(Columns& input, const Selection& rows);

  // After Start(): cuts the batch into slices of about `pairs` matches, and returns their ends.
  // Empty if that is not worthwhile.
  std::vector<uint32_t> Slice(uint64_t pairs) const;

  // Begins on those of the table's rows, from `first` on and within a batch, that come out after
  // all probing. `nulls` stands for the input.
  void StartLeftovers(Columns& nulls, uint32_t first);

  // The next rows, of which there is at least one. False at the end.
  bool Next(Selection* rows);

  ColumnReader& reader(int column) override;

 private:
  class TableReader;
  class PairReader;

  enum class Phase { kPairs, kLoneRows, kLeftovers, kDone };

  // The matches that an input row has yet to be paired with.
  struct Run {
    uint32_t position;
    uint32_t next;
    uint32_t end;
  };

  KeyVectors FlatKeys(Columns& input, const Selection& rows);
  uint32_t FindKeys();
  uint32_t FindCodes(const Vector& key);
  bool LearnDictionary(const Vector& key);

  void NextPairs();
  void PairRuns();
  void DropFinishedRuns();
  void Mark();
  void SelectLoneRows();
  void Keep(Evaluator& test);
  void SetResult(const Selection& rows, bool paired);
  const uint32_t* Align(const uint32_t* by_position, const Selection& rows);

  const JoinSpec& spec_;
  const JoinKind kind_;
  const int num_columns_;
  const bool only_tests_;  // The result depends only on whether each key is present.
  std::vector<std::unique_ptr<Evaluator>> keys_;
  std::unique_ptr<Evaluator> condition_;
  std::unique_ptr<Evaluator> filter_;
  const JoinTable* table_ = nullptr;
  std::atomic<uint8_t>* marks_ = nullptr;

  // The key's number for each entry of the dictionary last seen, once enough rows have used it.
  uint64_t dictionary_id_ = 0;
  uint64_t dictionary_rows_ = 0;
  std::vector<uint32_t> id_of_code_;

  Columns* input_ = nullptr;
  Selection input_rows_;
  Phase phase_ = Phase::kDone;
  uint32_t num_found_ = 0;
  std::vector<Run> runs_;
  size_t next_run_ = 0;
  std::vector<uint8_t> matched_;  // By position in the input.

  // The result, and for each of its rows a position in the input and a row of the table.
  Selection rows_;
  bool paired_ = false;  // The result counts pairs, rather than selecting from the input.
  Positions positions_;
  Positions table_rows_;

  Positions offsets_;
  Positions selected_;
  Positions by_offset_;
  Positions aligned_;
  std::vector<const Vector*> key_values_;
  Vector flat_key_;
  Vector wide_key_;
  std::vector<std::unique_ptr<ColumnReader>> table_readers_;
  std::unordered_map<int, std::unique_ptr<ColumnReader>> pair_readers_;
};

}  // namespace carbonlake::exec
