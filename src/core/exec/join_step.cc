#include "core/exec/join_step.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/threads.h"
#include "core/exec/arithmetic.h"
#include "core/exec/join_build.h"
#include "core/exec/kernels.h"

namespace carbonlake::exec {
namespace {

// Looking up all of a dictionary pays once it has served this many rows for each entry.
constexpr uint64_t kRowsPerEntry = 4;

// A batch is sliced only if it makes this many slices.
constexpr uint64_t kMinSlices = 4;

std::unique_ptr<Evaluator> CreateIfAny(const ExprPtr& expr) {
  return expr != nullptr ? Evaluator::Create(expr) : nullptr;
}

void Compact(uint32_t* values, const uint32_t* positions, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) values[i] = values[positions[i]];
}

}  // namespace

class JoinStep::TableReader final : public ColumnReader {
 public:
  TableReader(JoinStep& step, int column) : step_(step), column_(column) {}

  void Read(const Selection& rows, Vector* out) override {
    step_.table_->Read(column_, step_.Align(step_.table_rows_.data(), rows), rows.size, out);
  }

 private:
  JoinStep& step_;
  const int column_;
};

// Reads each of the input's rows once, and repeats it for its pairs.
class JoinStep::PairReader final : public ColumnReader {
 public:
  PairReader(JoinStep& step, int column) : step_(step), column_(column) {}

  void Read(const Selection& rows, Vector* out) override {
    const Selection& input = step_.input_rows_;
    const uint32_t* positions = step_.Align(step_.positions_.data(), rows);
    uint32_t* offsets = offsets_.data();
    uint32_t* repeats = repeats_.data();
    uint32_t last = 0;
    for (uint32_t i = 0; i < rows.size; ++i) {
      last += i > 0 && positions[i] != positions[i - 1] ? 1 : 0;
      offsets[last] = positions[i];
      repeats[i] = last;
    }
    step_.input_->reader(column_).Read(Narrow(input, offsets, last + 1, offsets), &values_);
    Gather(values_, repeats, rows.size, out);
  }

 private:
  JoinStep& step_;
  const int column_;
  Positions offsets_;
  Positions repeats_;
  Vector values_;
};

JoinStep::JoinStep(const JoinSpec& spec)
    : spec_(spec),
      kind_(spec.build->layout().kind),
      num_columns_(static_cast<int>(spec.build->layout().columns.size())),
      only_tests_(StopsAtFirstMatch(kind_) && spec.condition == nullptr),
      condition_(CreateIfAny(spec.condition)),
      filter_(CreateIfAny(spec.filter)),
      key_values_(spec.keys.size()) {
  for (const ExprPtr& key : spec.keys) keys_.push_back(Evaluator::Create(key));
  for (int i = 0; i < num_columns_; ++i) {
    table_readers_.push_back(std::make_unique<TableReader>(*this, i));
  }
}

JoinStep::~JoinStep() = default;

void JoinStep::Attach(const JoinTable* table, std::atomic<uint8_t>* marks) {
  table_ = table;
  marks_ = marks;
  dictionary_id_ = 0;
}

ColumnReader& JoinStep::reader(int column) {
  const int own = column - spec_.first_column;
  if (own >= 0 && own < num_columns_) return *table_readers_[own];
  if (!paired_) return input_->reader(column);
  std::unique_ptr<ColumnReader>& reader = pair_readers_[column];
  if (reader == nullptr) reader = std::make_unique<PairReader>(*this, column);
  return *reader;
}

// Given a value for each row of the result, returns those for `rows`, which are among them.
const uint32_t* JoinStep::Align(const uint32_t* by_position, const Selection& rows) {
  if (rows.size == rows_.size) return by_position;
  const uint32_t* by_offset = by_position;
  if (rows_.offsets != nullptr) {
    uint32_t* spread = by_offset_.data();
    for (uint32_t i = 0; i < rows_.size; ++i) spread[rows_.offsets[i]] = by_position[i];
    by_offset = spread;
  }
  uint32_t* aligned = aligned_.data();
  const Selection wanted{rows.first - rows_.first, rows.size, rows.offsets};
  for (uint32_t i = 0; i < wanted.size; ++i) aligned[i] = by_offset[wanted.row(i)];
  return aligned;
}

KeyVectors JoinStep::FlatKeys(Columns& input, const Selection& rows) {
  for (size_t i = 0; i < keys_.size(); ++i) {
    key_values_[i] = &keys_[i]->EvaluateAs(spec_.keys[i]->type.kind(), input, rows);
  }
  return key_values_;
}

void JoinStep::HashKeys(Columns& input, const Selection& rows, uint64_t* hashes) {
  HashJoinKeys(FlatKeys(input, rows), hashes);
}

// Sets `positions_` to the input's rows whose key is present, and `table_rows_` to its number.
uint32_t JoinStep::FindKeys() {
  if (keys_.size() > 1) {
    FlatKeys(*input_, input_rows_);
  } else {
    const Vector& key = keys_[0]->Evaluate(*input_, input_rows_);
    if (key.coded() && LearnDictionary(key)) return FindCodes(key);
    key_values_[0] = &WithKind(Flatten(key, &flat_key_), spec_.keys[0]->type.kind(), &wide_key_);
  }
  return table_->index().Find(key_values_, positions_.data(),
                              only_tests_ ? nullptr : table_rows_.data());
}

bool JoinStep::LearnDictionary(const Vector& key) {
  const Vector& entries = key.dictionary->entries;
  if (key.dictionary->id != dictionary_id_) {
    dictionary_id_ = key.dictionary->id;
    dictionary_rows_ = 0;
    id_of_code_.clear();
  }
  if (!id_of_code_.empty()) return true;
  dictionary_rows_ += key.size;
  if (dictionary_rows_ < entries.size * kRowsPerEntry) return false;

  id_of_code_.assign(entries.size, JoinIndex::kNoKey);
  uint32_t* positions = positions_.data();
  uint32_t* ids = table_rows_.data();
  for (uint32_t first = 0; first < entries.size; first += kBatchRows) {
    const uint32_t count = std::min(kBatchRows, entries.size - first);
    std::iota(positions, positions + count, first);
    Gather(entries, positions, count, &flat_key_);
    key_values_[0] = &WithKind(flat_key_, spec_.keys[0]->type.kind(), &wide_key_);
    const uint32_t found = table_->index().Find(key_values_, positions, ids);
    for (uint32_t i = 0; i < found; ++i) id_of_code_[first + positions[i]] = ids[i];
  }
  return true;
}

uint32_t JoinStep::FindCodes(const Vector& key) {
  const uint32_t* __restrict id_of_code = id_of_code_.data();
  const uint32_t* __restrict codes = key.codes;
  uint32_t* __restrict ids = table_rows_.data();
  const uint32_t size = key.size;
#pragma GCC unroll 4
  for (uint32_t i = 0; i < size; ++i) ids[i] = id_of_code[codes[i]];
  const uint32_t count = SelectInRange(ids, size, 0, JoinIndex::kNoKey - 1, positions_.data());
  if (count < size && !only_tests_) Compact(ids, positions_.data(), count);
  return count;
}

void JoinStep::Start(Columns& input, const Selection& rows) {
  input_ = &input;
  input_rows_ = rows;
  phase_ = Phase::kPairs;
  num_found_ = FindKeys();
  if (ReturnsUnmatchedProbeRows(kind_) || StopsAtFirstMatch(kind_)) matched_.assign(rows.size, 0);

  runs_.clear();
  next_run_ = 0;
  if (only_tests_ || table_->unique()) return;
  const uint32_t* positions = positions_.data();
  const uint32_t* ids = table_rows_.data();
  const bool only_marks = !ReturnsPairs(kind_) && condition_ == nullptr;
  for (uint32_t i = 0; i < num_found_; ++i) {
    const Run run{positions[i], table_->first_row(ids[i]), table_->first_row(ids[i] + 1)};
    if (!only_marks) {
      runs_.push_back(run);
    } else if (marks_[run.next].load(std::memory_order_relaxed) == 0) {
      for (uint32_t row = run.next; row < run.end; ++row) {
        marks_[row].store(1, std::memory_order_relaxed);
      }
    }
  }
}

std::vector<uint32_t> JoinStep::Slice(uint64_t pairs) const {
  std::vector<uint32_t> ends;
  uint64_t sum = 0;
  for (const Run& run : runs_) {
    if ((sum += run.end - run.next) < pairs) continue;
    ends.push_back(run.position + 1);
    sum = 0;
  }
  if (ends.size() < kMinSlices) return {};
  ends.back() = input_rows_.size;
  return ends;
}

void JoinStep::StartLeftovers(Columns& nulls, uint32_t first) {
  const uint8_t wanted = kind_ == JoinKind::kRightSemi ? 1 : 0;
  uint32_t* rows = table_rows_.data();
  num_found_ = SelectWhere(std::min(kBatchRows, table_->num_rows() - first), rows, [&](uint32_t i) {
    return marks_[first + i].load(std::memory_order_relaxed) == wanted;
  });
  for (uint32_t i = 0; i < num_found_; ++i) rows[i] += first;
  input_ = &nulls;
  phase_ = Phase::kLeftovers;
}

bool JoinStep::Next(Selection* rows) {
  while (phase_ != Phase::kDone) {
    CheckCancel();
    if (phase_ == Phase::kPairs) {
      NextPairs();
    } else if (std::exchange(phase_, Phase::kDone) == Phase::kLoneRows) {
      SelectLoneRows();
    } else {
      SetResult({0, num_found_}, false);
    }
    if (filter_ != nullptr) Keep(*filter_);
    if (rows_.size == 0) continue;
    *rows = rows_;
    return true;
  }
  return false;
}

// Tries some pairs, and leaves those that the join returns as the result.
void JoinStep::NextPairs() {
  const bool in_place = only_tests_ || table_->unique();
  if (in_place) {
    SetResult(Narrow(input_rows_, positions_.data(), num_found_, offsets_.data()), false);
  } else {
    PairRuns();
  }
  if (condition_ != nullptr) Keep(*condition_);
  if (in_place && kind_ == JoinKind::kSemi) {
    phase_ = Phase::kDone;
    return;
  }
  Mark();
  if (next_run_ == runs_.size()) DropFinishedRuns();
  if (runs_.empty()) phase_ = matched_.empty() ? Phase::kDone : Phase::kLoneRows;
  if (!ReturnsPairs(kind_)) rows_.size = 0;
}

// Where the first match settles a row, all rows take turns, so that few pairs are tried in vain.
void JoinStep::PairRuns() {
  const bool take_turns = StopsAtFirstMatch(kind_) && !runs_.empty();
  const uint32_t turn = kBatchRows / (take_turns ? runs_.size() : 1);
  uint32_t* positions = positions_.data();
  uint32_t* rows = table_rows_.data();
  uint32_t count = 0;
  while (next_run_ < runs_.size() && count < kBatchRows) {
    Run& run = runs_[next_run_];
    const uint32_t taken = std::min({turn, run.end - run.next, kBatchRows - count});
    std::fill_n(positions + count, taken, run.position);
    std::iota(rows + count, rows + count + taken, run.next);
    count += taken;
    run.next += taken;
    if (take_turns || run.next == run.end) ++next_run_;
  }
  SetResult({0, count}, true);
}

void JoinStep::DropFinishedRuns() {
  std::erase_if(
      runs_, [this](const Run& run) { return run.next == run.end || matched_[run.position] != 0; });
  next_run_ = 0;
}

void JoinStep::Mark() {
  const uint32_t count = rows_.size;
  if (!matched_.empty()) {
    const uint32_t* positions = positions_.data();
    uint8_t* matched = matched_.data();
    for (uint32_t i = 0; i < count; ++i) matched[positions[i]] = 1;
  }
  if (marks_ == nullptr) return;
  const uint32_t* rows = table_rows_.data();
  for (uint32_t i = 0; i < count; ++i) {
    // Threads can share a cache line that they only read.
    std::atomic<uint8_t>& mark = marks_[rows[i]];
    if (mark.load(std::memory_order_relaxed) == 0) mark.store(1, std::memory_order_relaxed);
  }
}

// The input's rows that come out once, without a row of the table.
void JoinStep::SelectLoneRows() {
  const uint8_t wanted = kind_ == JoinKind::kSemi ? 1 : 0;
  const uint8_t* matched = matched_.data();
  const uint32_t count = SelectWhere(input_rows_.size, positions_.data(),
                                     [=](uint32_t i) { return matched[i] == wanted; });
  std::fill_n(table_rows_.data(), count, table_->null_row());
  SetResult(Narrow(input_rows_, positions_.data(), count, offsets_.data()), false);
}

void JoinStep::Keep(Evaluator& test) {
  if (rows_.size == 0) return;
  uint32_t* selected = selected_.data();
  const uint32_t count = test.Select(*this, rows_, true, selected);
  if (count == rows_.size) return;
  Compact(positions_.data(), selected, count);
  Compact(table_rows_.data(), selected, count);
  rows_ = paired_ ? Selection{0, count} : Narrow(rows_, selected, count, offsets_.data());
}

void JoinStep::SetResult(const Selection& rows, bool paired) {
  rows_ = rows;
  paired_ = paired;
}

}  // namespace carbonlake::exec
