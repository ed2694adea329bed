#include "core/table/write/write_plan.h"

#include "core/base/error.h"

namespace carbonlake {

WritePlan::WritePlan(const Schema& table_schema, WriteOptions write_options)
    : options(std::move(write_options)),
      schema(std::make_shared<parquet::WrittenSchema>(table_schema)),
      layout(table_schema) {
  if (options.blocklet_rows == 0 || options.file_size_bytes == 0) {
    throw Error(ErrorCode::kInvalidArgument, "blocklet_rows and file_size must be positive");
  }
  for (const int field : options.sort_columns) {
    if (field < 0 || static_cast<size_t>(field) >= table_schema.size()) {
      throw Error(ErrorCode::kInvalidArgument, Cat("sort column ", field, " does not exist"));
    }
    if (table_schema[field].type.nested()) {
      throw Error(ErrorCode::kUnsupported, Cat("cannot sort on column \"", table_schema[field].name,
                                               "\" of type ", table_schema[field].type.ToString()));
    }
  }
  if (options.sort_scope == SortScope::kNone) options.sort_columns.clear();
  if (options.sort_columns.empty()) options.sort_scope = SortScope::kNone;
}

}  // namespace carbonlake
