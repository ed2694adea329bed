#include "core/parquet/schema.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "core/parquet/byte_reader.h"
#include "core/parquet/limits.h"

namespace carbonlake::parquet {
namespace {

using Shape = SchemaNode::Shape;

// Stands for annotations that we do not interpret, whose values have no known order.
constexpr auto kOpaque = static_cast<LogicalKind>(-1);

LogicalType FromConverted(ConvertedType converted, const SchemaElement& element) {
  const auto temporal = [](LogicalKind kind, bool millis) {
    return LogicalType{.kind = kind,
                       .is_adjusted_to_utc = true,
                       .unit = millis ? TimeUnit::kMillis : TimeUnit::kMicros};
  };
  if (converted >= ConvertedType::kUInt8 && converted <= ConvertedType::kInt64) {
    const int index = static_cast<int>(converted) - static_cast<int>(ConvertedType::kUInt8);
    return {.kind = LogicalKind::kInteger,
            .bit_width = static_cast<int8_t>(8 << (index % 4)),
            .is_signed = converted >= ConvertedType::kInt8};
  }
  switch (converted) {
    case ConvertedType::kUtf8:
    case ConvertedType::kEnum:
      return {.kind = LogicalKind::kString};
    case ConvertedType::kMap:
    case ConvertedType::kMapKeyValue:
      return {.kind = LogicalKind::kMap};
    case ConvertedType::kList:
      return {.kind = LogicalKind::kList};
    case ConvertedType::kDecimal:
      return {.kind = LogicalKind::kDecimal,
              .scale = element.scale.value_or(0),
              .precision = element.precision.value_or(0)};
    case ConvertedType::kDate:
      return {.kind = LogicalKind::kDate};
    case ConvertedType::kTimeMillis:
    case ConvertedType::kTimeMicros:
      return temporal(LogicalKind::kTime, converted == ConvertedType::kTimeMillis);
    case ConvertedType::kTimestampMillis:
    case ConvertedType::kTimestampMicros:
      return temporal(LogicalKind::kTimestamp, converted == ConvertedType::kTimestampMillis);
    case ConvertedType::kJson:
      return {.kind = LogicalKind::kJson};
    default:
      return {.kind = kOpaque};
  }
}

LogicalType Annotation(const SchemaElement& element) {
  if (element.logical_type && element.logical_type->kind != LogicalKind::kNone) {
    return *element.logical_type;
  }
  return element.converted_type ? FromConverted(*element.converted_type, element) : LogicalType{};
}

uint32_t WidthBytes(PhysicalType type, int32_t type_length) {
  static constexpr std::array<uint32_t, 7> kWidths = {1, 4, 8, 12, 4, 8, 0};
  const auto index = static_cast<size_t>(type);
  if (index < kWidths.size()) return kWidths[index];
  if (type != PhysicalType::kFixedLenByteArray || type_length <= 0) {
    ThrowCorrupt("the schema has an invalid physical type");
  }
  return type_length;
}

// The elements as a tree, before interpretation.
struct Element {
  const SchemaElement* source = nullptr;
  uint8_t definition = 0;
  uint8_t repetition = 0;
  int leaf = -1;
  bool is_leaf = false;
  std::vector<Element> children;

  bool repeated() const { return source->repetition_type == Repetition::kRepeated; }
};

class TreeBuilder {
 public:
  TreeBuilder(const std::vector<SchemaElement>& elements, std::vector<Leaf>* leaves)
      : elements_(elements), leaves_(*leaves) {}

  Element Build() {
    Element root{.source = &Next()};
    AddChildren(root, "", 0);
    if (next_ != elements_.size()) ThrowCorrupt("the schema has elements outside its root");
    return root;
  }

 private:
  // Bounds the memory that long names above many leaves could take.
  static constexpr size_t kMaxPathBytes = 256;

  const SchemaElement& Next() {
    if (next_ == elements_.size()) ThrowCorrupt("the schema lacks elements");
    return elements_[next_++];
  }

  void AddChildren(Element& parent, const std::string& prefix, int depth) {
    if (depth >= kMaxSchemaDepth)
      ThrowLimitExceeded("levels of nesting in the schema", kMaxSchemaDepth);
    for (int32_t i = 0; i < parent.source->num_children.value_or(0); ++i) {
      const SchemaElement& source = Next();
      const Repetition repetition = source.repetition_type.value_or(Repetition::kRequired);
      if (repetition < Repetition::kRequired || repetition > Repetition::kRepeated) {
        ThrowCorrupt("the schema has an invalid repetition");
      }
      Element child{.source = &source};
      child.definition = parent.definition + (repetition != Repetition::kRequired ? 1 : 0);
      child.repetition = parent.repetition + (child.repeated() ? 1 : 0);
      const std::string path = prefix + source.name.substr(0, kMaxPathBytes - prefix.size());
      if (source.type && source.num_children.value_or(0) == 0) {
        AddLeaf(child, *source.type, path);
      } else {
        AddChildren(child, (path + '.').substr(0, kMaxPathBytes), depth + 1);
      }
      if (parent.leaf < 0) parent.leaf = child.leaf;
      parent.children.push_back(std::move(child));
    }
  }

  void AddLeaf(Element& element, PhysicalType type, const std::string& path) {
    element.is_leaf = true;
    element.leaf = static_cast<int>(leaves_.size());
    leaves_.push_back({.path = path,
                       .physical = type,
                       .width_bytes = WidthBytes(type, element.source->type_length.value_or(0)),
                       .is_interval = element.source->converted_type == ConvertedType::kInterval &&
                                      element.source->type_length == 12 &&
                                      type == PhysicalType::kFixedLenByteArray,
                       .logical = Annotation(*element.source),
                       .max_definition = element.definition,
                       .max_repetition = element.repetition});
  }

  const std::vector<SchemaElement>& elements_;
  std::vector<Leaf>& leaves_;
  size_t next_ = 0;
};

SchemaNode Interpret(const Element& element);

SchemaNode NodeFor(const Element& element) {
  return {.name = element.source->name,
          .field_id = element.source->field_id.value_or(-1),
          .nullable = element.source->repetition_type == Repetition::kOptional,
          .definition = element.definition,
          .repetition = element.repetition,
          .leaf = element.leaf};
}

// The format's backward-compatibility rules 1 to 4. Otherwise the repeated group only wraps the
// element, whatever they are called.
bool IsElementItself(const Element& repeated, const std::string& list_name) {
  const std::string& name = repeated.source->name;
  return repeated.children.size() != 1 || repeated.children[0].repeated() || name == "array" ||
         name == list_name + "_tuple";
}

// Fields are found by name, so repeats of "a" become "a_1", "a_2" and so on, passing over names
// that are taken.
void NumberRepeatedNames(std::vector<SchemaNode>* nodes) {
  std::unordered_map<std::string, int> uses;
  for (const SchemaNode& node : *nodes) uses.emplace(node.name, 0);
  if (uses.size() == nodes->size()) return;
  for (SchemaNode& node : *nodes) {
    int& next = uses[node.name];
    if (next == 0) {
      next = 1;
      continue;
    }
    const std::string stem = node.name + '_';
    do {
      node.name = Cat(stem, next++);
    } while (!uses.emplace(node.name, 1).second);
  }
}

// One occurrence of `element`, even if it is repeated.
SchemaNode InterpretOne(const Element& element) {
  SchemaNode node = NodeFor(element);
  if (element.is_leaf) return node;
  const LogicalKind kind = Annotation(*element.source).kind;
  const bool wraps = element.children.size() == 1 && element.children[0].repeated();
  const Element* fields = &element;
  node.shape = kind == LogicalKind::kVariant ? Shape::kVariant : Shape::kStruct;
  if (wraps && kind == LogicalKind::kList) {
    node.shape = Shape::kList;
    fields = &element.children[0];
    if (IsElementItself(*fields, node.name)) {
      node.children.push_back(InterpretOne(*fields));
      return node;
    }
  } else if (wraps && kind == LogicalKind::kMap) {
    const size_t count = element.children[0].children.size();
    if (count == 1 || count == 2) {
      node.shape = count == 2 ? Shape::kMap : Shape::kList;  // Keys alone are a set.
      fields = &element.children[0];
    }
  }
  for (const Element& child : fields->children) node.children.push_back(Interpret(child));
  if (node.shape == Shape::kStruct) NumberRepeatedNames(&node.children);
  return node;
}

// A repeated field outside a LIST or MAP is a list that has no NULLs.
SchemaNode Interpret(const Element& element) {
  if (!element.repeated()) return InterpretOne(element);
  SchemaNode list = NodeFor(element);
  list.shape = Shape::kList;
  --list.definition;
  --list.repetition;
  list.children.push_back(InterpretOne(element));
  return list;
}

TypeId IntegerType(const Leaf& leaf) {
  if (leaf.physical == PhysicalType::kInt64) {
    return leaf.is_unsigned() ? TypeId::kUInt64 : TypeId::kInt64;
  }
  const int bits = leaf.logical.kind == LogicalKind::kInteger ? leaf.logical.bit_width : 32;
  if (bits == 8) return leaf.is_unsigned() ? TypeId::kInt16 : TypeId::kInt8;
  if (bits == 16) return leaf.is_unsigned() ? TypeId::kInt32 : TypeId::kInt16;
  return leaf.is_unsigned() ? TypeId::kInt64 : TypeId::kInt32;
}

std::optional<Type> IntegerBackedType(const Leaf& leaf) {
  const LogicalType& logical = leaf.logical;
  if (logical.kind == LogicalKind::kDate) return Type::Of(TypeId::kDate);
  if (logical.kind != LogicalKind::kTime && logical.kind != LogicalKind::kTimestamp) {
    return Type::Of(IntegerType(leaf));
  }
  if (logical.unit < TimeUnit::kMillis || logical.unit > TimeUnit::kNanos) return std::nullopt;
  if (logical.kind == LogicalKind::kTime) return Type::Of(TypeId::kTime);
  return Type::Of(logical.is_adjusted_to_utc ? TypeId::kTimestamp : TypeId::kTimestampNtz);
}

TypeId BytesBackedType(const Leaf& leaf) {
  switch (leaf.logical.kind) {
    case LogicalKind::kString:
    case LogicalKind::kEnum:
      return TypeId::kString;
    case LogicalKind::kJson:
      return TypeId::kJson;
    case LogicalKind::kUuid:
      return leaf.width_bytes == 16 ? TypeId::kUuid : TypeId::kBinary;
    case LogicalKind::kFloat16:
      return leaf.width_bytes == 2 ? TypeId::kFloat : TypeId::kBinary;
    default:
      return TypeId::kBinary;
  }
}

bool EqualIgnoringCase(const std::string& a, const std::string& b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](char x, char y) { return lower(x) == lower(y); });
}

}  // namespace

bool Leaf::IsLongDecimal() const {
  return logical.kind == LogicalKind::kDecimal && physical >= PhysicalType::kByteArray &&
         logical.precision > kMaxDecimalDigits && logical.precision <= kMaxLongDecimalDigits &&
         logical.scale >= 0 && logical.scale <= logical.precision;
}

std::optional<Type> Leaf::NaturalType() const {
  if (is_interval || IsLongDecimal()) return Type::Of(TypeId::kString);
  switch (physical) {
    case PhysicalType::kBoolean:
      return Type::Of(TypeId::kBool);
    case PhysicalType::kInt96:
      return Type::Of(TypeId::kTimestamp);
    case PhysicalType::kFloat:
      return Type::Of(TypeId::kFloat);
    case PhysicalType::kDouble:
      return Type::Of(TypeId::kDouble);
    default:
      break;
  }
  if (logical.kind == LogicalKind::kDecimal) {
    const bool valid = logical.precision >= 1 && logical.precision <= kMaxDecimalDigits &&
                       logical.scale >= 0 && logical.scale <= logical.precision;
    if (!valid) return std::nullopt;
    return Type::Decimal(logical.precision, logical.scale);
  }
  if (physical <= PhysicalType::kInt64) return IntegerBackedType(*this);
  return Type::Of(BytesBackedType(*this));
}

FileSchema::FileSchema(const std::vector<SchemaElement>& elements) {
  const Element root = TreeBuilder(elements, &leaves_).Build();
  root_.shape = Shape::kStruct;
  root_.leaf = root.leaf;
  root_.children.reserve(root.children.size());
  for (const Element& child : root.children) root_.children.push_back(Interpret(child));
  NumberRepeatedNames(&root_.children);
}

bool FileSchema::IsAlwaysNull(const SchemaNode& node) const {
  if (node.leaf < 0) return true;
  const Leaf& leaf = leaves_[node.leaf];
  // An interval has no logical type, for which some writers put "unknown".
  return node.shape == Shape::kScalar && leaf.logical.kind == LogicalKind::kUnknown &&
         !leaf.is_interval;
}

Type FileSchema::NaturalStruct(const SchemaNode& node) const {
  Type type = Type::Of(TypeId::kStruct);
  for (const SchemaNode& child : node.children) type.children.push_back(NaturalField(child));
  return type;
}

Field FileSchema::NaturalField(const SchemaNode& node) const {
  Field field{.name = node.name,
              .nullable = node.nullable,
              .physical_name = node.name,
              .field_id = node.field_id};
  if (IsAlwaysNull(node)) {
    field.type = Type::Of(TypeId::kString);
    field.nullable = true;
  } else if (node.shape == Shape::kScalar) {
    const Leaf& leaf = leaves_[node.leaf];
    std::optional<Type> type = leaf.NaturalType();
    if (!type) {
      const std::string what =
          leaf.logical.kind == LogicalKind::kDecimal
              ? Cat("type decimal(", leaf.logical.precision, ',', leaf.logical.scale, ')')
              : "the time unit";
      throw Error(ErrorCode::kUnsupported,
                  Cat(what, " of column \"", leaf.path, "\" is not supported"));
    }
    field.type = std::move(*type);
    if (leaf.is_interval) field.pg_type = "interval";
    if (leaf.IsLongDecimal()) {
      field.pg_type = Cat("numeric(", leaf.logical.precision, ',', leaf.logical.scale, ')');
    }
  } else if (node.shape == Shape::kVariant) {
    field.type = Type::Of(TypeId::kVariant);
  } else {
    field.type = NaturalStruct(node);
    if (node.shape == Shape::kStruct) return field;
    // Files name these as they please, which must not make their types differ.
    const bool is_list = node.shape == Shape::kList;
    field.type.id = is_list ? TypeId::kList : TypeId::kMap;
    std::vector<Field>& parts = field.type.children;
    parts.front().name = parts.front().physical_name = "key";
    parts.back().name = parts.back().physical_name = is_list ? "element" : "value";
  }
  return field;
}

const SchemaNode* FindField(const SchemaNode& parent, const std::vector<Field>& fields,
                            size_t index, Matching matching) {
  const Field& field = fields.at(index);
  const bool by_id = matching == Matching::kByFieldId && field.field_id >= 0;
  // Most files have a field where the table does, and in a wide one searching takes a while.
  if (index < parent.children.size()) {
    const SchemaNode& child = parent.children[index];
    if (by_id ? child.field_id == field.field_id
              : !child.name.empty() && child.name == field.physical_name) {
      return &child;
    }
  }
  if (by_id) {
    for (const SchemaNode& child : parent.children) {
      if (child.field_id == field.field_id) return &child;
    }
  }
  // A file's field that has another ID is another column, whatever its name.
  const auto eligible = [&](const SchemaNode& child) { return !by_id || child.field_id < 0; };
  const std::string& name = field.physical_name;
  if (name.empty() && !field.name.empty()) return nullptr;
  for (const SchemaNode& child : parent.children) {
    if (child.name == name && eligible(child)) return &child;
  }
  const auto similar_field = [&](const Field& other) {
    return EqualIgnoringCase(other.physical_name.empty() ? other.name : other.physical_name, name);
  };
  const auto similar = [&](const SchemaNode& child) {
    return eligible(child) && EqualIgnoringCase(child.name, name);
  };
  if (std::count_if(parent.children.begin(), parent.children.end(), similar) != 1 ||
      std::count_if(fields.begin(), fields.end(), similar_field) != 1) {
    return nullptr;
  }
  return &*std::find_if(parent.children.begin(), parent.children.end(), similar);
}

}  // namespace carbonlake::parquet
