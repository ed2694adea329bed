#include "capi/write.h"

#include <deque>

#include "capi/bridge.h"
#include "core/store/location.h"
#include "core/table/write/pending_rows.h"

using namespace carbonlake;
using capi::Guard;

struct cl_pending {
  // What one call of cl_pending_finish() returned.
  struct FileList {
    std::deque<std::string> strings;
    std::deque<std::vector<const char*>> pairs;
    std::vector<cl_data_file> files;
  };

  cl_pending(const Schema& schema, WriteOptions options) : rows(schema, std::move(options)) {}
  cl_pending(const cl_pending& model, WriteOptions options)
      : rows(model.rows, std::move(options)) {}

  PendingRows rows;
  std::list<FileList> lists;
};

namespace {

static_assert(static_cast<int>(SortScope::kNone) == CL_SORT_NONE);
static_assert(sizeof(Cell) == sizeof(cl_value));
static_assert(offsetof(Cell, is_null) == offsetof(cl_value, is_null));
static_assert(offsetof(Cell::Bytes, data) == offsetof(cl_bytes, data));

std::vector<int> ImportFieldList(const cl_field_list& list) {
  return {list.fields, list.fields + list.count};
}

ArrivalSet ImportRanges(const cl_row_range* ranges, int num_ranges) {
  ArrivalSet arrivals;
  for (int i = 0; i < num_ranges; ++i) arrivals.Add({ranges[i].begin, ranges[i].end});
  return arrivals;
}

void ExportFile(const DataFile& file, cl_pending::FileList* list) {
  const auto copy = [&](const std::string& text) {
    return list->strings.emplace_back(text).c_str();
  };
  std::vector<const char*>& tags = list->pairs.emplace_back();
  for (const auto& [name, value] : file.tags) {
    tags.push_back(copy(name));
    tags.push_back(copy(value));
  }
  std::vector<const char*>& partition = list->pairs.emplace_back();
  for (const Partition::Column& column : file.partition.columns) {
    partition.push_back(copy(column.physical_name));
    partition.push_back(column.text ? copy(*column.text) : nullptr);
  }
  list->files.push_back({.path = copy(file.name),
                         .size_bytes = file.object.size_bytes,
                         .num_rows = file.num_rows,
                         .modified_millis = FloorDiv(file.object.modified_micros, 1000),
                         .stats_json = copy(file.stats_json),
                         .num_tags = static_cast<int>(file.tags.size()),
                         .tags = tags.data(),
                         .num_partition_values = static_cast<int>(file.partition.columns.size()),
                         .partition_values = partition.data()});
}

}  // namespace

WriteOptions capi::ImportWriteOptions(const cl_write_options& options) {
  std::vector<std::vector<int>> groups(options.num_column_groups);
  for (size_t i = 0; i < groups.size(); ++i) groups[i] = ImportFieldList(options.column_groups[i]);
  const parquet::Codec codec = options.compression == CL_ZSTD     ? parquet::Codec::kZstd
                               : options.compression == CL_SNAPPY ? parquet::Codec::kSnappy
                                                                  : parquet::Codec::kUncompressed;
  Location location = ParseLocation(options.location);
  return {.store = std::move(location.store),
          .location = std::move(location.key),
          .file_prefix = options.file_prefix,
          .sort_columns = {options.sort_columns, options.sort_columns + options.num_sort_columns},
          .sort_scope = static_cast<SortScope>(options.sort_scope),
          .codec = codec,
          .blocklet_rows = options.blocklet_rows,
          .file_size_bytes = options.file_size_bytes,
          .index_columns = ImportFieldList(options.index_columns),
          .column_groups = std::move(groups),
          .partitions = {ImportFieldList(options.partition_columns),
                         ImportFieldList(options.bucket_columns), options.num_buckets}};
}

cl_status cl_pending_create(const cl_schema* schema, const cl_write_options* options,
                            cl_pending** out) {
  return Guard([&] {
    *out = new cl_pending(capi::ImportSchema(*schema), capi::ImportWriteOptions(*options));
  });
}

cl_status cl_pending_create_like(const cl_pending* model, const cl_write_options* options,
                                 cl_pending** out) {
  return Guard([&] { *out = new cl_pending(*model, capi::ImportWriteOptions(*options)); });
}

void cl_pending_free(cl_pending* pending) { delete pending; }

uint64_t cl_pending_next_arrival(const cl_pending* pending) { return pending->rows.next_arrival(); }

cl_status cl_pending_append(cl_pending* pending, const cl_value* row) {
  return Guard([&] { pending->rows.Append(reinterpret_cast<const Cell*>(row)); });
}

void cl_pending_discard_from(cl_pending* pending, uint64_t first) {
  pending->rows.DiscardFrom(first);
}

cl_status cl_pending_keep_only(cl_pending* pending, const cl_row_range* kept, int num_ranges) {
  return Guard([&] { pending->rows.KeepOnly(ImportRanges(kept, num_ranges)); });
}

cl_status cl_pending_fetch(cl_pending* pending, uint64_t arrival, cl_value* row) {
  return Guard([&] { pending->rows.Fetch(arrival, reinterpret_cast<Cell*>(row)); });
}

cl_status cl_source_add_pending(cl_source* source, cl_pending* pending, const cl_row_range* visible,
                                int num_ranges) {
  return Guard([&] { pending->rows.AddTo(&source->source, ImportRanges(visible, num_ranges)); });
}

cl_status cl_pending_end_load(cl_pending* pending) {
  return Guard([&] { pending->rows.EndLoad(); });
}

cl_status cl_pending_finish(cl_pending* pending, const cl_data_file** files, int* num_files) {
  return Guard([&] {
    cl_pending::FileList& list = pending->lists.emplace_back();
    for (const auto& file : pending->rows.Finish()) ExportFile(*file, &list);
    *files = list.files.data();
    *num_files = static_cast<int>(list.files.size());
  });
}

void cl_pending_keep_files(cl_pending* pending) { pending->rows.KeepFiles(); }
