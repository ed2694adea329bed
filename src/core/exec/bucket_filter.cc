#include "core/exec/bucket_filter.h"

#include <optional>
#include <string>

#include "core/index/sort_key.h"

namespace carbonlake::exec {
namespace {

// Hashing more keys than this would seldom leave a bucket out.
constexpr size_t kMaxKeys = 65'536;

// The values that a field may have in a row that passes. Nothing if they are not known.
using Candidates = std::optional<std::vector<Value>>;

class CandidateSearch {
 public:
  CandidateSearch(const ScanSpec& spec, int field)
      : spec_(spec), field_(field), type_((*spec.source.schema)[field].type) {}

  Candidates OfAll(std::span<const ExprPtr> conditions) const {
    Candidates fewest;
    for (const ExprPtr& condition : conditions) {
      Candidates values = Of(*condition);
      if (values && (!fewest || values->size() < fewest->size())) fewest = std::move(values);
    }
    return fewest;
  }

 private:
  Candidates OfAny(std::span<const ExprPtr> conditions) const {
    std::vector<Value> all;
    for (const ExprPtr& condition : conditions) {
      const Candidates values = Of(*condition);
      if (!values || all.size() > kMaxKeys) return std::nullopt;
      all.insert(all.end(), values->begin(), values->end());
    }
    return all;
  }

  Candidates Of(const Expr& test) const {
    if (test.op == Op::kAnd) return OfAll(test.args);
    if (test.op == Op::kOr) return OfAny(test.args);
    if (test.args.size() != 1 || !IsField(*test.args[0])) return std::nullopt;
    if (test.op == Op::kIsNull) return std::vector<Value>(1);
    if (test.op == Op::kIn && test.list.size() <= kMaxKeys) return test.list;
    const Range& range = test.range;
    if (test.op == Op::kRange && !IsNull(range.low) && !IsNull(range.high) &&
        Compare(range.low, range.high) == 0) {
      return std::vector<Value>{range.low};
    }
    return std::nullopt;
  }

  // Reading a column as a wider type changes its keys, unless both types are integers.
  bool IsField(const Expr& input) const {
    if (input.op != Op::kColumn) return false;
    const ScanColumn& column = spec_.columns[input.column];
    return column.field == field_ &&
           (column.type == type_ || (column.type.integer() && type_.integer()));
  }

  const ScanSpec& spec_;
  const int field_;
  const Type& type_;
};

}  // namespace

BucketFilter::BucketFilter(const ScanSpec& spec, const FileSet& set) {
  std::vector<ExprPtr> conditions = spec.prune_by;
  if (spec.filter != nullptr) conditions.push_back(spec.filter);
  if (conditions.empty()) return;
  files_ = set.Buckets();
  if (!files_) return;

  std::vector<std::string> keys(1);
  for (const int field : files_->fields) {
    const Candidates values = CandidateSearch(spec, field).OfAll(conditions);
    if (!values || keys.size() * values->size() > kMaxKeys) return;
    std::vector<std::string> longer;
    for (const Value& value : *values) {
      const std::string part = EncodeKey({&value, 1}, {&(*spec.source.schema)[field].type, 1});
      for (const std::string& key : keys) longer.push_back(key + part);
    }
    keys = std::move(longer);
  }
  wanted_.resize(files_->num_buckets);
  for (const std::string& key : keys) wanted_[BucketOfKey(key, files_->num_buckets)] = true;
}

}  // namespace carbonlake::exec
