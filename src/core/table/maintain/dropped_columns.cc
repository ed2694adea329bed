#include "core/table/maintain/dropped_columns.h"

#include <algorithm>

#include "core/parquet/file_reader.h"
#include "core/parquet/schema.h"

namespace carbonlake {
namespace {

bool StoresOnly(const parquet::SchemaNode& node, const std::vector<Field>& fields,
                parquet::Matching matching) {
  const bool by_name = node.shape == parquet::SchemaNode::Shape::kStruct;
  size_t num_found = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    const parquet::SchemaNode* child = by_name ? parquet::FindField(node, fields, i, matching)
                                       : i < node.children.size() ? &node.children[i]
                                                                  : nullptr;
    if (child == nullptr) continue;
    if (!StoresOnly(*child, fields[i].type.children, matching)) return false;
    ++num_found;
  }
  return num_found >= node.children.size();
}

}  // namespace

bool HoldsDroppedColumns(const DeltaSnapshot& snapshot, size_t file) {
  // Without column mapping, no writer may drop a column and keep its files.
  if (snapshot.state().definition->mapping == delta::ColumnMapping::kNone) return false;
  parquet::ReadCounters counters;
  const auto reader = parquet::FileReader::Open(snapshot.store(), snapshot.Locate(file), &counters);
  return !StoresOnly(parquet::FileSchema(reader->metadata().schema).root(), *snapshot.schema(),
                     snapshot.matching());
}

}  // namespace carbonlake
