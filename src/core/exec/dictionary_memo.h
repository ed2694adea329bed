#pragma once

#include "core/base/error.h"
#include "core/exec/evaluator.h"

namespace carbonlake::exec {

// A result that is computed once for each dictionary, when enough rows have asked for it.
template <typename Result>
class DictionaryMemo {
 public:
  template <typename Compute>
  const Result* Get(const Vector& column, Compute compute) {
    if (!column.coded()) return nullptr;
    if (column.dictionary->id != dictionary_id_) {
      dictionary_id_ = column.dictionary->id;
      rows_seen_ = 0;
      ready_ = failed_ = false;
    }
    rows_seen_ += column.size;
    if (!ready_ && !failed_ && WorthUsing(*column.dictionary, rows_seen_)) {
      try {
        compute(column.dictionary, result_);
        ready_ = true;
      } catch (const Error& error) {
        if (error.code() == ErrorCode::kCancelled) throw;
        failed_ = true;  // It may be that no row uses the offending entry.
      }
    }
    return ready_ ? &result_ : nullptr;
  }

  const Result* Peek(uint64_t dictionary_id) const {
    return ready_ && dictionary_id == dictionary_id_ ? &result_ : nullptr;
  }

 private:
  uint64_t dictionary_id_ = 0;
  uint64_t rows_seen_ = 0;
  bool ready_ = false;
  bool failed_ = false;
  Result result_;
};

}  // namespace carbonlake::exec
