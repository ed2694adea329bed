#include "carbonlake/inspect.h"

#include <algorithm>

#include "capi/bridge.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/index/carbon_index.h"
#include "core/table/verify.h"

using namespace carbonlake;
using capi::Guard;

namespace {

std::pair<const FileSet*, size_t> FindFile(const Source& source, size_t index) {
  for (const auto& set : source.files) {
    if (index < set->size()) return {set.get(), index};
    index -= set->size();
  }
  throw Error(ErrorCode::kInternal, "there is no such data file");
}

// What a cl_file_details points to.
struct FileDetailsStorage {
  cl_field_list List(const Schema& schema, const std::vector<std::string>& physical_names) {
    std::vector<int>& fields = lists.emplace_back();
    for (const std::string& name : physical_names) {
      const auto found = std::ranges::find(schema, name, &Field::physical_name);
      if (found != schema.end()) fields.push_back(static_cast<int>(found - schema.begin()));
    }
    return {static_cast<int>(fields.size()), fields.data()};
  }

  std::string path;
  std::deque<std::vector<int>> lists;
  std::vector<cl_field_list> groups;
};

void DescribeIndex(const Schema& schema, const CarbonIndex& index, FileDetailsStorage* storage,
                   cl_file_details* out) {
  std::vector<std::string> inverted;
  std::vector<std::string> keyed;
  for (const auto& value_index : index.value_indexes()) {
    const IndexedColumn& column = value_index->column();
    (column.kind == IndexKind::kKey ? keyed : inverted).push_back(column.physical_name);
    out->index_bytes += static_cast<int64_t>(column.size_bytes);
  }
  for (const auto& group : index.column_groups()) {
    std::vector<std::string> names;
    for (const GroupColumn& column : group->columns()) names.push_back(column.physical_name);
    storage->groups.push_back(storage->List(schema, names));
    out->column_group_bytes += static_cast<int64_t>(group->size_bytes());
  }
  out->sort_columns = storage->List(schema, index.sort_columns());
  out->inverted_indexes = storage->List(schema, inverted);
  out->key_indexes = storage->List(schema, keyed);
  out->num_column_groups = static_cast<int>(storage->groups.size());
  out->column_groups = storage->groups.data();
}

}  // namespace

int64_t cl_source_num_files(const cl_source* source) {
  size_t count = 0;
  for (const auto& set : source->source.files) count += set->size();
  return static_cast<int64_t>(count);
}

cl_status cl_source_describe_file(const cl_source* source, int64_t index, cl_file_details* out) {
  static FileDetailsStorage storage;
  return Guard([&] {
    const auto [set, number] = FindFile(source->source, index);
    parquet::ReadCounters counters;
    const auto file = parquet::FileReader::Open(set->store(), set->Locate(number), &counters);
    storage = {.path = file->object().key};
    *out = {.path = storage.path.c_str(),
            .size_bytes = static_cast<int64_t>(file->object().size_bytes),
            .num_blocklets = file->num_row_groups()};
    for (int i = 0; i < file->num_row_groups(); ++i) out->num_rows += file->num_rows(i);
    if (const auto deleted = set->Deleted(number, out->num_rows)) {
      out->num_deleted_rows = static_cast<int64_t>(deleted->count());
    }
    if (const auto carbon = CarbonIndex::Open(*file, &counters)) {
      DescribeIndex(*source->source.schema, *carbon, &storage, out);
    }
  });
}

cl_status cl_source_verify_file(const cl_source* source, int64_t index, cl_file_faults* out) {
  static FileFaults found;
  static std::vector<const char*> texts;
  return Guard([&] {
    const auto [set, number] = FindFile(source->source, index);
    found = VerifyFile(*source->source.schema, *set, number);
    texts.clear();
    for (const std::string& fault : found.faults) texts.push_back(fault.c_str());
    *out = {found.path.empty() ? nullptr : found.path.c_str(), static_cast<int>(texts.size()),
            texts.data()};
  });
}

void cl_clear_cache(void) { cache::Clear(); }
