#include "core/exec/join_buckets.h"

#include <algorithm>

#include "core/exec/join_query.h"
#include "core/index/bucket.h"

namespace carbonlake::exec {
namespace {

constexpr uint32_t kMaxRounds = 256;

// Null unless every row of the pipeline's table is in a file of one bucket, and no join has to see
// all of them at once.
std::shared_ptr<const FileBuckets> FindBuckets(const PipelineSpec& pipeline) {
  const auto needs_all_rows = [](const JoinSpec& join) {
    return MarksBuildRows(join.build->layout().kind) || join.buckets != nullptr;
  };
  const Source& source = pipeline.scan.source;
  if (!source.memory.empty() || std::ranges::any_of(pipeline.joins, needs_all_rows)) return nullptr;
  std::shared_ptr<const FileBuckets> found;
  for (const auto& set : source.files) {
    if (set->size() == 0) continue;
    if (found != nullptr) return nullptr;
    found = set->Buckets();
    if (found == nullptr || std::ranges::count(found->buckets, FileBuckets::kAnyBucket) > 0) {
      return nullptr;
    }
  }
  return found;
}

bool IsField(const ExprPtr& key, const ScanSpec& scan, int field) {
  return key->op == Op::kColumn && key->column < kRowIdColumn &&
         scan.columns[key->column].field == field;
}

bool HashAlike(const Type& a, const Type& b) {
  return a == b || (a.integer() && b.integer() && a.kind() == b.kind());
}

}  // namespace

std::shared_ptr<BucketedBuild> BucketedBuild::Create(const BuildLayout& layout, PipelineSpec& input,
                                                     const std::vector<ExprPtr>& values,
                                                     const PipelineSpec& probe,
                                                     const std::vector<ExprPtr>& probe_keys) {
  const auto own = FindBuckets(input);
  const auto other = own != nullptr ? FindBuckets(probe) : nullptr;
  if (other == nullptr || own->num_buckets != other->num_buckets ||
      own->fields.size() != other->fields.size()) {
    return nullptr;
  }
  for (size_t i = 0; i < own->fields.size(); ++i) {
    bool joined = false;
    for (size_t key = 0; key < probe_keys.size(); ++key) {
      joined |= IsField(values[key], input.scan, own->fields[i]) &&
                IsField(probe_keys[key], probe.scan, other->fields[i]);
    }
    if (!joined || !HashAlike((*input.scan.source.schema)[own->fields[i]].type,
                              (*probe.scan.source.schema)[other->fields[i]].type)) {
      return nullptr;
    }
  }
  auto build = std::make_shared<BucketedBuild>();
  build->layout_ = layout;
  build->input_ = std::move(input);
  build->values_ = values;
  build->num_rounds_ = std::min(own->num_buckets, kMaxRounds);
  return build;
}

void BucketedBuild::Confine(uint32_t round, ScanSpec* scan) const {
  scan->wants_file = [round, count = num_rounds_](const FileSet& set, size_t file) {
    return static_cast<uint32_t>(set.Buckets()->buckets[file]) % count == round;
  };
}

std::shared_ptr<const JoinBuild> BucketedBuild::Build(uint32_t round) {
  Confine(round, &input_.scan);
  return BuildFromPipeline(layout_, input_, values_, &counters_);
}

ScanCounters BucketedBuild::counters() const {
  ScanCounters total = counters_;
  RecountSkippedFiles(input_.scan.source, &total);
  return total;
}

void RecountSkippedFiles(const Source& source, ScanCounters* counters) {
  uint64_t files = 0;
  for (const auto& set : source.files) files += set->size();
  counters->files_skipped = files - std::min(files, counters->files_read);
}

}  // namespace carbonlake::exec
