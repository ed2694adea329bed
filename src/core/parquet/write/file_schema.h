// A table's schema as our Parquet files spell it.
#pragma once

#include <string>
#include <vector>

#include "core/base/types.h"
#include "core/parquet/metadata.h"

namespace carbonlake::parquet {

// A column of scalars in the file.
struct WrittenLeaf {
  Type type;
  PhysicalType physical = PhysicalType::kBoolean;
  int fixed_bytes = 0;  // For kFixedLenByteArray.
  uint8_t max_definition = 0;
  uint8_t max_repetition = 0;
  std::vector<std::string> path_in_schema;
  ColumnPath path;  // Meaningful only when `max_repetition` is 0.
};

struct WrittenSchema {
  // Throws kUnsupported if a Delta table cannot hold `fields`.
  explicit WrittenSchema(Schema table_fields);

  Schema fields;
  std::vector<SchemaElement> elements;
  std::vector<WrittenLeaf> leaves;
  std::vector<int> first_leaf;  // For each top-level field, and then the number of leaves.
};

}  // namespace carbonlake::parquet
