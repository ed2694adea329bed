#include "core/table/write/write_plan.h"

#include "core/base/error.h"

namespace carbonlake {
namespace {

void CheckScalarFields(const Schema& schema, std::span<const int> fields, std::string_view verb) {
  for (const int field : fields) {
    if (field < 0 || static_cast<size_t>(field) >= schema.size()) {
      throw Error(ErrorCode::kInvalidArgument,
                  Cat("cannot ", verb, " column ", field, ", which does not exist"));
    }
    if (schema[field].type.nested()) {
      throw Error(ErrorCode::kUnsupported, Cat("cannot ", verb, " column \"", schema[field].name,
                                               "\" of type ", schema[field].type.ToString()));
    }
  }
}

}  // namespace

WritePlan::WritePlan(const Schema& table_schema, WriteOptions write_options)
    : options(std::move(write_options)),
      schema(std::make_shared<parquet::WrittenSchema>(table_schema)),
      layout(table_schema) {
  if (options.blocklet_rows == 0 || options.file_size_bytes == 0) {
    throw Error(ErrorCode::kInvalidArgument, "blocklet_rows and file_size must be positive");
  }
  CheckScalarFields(table_schema, options.sort_columns, "sort on");
  CheckScalarFields(table_schema, options.index_columns, "index");
  for (const std::vector<int>& group : options.column_groups) {
    CheckScalarFields(table_schema, group, "group");
  }
  std::erase_if(options.column_groups, [](const auto& group) { return group.empty(); });
  if (options.sort_scope == SortScope::kNone) options.sort_columns.clear();
  if (options.sort_columns.empty()) options.sort_scope = SortScope::kNone;
}

}  // namespace carbonlake
