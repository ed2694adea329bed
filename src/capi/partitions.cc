#include "carbonlake/partitions.h"

#include <map>
#include <memory>
#include <vector>

#include "capi/bridge.h"
#include "core/base/threads.h"
#include "core/table/delta_snapshot.h"

using namespace carbonlake;

struct ByPartitionValues {
  bool operator()(const std::vector<Value>& a, const std::vector<Value>& b) const {
    for (size_t i = 0; i < a.size(); ++i) {
      const int order = IsNull(a[i]) || IsNull(b[i]) ? int{IsNull(a[i])} - int{IsNull(b[i])}
                                                     : Compare(a[i], b[i]);
      if (order != 0) return order < 0;
    }
    return false;
  }
};

using PartitionTotals = std::map<std::vector<Value>, cl_partition, ByPartitionValues>;

namespace {

std::vector<int> FindPartitionFields(const Source& source) {
  std::vector<int> fields;
  for (int field = 0; field < static_cast<int>(source.schema->size()); ++field) {
    for (const auto& set : source.files) {
      if (set->size() == 0 || !set->PartitionValue(0, field)) continue;
      fields.push_back(field);
      break;
    }
  }
  return fields;
}

// A Delta log spares us opening the file.
void AddFileToPartition(const FileSet& set, size_t file, cl_partition* total) {
  uint64_t num_rows = 0;
  int64_t size_bytes = 0;
  if (const auto* snapshot = dynamic_cast<const DeltaSnapshot*>(&set)) {
    num_rows = snapshot->CountRows(file);
    size_bytes = snapshot->At(file).size_bytes;
  } else {
    parquet::ReadCounters counters;
    const auto reader = parquet::FileReader::Open(set.store(), set.Locate(file), &counters);
    for (int i = 0; i < reader->num_row_groups(); ++i) num_rows += reader->num_rows(i);
    size_bytes = static_cast<int64_t>(reader->object().size_bytes);
  }
  const auto mask = set.Deleted(file, num_rows);
  const uint64_t num_deleted = mask ? mask->count() : 0;
  ++total->num_files;
  total->num_rows = SaturatingAdd(total->num_rows, static_cast<int64_t>(num_rows - num_deleted));
  total->num_deleted_rows += static_cast<int64_t>(num_deleted);
  total->size_bytes = SaturatingAdd(total->size_bytes, size_bytes);
}

cl_value ViewPartitionValue(const Value& value, const Type& type) {
  cl_value view{};
  view.is_null = IsNull(value);
  if (const auto* text = std::get_if<std::string>(&value)) {
    view.bytes = {text->size(), text->data()};
  } else if (const auto* real = std::get_if<double>(&value)) {
    view.real = *real;
  } else if (const auto* integer = std::get_if<Int128>(&value)) {
    if (type.kind() == Kind::kInt128) {
      view.int128 = *integer;
    } else {
      view.int64 = static_cast<int64_t>(*integer);
    }
  }
  return view;
}

}  // namespace

struct cl_partitions {
  std::shared_ptr<const Schema> schema;
  std::vector<int> fields;
  PartitionTotals totals;
  PartitionTotals::const_iterator next;
  std::vector<cl_value> values;
};

cl_status cl_source_partitions(const cl_source* source, cl_partitions** out,
                               cl_field_list* fields) {
  return capi::Guard([&] {
    auto result = std::make_unique<cl_partitions>();
    result->schema = source->source.schema;
    result->fields = FindPartitionFields(source->source);
    std::vector<Value> key(result->fields.size());
    for (const auto& set : source->source.files) {
      for (size_t file = 0; file < set->size(); ++file) {
        CheckCancel();
        for (size_t i = 0; i < key.size(); ++i) {
          key[i] = set->PartitionValue(file, result->fields[i]).value_or(Value());
        }
        AddFileToPartition(*set, file, &result->totals[key]);
      }
    }
    result->next = result->totals.begin();
    result->values.resize(key.size());
    *fields = {static_cast<int>(key.size()), result->fields.data()};
    *out = result.release();
  });
}

void cl_partitions_free(cl_partitions* partitions) { delete partitions; }

bool cl_partitions_next(cl_partitions* partitions, cl_partition* out) {
  if (partitions->next == partitions->totals.end()) return false;
  const auto& [key, total] = *partitions->next++;
  for (size_t i = 0; i < key.size(); ++i) {
    const Field& field = (*partitions->schema)[partitions->fields[i]];
    partitions->values[i] = ViewPartitionValue(key[i], field.type);
  }
  *out = total;
  out->values = partitions->values.data();
  return true;
}
