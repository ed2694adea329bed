#include "core/parquet/write/shredder.h"

#include "core/base/error.h"
#include "core/base/packed.h"
#include "core/base/threads.h"

namespace carbonlake::parquet {
namespace {

[[noreturn]] void RefuseNull(const Field& column) {
  throw Error(ErrorCode::kInvalidArgument,
              Cat("column \"", column.name, "\" holds a null where its type allows none"));
}

template <typename T>
void ShredScalars(const Vector& column, LeafPage* page) {
  page->num_levels = page->num_values = column.size;
  page->first_value = column.values;
  if (column.valid == nullptr) return;

  page->own_values.resize(column.size * sizeof(T));
  T* dense = reinterpret_cast<T*>(page->own_values.data());
  const T* values = column.data<T>();
  const uint8_t* valid = column.valid;
  uint32_t count = 0;
  for (uint32_t i = 0, size = column.size; i < size; ++i) {
    dense[count] = values[i];
    count += valid[i];
  }
  page->first_value = dense;
  page->num_values = count;
  page->definitions = valid;
}

// A field within a nested column, and the pages of the leaves below it.
struct Node {
  TypeId id;
  Kind kind;
  bool nullable;
  uint8_t item_repetition = 0;  // For lists and maps: the level of every item but the first.
  std::span<LeafPage> pages;
  std::vector<Node> children;
};

// Takes the node's pages from the front of `pages`.
Node MakeNode(const Type& type, bool nullable, uint8_t repetition, std::span<LeafPage>& pages) {
  Node node{type.id, type.kind(), nullable};
  const std::span<LeafPage> before = pages;
  if (type.id == TypeId::kList || type.id == TypeId::kMap) node.item_repetition = ++repetition;
  for (const Field& child : type.children) {
    const bool is_key = type.id == TypeId::kMap && node.children.empty();
    node.children.push_back(MakeNode(child.type, child.nullable && !is_key, repetition, pages));
  }
  if (!type.nested()) pages = pages.subspan(1);
  node.pages = before.first(before.size() - pages.size());
  return node;
}

// Walks packed values. `definition` is always the level of the parent, which is present.
class NestedShredder {
 public:
  NestedShredder(const Field& field, std::span<LeafPage> pages)
      : field_(field), root_(MakeNode(field.type, field.nullable, 0, pages)) {}

  void Run(const Vector& column) {
    for (uint32_t i = 0; i < column.size; ++i) {
      in_ = column.data<std::string_view>()[i];
      Add(root_, column.IsValid(i), 0, 0);
    }
    for (LeafPage& page : root_.pages) {
      page.num_levels = page.own_definitions.size();
      page.first_value = page.own_values.data();
      page.definitions = page.own_definitions.data();
      page.repetitions = page.own_repetitions.data();
    }
  }

 private:
  static constexpr uint32_t kItemsPerCancelCheck = 1 << 16;

  void Add(const Node& node, bool present, uint8_t definition, uint8_t repetition) {
    if (!present) {
      if (!node.nullable) RefuseNull(field_);
      AddLevels(node, definition, repetition);
      return;
    }
    if (node.nullable) ++definition;
    if (node.children.empty()) {
      AddLevels(node, definition, repetition);
      DispatchKind(node.kind, [&]<typename T>(T) { AddValue<T>(&node.pages[0]); });
    } else if (node.id == TypeId::kStruct) {
      AddChildren(node, definition, repetition);
    } else {
      const auto count = TakeRaw<uint32_t>(in_);
      if (count == 0) AddLevels(node, definition, repetition);
      for (uint32_t i = 0; i < count; ++i) {
        if ((i + 1) % kItemsPerCancelCheck == 0) CheckCancel();
        AddChildren(node, definition + 1, i == 0 ? repetition : node.item_repetition);
      }
    }
  }

  void AddChildren(const Node& node, uint8_t definition, uint8_t repetition) {
    for (const Node& child : node.children) {
      Add(child, TakeRaw<uint8_t>(in_) != 0, definition, repetition);
    }
  }

  static void AddLevels(const Node& node, uint8_t definition, uint8_t repetition) {
    for (LeafPage& page : node.pages) {
      page.own_definitions.push_back(definition);
      page.own_repetitions.push_back(repetition);
    }
  }

  template <typename T>
  void AddValue(LeafPage* page) {
    T value;
    if constexpr (KindOf<T>() == Kind::kBytes) {
      const auto size = TakeRaw<uint32_t>(in_);
      value = in_.substr(0, size);
      in_.remove_prefix(size);
    } else {
      value = TakeRaw<T>(in_);
    }
    const auto* bytes = reinterpret_cast<const char*>(&value);
    page->own_values.insert(page->own_values.end(), bytes, bytes + sizeof(T));
    ++page->num_values;
  }

  const Field& field_;
  const Node root_;
  std::string_view in_;
};

}  // namespace

void Shred(const Field& field, const Vector& column, std::span<LeafPage> pages) {
  if (field.type.nested()) {
    NestedShredder(field, pages).Run(column);
    return;
  }
  DispatchKind(field.type.kind(), [&]<typename T>(T) { ShredScalars<T>(column, pages.data()); });
  if (!field.nullable && pages[0].num_values != column.size) RefuseNull(field);
}

}  // namespace carbonlake::parquet
