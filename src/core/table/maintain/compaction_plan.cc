#include "core/table/maintain/compaction_plan.h"

#include <xxhash.h>

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/commit.h"
#include "core/delta/file_bounds.h"
#include "core/index/bucket.h"
#include "core/store/overlap.h"
#include "core/table/maintain/dropped_columns.h"
#include "core/table/maintain/partition_filter.h"

namespace carbonlake {
namespace {

// Rows that compress to nothing still take time to sort.
constexpr double kMinRowBytes = 16;
constexpr double kMaxWeightBytes = 1e15;

// The most that a writer rewrites as it commits.
constexpr int64_t kWriterBudgetBytes = int64_t{128} << 20;

// A few loads are no sign that more will come, so the first merge waits for many.
constexpr size_t kFirstSurplus = 16;

constexpr int64_t kIdleMillis = 10'000;

// The files of one partition, by their bucket. Those that were not cut as the options now say are
// under the empty name.
using BucketCells = std::map<std::string, FileGroup>;

FileFacts FactsOf(const DeltaSnapshot& snapshot, size_t index, const WriteOptions& options) {
  const delta::AddFile& file = snapshot.At(index);
  const int64_t num_rows = std::max<int64_t>(file.num_records, 0);
  const auto live_rows = static_cast<double>(num_rows - std::min(num_rows, file.num_deleted()));
  const double live_share = num_rows > 0 ? live_rows / static_cast<double>(num_rows) : 1;
  const double live_bytes = static_cast<double>(file.size_bytes) * live_share;
  const double weight_bytes = std::max(live_bytes, live_rows * kMinRowBytes);
  return {.index = index,
          .weight_bytes = static_cast<int64_t>(std::clamp(weight_bytes, 1.0, kMaxWeightBytes)),
          .num_rows = num_rows,
          .num_deleted = file.num_deleted(),
          .full = live_bytes * 2 >= static_cast<double>(options.file_size_bytes) ||
                  (live_share > 0.5 && file.tags.Find(kFullTag) == Cat(options.file_size_bytes))};
}

std::map<std::string, BucketCells> SortIntoCells(const CompactionRequest& request,
                                                 const DeltaSnapshot& snapshot,
                                                 const std::vector<bool>& taken) {
  const delta::TableDefinition& table = *snapshot.state().definition;
  const PartitionOptions& cuts = request.options.partitions;
  const std::string bucket_columns = FormatBucketColumns(table.schema, cuts.bucket_columns);
  const std::string num_buckets = Cat(cuts.num_buckets);
  std::optional<PartitionFilter> filter;
  if (request.partitions) filter.emplace(*request.partitions, table);

  std::map<std::string, BucketCells> partitions;
  for (size_t i = 0; i < snapshot.size(); ++i) {
    CheckCancel();
    if (taken[i] || (filter && !filter->Matches(snapshot, i))) continue;
    const delta::AddFile& file = snapshot.At(i);
    const bool is_cut = file.tags.Find(kNumBucketsTag) == num_buckets &&
                        file.tags.Find(kBucketColumnsTag) == bucket_columns;
    const std::string bucket(is_cut ? file.tags.Find(kBucketTag).value_or("") : "");
    partitions[delta::PartitionKey(table, file)][bucket].push_back(
        FactsOf(snapshot, i, request.options));
  }
  return partitions;
}

// With `whole`, a partition that has files of no bucket is one cell.
std::vector<FileGroup> FlattenCells(const std::map<std::string, BucketCells>& partitions,
                                    bool whole) {
  std::vector<FileGroup> cells;
  for (const auto& [key, buckets] : partitions) {
    const size_t first = cells.size();
    const bool joins = whole && buckets.contains("");
    for (const auto& [bucket, files] : buckets) {
      if (!joins || cells.size() == first) cells.emplace_back();
      cells.back().insert(cells.back().end(), files.begin(), files.end());
    }
  }
  return cells;
}

bool IsOneCleanRun(const DeltaSnapshot& snapshot, const FileGroup& cell, std::string_view layout) {
  const std::string_view run = snapshot.At(cell.front().index).tags.Find(kRunTag).value_or("");
  return run.starts_with(layout) && std::ranges::all_of(cell, [&](const FileFacts& file) {
           return file.num_deleted == 0 && snapshot.At(file.index).tags.Find(kRunTag) == run;
         });
}

std::vector<FileGroup> ChoosePurged(const DeltaSnapshot& snapshot, std::vector<FileGroup> cells) {
  std::vector<size_t> files;
  for (const FileGroup& cell : cells) {
    for (const FileFacts& file : cell) files.push_back(file.index);
  }
  std::vector<char> holds_erased(snapshot.size());
  OverlapFor(files.size(), [&](size_t task) {
    const size_t i = files[task];
    holds_erased[i] = static_cast<char>(snapshot.At(i).deletion_vector != nullptr ||
                                        HoldsDroppedColumns(snapshot, i));
  });
  std::vector<FileGroup> groups;
  for (FileGroup& cell : cells) {
    std::erase_if(cell, [&](const FileFacts& file) { return holds_erased[file.index] == 0; });
    AppendInBins(cell, INT64_MAX, &groups);
  }
  return groups;
}

MergePolicy PolicyFor(CompactionMode mode, const delta::TableState& state) {
  if (mode == CompactionMode::kMinor) return kMinorPolicy;
  MergePolicy policy = kBusyPolicy;
  const auto was_compacted = [](const auto& file) { return file->tags.Find(kRunTag).has_value(); };
  if (std::ranges::none_of(*state.files, was_compacted)) policy.min_surplus = kFirstSurplus;
  if (mode == CompactionMode::kWriter) {
    policy.max_bytes = kWriterBudgetBytes;
    return policy;
  }
  const int64_t written_millis =
      std::max(state.in_commit_timestamp_millis,
               state.files->empty() ? 0 : state.files->back()->modified_millis);
  return written_millis <= delta::NowMillis() - kIdleMillis ? kIdlePolicy : policy;
}

void KeepWithinBudget(int64_t budget_bytes, std::vector<FileGroup>* groups) {
  size_t count = 0;
  for (; count < groups->size(); ++count) {
    budget_bytes -= WeightBytes((*groups)[count]);
    if (budget_bytes < 0) break;
  }
  groups->resize(std::min(groups->size(), std::max<size_t>(count, 1)));
}

std::vector<int> SortedFields(const DeltaSnapshot& snapshot, size_t file) {
  const Schema& schema = snapshot.state().definition->schema;
  std::vector<int> fields;
  const FileSortKeys keys = snapshot.SortKeys(file).value_or(FileSortKeys());
  for (const std::string& name : keys.names) {
    const auto found = std::ranges::find(schema, name, &Field::physical_name);
    if (found == schema.end()) break;
    fields.push_back(static_cast<int>(found - schema.begin()));
  }
  return fields;
}

void AppendFieldList(const std::vector<int>& fields, std::string* text) {
  for (const int field : fields) *text += Cat(field, ',');
  *text += ';';
}

}  // namespace

WriteOptions CompactionOptions(const CompactionRequest& request, const DeltaSnapshot& snapshot) {
  WriteOptions options = request.options;
  options.store = snapshot.store();
  options.location = snapshot.location().key;
  options.sort_scope = SortScope::kGlobal;
  options.partitions.partition_columns = snapshot.state().definition->partition_fields;
  if (!request.keeps_layout) return options;
  if (const auto buckets = snapshot.Buckets(); buckets && options.partitions.num_buckets == 0) {
    options.partitions.bucket_columns = buckets->fields;
    options.partitions.num_buckets = buckets->num_buckets;
  }
  for (size_t i = snapshot.size(); i > 0 && options.sort_columns.empty(); --i) {
    options.sort_columns = SortedFields(snapshot, i - 1);
  }
  return options;
}

std::string LayoutId(const Schema& schema, const WriteOptions& options) {
  std::string text = Cat(static_cast<int>(options.codec), ',', options.blocklet_rows, ',',
                         options.file_size_bytes, ',', options.partitions.num_buckets, ';');
  for (const Field& field : schema)
    text += Cat(field.physical_name, '\0', field.type.ToString(), '\0');
  AppendFieldList(options.sort_columns, &text);
  AppendFieldList(options.index_columns, &text);
  AppendFieldList(options.partitions.bucket_columns, &text);
  for (const std::vector<int>& group : options.column_groups) AppendFieldList(group, &text);
  return Cat(XXH3_64bits(text.data(), text.size()), '-');
}

std::vector<FileGroup> PlanCompaction(const CompactionRequest& request,
                                      const DeltaSnapshot& snapshot,
                                      const std::vector<bool>& taken) {
  const CompactionMode mode = request.mode;
  std::vector<FileGroup> cells =
      FlattenCells(SortIntoCells(request, snapshot, taken), mode == CompactionMode::kMajor);
  if (mode == CompactionMode::kPurge) return ChoosePurged(snapshot, std::move(cells));
  if (mode == CompactionMode::kMajor) {
    const std::string layout = LayoutId(*snapshot.schema(), request.options);
    std::erase_if(cells,
                  [&](const FileGroup& cell) { return IsOneCleanRun(snapshot, cell, layout); });
    return cells;
  }
  std::vector<FileGroup> groups = ChooseMerges(cells, PolicyFor(mode, snapshot.state()));
  const int64_t budget_bytes =
      mode == CompactionMode::kWriter ? kWriterBudgetBytes : request.budget_bytes;
  if (budget_bytes > 0) KeepWithinBudget(budget_bytes, &groups);
  return groups;
}

}  // namespace carbonlake
