// What a file's schema elements mean: lists, maps and structs over typed leaves, with legacy
// spellings resolved.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/types.h"
#include "core/parquet/file_reader.h"
#include "core/parquet/metadata.h"

namespace carbonlake::parquet {

// A column that holds values: one chunk in each row group.
struct Leaf {
  std::string path;  // Dotted, for messages.
  PhysicalType physical = PhysicalType::kBoolean;
  uint32_t width_bytes = 0;  // Of a decoded value; 0 for BYTE_ARRAY.
  bool is_interval = false;
  LogicalType logical;  // A converted type is given as its logical one.
  uint8_t max_definition = 0;
  uint8_t max_repetition = 0;

  bool is_unsigned() const { return logical.kind == LogicalKind::kInteger && !logical.is_signed; }

  // Whether it is a decimal that only text can hold.
  bool IsLongDecimal() const;

  // Whether its null counts are sure to include the rows in which a struct around it is NULL.
  bool counts_all_nulls() const { return max_definition <= 1 && max_repetition == 0; }

  // Nothing if we have no type for its values.
  std::optional<Type> NaturalType() const;
};

struct SchemaNode {
  enum class Shape : uint8_t { kScalar, kList, kMap, kStruct, kVariant };

  std::string name;
  int32_t field_id = -1;
  Shape shape = Shape::kScalar;
  bool nullable = false;
  // The definition level from which the value is not NULL. A list or map has entries from the next.
  uint8_t definition = 0;
  // The lists and maps around it. Its own entries continue at the next repetition level.
  uint8_t repetition = 0;
  int leaf = -1;  // Its first; -1 for a group with none.
  std::vector<SchemaNode> children;
};

class FileSchema {
 public:
  FileSchema() = default;
  // Throws kCorrupt or kLimitExceeded.
  explicit FileSchema(const std::vector<SchemaElement>& elements);

  const SchemaNode& root() const { return root_; }
  const std::vector<Leaf>& leaves() const { return leaves_; }

  // Whether the file stores nothing but NULLs for `node`, which therefore reads as any type.
  bool IsAlwaysNull(const SchemaNode& node) const;

  // Throws kUnsupported if a leaf has no natural type.
  Field NaturalField(const SchemaNode& node) const;
  // The same for the children of `node`, as a struct.
  Type NaturalStruct(const SchemaNode& node) const;

 private:
  SchemaNode root_;
  std::vector<Leaf> leaves_;
};

// The child of struct `parent` that stores fields[index], or null.
const SchemaNode* FindField(const SchemaNode& parent, const std::vector<Field>& fields,
                            size_t index, Matching matching);

}  // namespace carbonlake::parquet
