#include "core/table/verify.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/index/agreement.h"
#include "core/table/snapshot.h"

namespace carbonlake {
namespace {

bool IsAboutTheFile(ErrorCode code) {
  return code != ErrorCode::kInternal && code != ErrorCode::kCancelled &&
         code != ErrorCode::kOutOfMemory;
}

bool Admits(const Bounds& bounds, const Value& value) {
  if (IsNull(value)) return bounds.may_have_null;
  if (!bounds.may_have_value) return false;
  if (const auto* real = std::get_if<double>(&value); real != nullptr && std::isnan(*real))
    return bounds.may_have_nan;
  return (IsNull(bounds.min) || Compare(bounds.min, value) <= 0) &&
         (IsNull(bounds.max) || Compare(value, bounds.max) <= 0);
}

class FileVerifier {
 public:
  FileVerifier(const Schema& schema, const FileSet& set, size_t number)
      : schema_(schema),
        set_(set),
        number_(number),
        snapshot_(dynamic_cast<const Snapshot*>(&set)) {}

  FileFaults Run() {
    if (snapshot_ != nullptr) found_.path = snapshot_->FileKey(number_);
    Attempt([&] {
      ObjectInfo object = set_.Locate(number_);
      // On a remote store that only repeats the log.
      if (set_.store()->remote()) object = set_.store()->Stat(object.key).value_or(object);
      found_.path = object.key;
      file_ = parquet::FileReader::Open(set_.store(), object, &counters_);
    });
    if (file_ == nullptr) return found_;
    Attempt([&] { index_ = CarbonIndex::Open(*file_, &counters_); });
    Attempt([&] { CheckRowCounts(); });

    // Indexes are compared with the data, which tells nothing once that is damaged.
    bool readable = true;
    for (int field = 0; field < std::ssize(schema_); ++field)
      readable &= Attempt([&] { CheckColumn(field); });
    if (index_ != nullptr && readable) CheckIndex();
    return found_;
  }

 private:
  void Report(const std::string& fault) {
    if (std::ranges::find(found_.faults, fault) == found_.faults.end())
      found_.faults.push_back(fault);
  }

  // Turns the errors and warnings of `step` into faults. False if there was an error.
  template <typename Step>
  bool Attempt(const Step& step) {
    bool completed = false;
    try {
      step();
      completed = true;
    } catch (const Error& error) {
      if (!IsAboutTheFile(error.code())) throw;
      Report(error.detail().empty() ? error.message() : Cat(error.message(), ". ", error.detail()));
    }
    for (const std::string& warning : TakeWarnings()) Report(warning);
    return completed;
  }

  void CheckRowCounts() {
    uint64_t num_rows = 0;
    for (int i = 0; i < file_->num_row_groups(); ++i) num_rows += file_->num_rows(i);
    const int64_t recorded = snapshot_ != nullptr ? snapshot_->FileRows(number_) : -1;
    if (recorded >= 0 && std::cmp_not_equal(recorded, num_rows)) {
      Report(Cat("the file has ", num_rows, " rows, but the log says ", recorded));
    }
    deleted_ = set_.Deleted(number_, num_rows);
  }

  void CheckColumn(int field) {
    if (set_.PartitionValue(number_, field)) return;
    const Field& wanted = schema_[field];
    auto column = file_->Bind(schema_, {field}, wanted.type, set_.matching());
    if (column == nullptr) return;
    const auto logged = wanted.type.nested() ? nullptr : set_.FileBounds({field});
    for (int i = 0; i < file_->num_row_groups(); ++i) column->Pages(i, &counters_);
    bool within_logged = true;
    ValueCursor values(*file_, std::move(column));
    for (uint64_t position = 0; values.Next(); ++position) {
      // Bounds need not hold for rows that were deleted before they were taken.
      if (logged == nullptr || (deleted_ != nullptr && deleted_->Contains(position))) continue;
      within_logged &= Admits((*logged)[number_], values.value());
    }
    if (!within_logged)
      Report(Cat("column \"", wanted.name, "\" disagrees with its statistics in the log"));
  }

  std::string NameOf(const std::string& physical_name) const {
    const auto found = std::ranges::find(schema_, physical_name, &Field::physical_name);
    return found != schema_.end() ? found->name : physical_name;
  }

  // `agrees` warns if it meets damage.
  template <typename Agrees>
  void CheckPart(const std::string& part, const Agrees& agrees) {
    Attempt([&] {
      const bool agreed = agrees();
      if (!TakeWarnings().empty()) {
        Report(part + " is damaged");
      } else if (!agreed) {
        Report(part + " disagrees with the data");
      }
    });
  }

  void CheckIndex() {
    CheckPart("the sort key", [&] { return SortKeysAgree(*file_, *index_); });
    for (const auto& index : index_->value_indexes()) {
      CheckPart(Cat("the index on column \"", NameOf(index->column().physical_name), '"'),
                [&] { return ValueIndexAgrees(*file_, *index); });
    }
    size_t number = 0;
    for (const auto& group : index_->column_groups()) {
      CheckPart(Cat("column group ", ++number), [&] { return ColumnGroupAgrees(*file_, *group); });
    }
  }

  const Schema& schema_;
  const FileSet& set_;
  const size_t number_;
  const Snapshot* const snapshot_;  // Null for a transaction's own files.
  parquet::ReadCounters counters_;
  std::shared_ptr<parquet::FileReader> file_;
  std::shared_ptr<const CarbonIndex> index_;
  std::shared_ptr<const RowMask> deleted_;
  FileFaults found_;
};

}  // namespace

FileFaults VerifyFile(const Schema& schema, const FileSet& set, size_t number) {
  return FileVerifier(schema, set, number).Run();
}

}  // namespace carbonlake
