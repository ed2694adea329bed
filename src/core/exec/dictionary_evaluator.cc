// Runs an expression of one column over the column's dictionary, and then only looks codes up.
#include <algorithm>
#include <array>

#include "core/exec/dictionary_memo.h"
#include "core/exec/evaluator.h"
#include "core/exec/kernels.h"
#include "core/exec/selection.h"
#include "core/exec/vector_column.h"

namespace carbonlake::exec {
namespace {

// The codes that pass a test.
struct CodeSet {
  std::vector<uint8_t> passes;
  uint32_t count = 0;
  // Set if the passing codes, or else the failing ones, are consecutive. A wrapping range then
  // covers just the passing ones.
  bool is_range = false;
  uint32_t low = 0;
  uint32_t span = 0;

  void FindRange() {
    const uint8_t outer = passes.front();
    const auto begin = std::find(passes.begin(), passes.end(), 1 - outer);
    const auto end = std::find(begin, passes.end(), outer);
    is_range = std::find(end, passes.end(), 1 - outer) == passes.end();
    const auto width = static_cast<uint32_t>(end - begin);
    low = static_cast<uint32_t>((outer == 0 ? begin : end) - passes.begin());
    span = outer == 0 ? width - 1 : ~width;
  }
};

template <typename Visit>
void ForEachBatch(const Vector& entries, Visit visit) {
  VectorColumn column(entries);
  for (uint32_t first = 0; first < entries.size; first += kBatchRows) {
    visit(column, Selection{first, std::min(kBatchRows, entries.size - first)});
  }
}

class DictionaryEvaluator final : public Evaluator {
 public:
  explicit DictionaryEvaluator(const ExprPtr& expr)
      : column_(expr->column), kind_(expr->type.kind()), plain_(MakePlainEvaluator(expr)) {}

  const Vector& Evaluate(Columns& columns, const Selection& rows) override {
    columns.reader(column_).Read(rows, &input_);
    const auto* derived =
        derived_.Get(input_, [this](auto& dictionary, auto& out) { out = Derive(dictionary); });
    if (derived == nullptr) {
      VectorColumn values(Flatten(input_, &values_));
      return plain_->Evaluate(values, {0, rows.size});
    }
    result_.View(input_);
    result_.kind = kind_;
    result_.dictionary = *derived;
    return result_;
  }

  uint32_t Select(Columns& columns, const Selection& rows, bool truth,
                  uint32_t* positions) override {
    columns.reader(column_).Read(rows, &input_);
    const CodeSet* set = code_sets_[truth].Get(input_, [&](auto& dictionary, CodeSet& out) {
      TestEntries(dictionary->entries, truth, positions, out);
    });
    if (set == nullptr) {
      VectorColumn values(Flatten(input_, &values_));
      return plain_->Select(values, {0, rows.size}, truth, positions);
    }
    if (set->count == 0) return 0;
    const uint32_t* codes = input_.codes;
    if (set->is_range) return SelectInRange(codes, rows.size, set->low, set->span, positions);
    const uint8_t* passes = set->passes.data();
    return SelectWhere(rows.size, positions, [=](uint32_t i) { return passes[codes[i]] != 0; });
  }

  bool RejectsBlocklet(Columns& columns) override {
    const CodeSet* set = input_.coded() ? code_sets_[1].Peek(input_.dictionary->id) : nullptr;
    return set != nullptr && set->count == 0 &&
           columns.reader(column_).CompleteDictionary() == input_.dictionary;
  }

 private:
  void TestEntries(const Vector& entries, bool truth, uint32_t* scratch, CodeSet& set) {
    set.passes.assign(entries.size, 0);
    set.count = 0;
    ForEachBatch(entries, [&](Columns& column, const Selection& batch) {
      const uint32_t count = plain_->Select(column, batch, truth, scratch);
      for (uint32_t i = 0; i < count; ++i) set.passes[batch.first + scratch[i]] = 1;
      set.count += count;
    });
    if (set.count > 0) set.FindRange();
  }

  std::shared_ptr<const Dictionary> Derive(const std::shared_ptr<const Dictionary>& source) {
    auto derived = std::make_shared<Dictionary>();
    derived->storage = source;
    Vector& entries = derived->entries;
    DispatchKind(kind_, [&]<typename T>(T) {
      T* values = entries.MakeFlat<T>(source->entries.size);
      uint8_t* valid = entries.MakeValid();
      ForEachBatch(source->entries, [&](Columns& column, const Selection& batch) {
        const Vector& results = plain_->EvaluateAs(kind_, column, batch);
        for (uint32_t i = 0; i < batch.size; ++i) {
          T& value = values[batch.first + i] = results.data<T>()[i];
          if constexpr (KindOf<T>() == Kind::kBytes) value = entries.arena.Copy(value);
          valid[batch.first + i] = results.IsValid(i);
        }
      });
    });
    if (std::memchr(entries.valid, 0, entries.size) == nullptr) entries.valid = nullptr;
    return derived;
  }

  const int column_;
  const Kind kind_;
  const std::unique_ptr<Evaluator> plain_;
  Vector input_;
  Vector values_;
  Vector result_;
  DictionaryMemo<std::shared_ptr<const Dictionary>> derived_;
  std::array<DictionaryMemo<CodeSet>, 2> code_sets_;  // By truth.
};

}  // namespace

std::unique_ptr<Evaluator> MakeDictionaryEvaluator(const ExprPtr& expr) {
  return std::make_unique<DictionaryEvaluator>(expr);
}

}  // namespace carbonlake::exec
