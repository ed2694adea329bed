#include "core/parquet/nested_column.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/threads.h"
#include "core/parquet/byte_reader.h"
#include "core/parquet/flat_column.h"
#include "core/parquet/leaf_cursor.h"
#include "core/parquet/limits.h"
#include "core/parquet/variant.h"

namespace carbonlake::parquet {
namespace {

using Shape = SchemaNode::Shape;

// How to assemble one part of the wanted type.
struct Step {
  const SchemaNode* node = nullptr;  // Null if the file lacks the part.
  bool always_null = true;
  bool scalar = false;
  // The plan's leaves that lie under the part. The first one's levels give its shape.
  size_t begin_leaf = 0;
  size_t end_leaf = 0;
  // Nothing wanted is stored under the part, so its one leaf is read only for that shape.
  bool levels_only = false;
  std::vector<Step> children;
  std::optional<Type> variant;  // The struct that a variant is stored as.
};

// Immutable.
struct Plan {
  std::vector<std::shared_ptr<const LeafColumn>> leaves;
  Step root;
};

class Planner {
 public:
  Planner(std::shared_ptr<const File> file, Plan* plan) : file_(std::move(file)), plan_(*plan) {}

  Step Bind(const SchemaNode* node, const Type& type, Matching matching) {
    Step step{.node = node, .begin_leaf = plan_.leaves.size()};
    if (node != nullptr && !file_->schema.IsAlwaysNull(*node)) {
      step.always_null = false;
      BindParts(*node, type, matching, &step);
      if (plan_.leaves.size() == step.begin_leaf) {
        step.levels_only = true;
        AddLeaf(node->leaf, std::nullopt);
      }
    }
    step.end_leaf = plan_.leaves.size();
    return step;
  }

 private:
  void AddLeaf(int leaf, std::optional<Converter> converter) {
    plan_.leaves.push_back(
        std::make_shared<LeafColumn>(file_, leaf, std::move(converter), /*keep_levels=*/true));
  }

  void BindParts(const SchemaNode& node, const Type& type, Matching matching, Step* step) {
    const bool is_group = node.shape == Shape::kStruct || node.shape == Shape::kVariant;
    if (type.id == TypeId::kStruct && is_group) {
      for (size_t i = 0; i < type.children.size(); ++i) {
        const SchemaNode* child = FindField(node, type.children, i, matching);
        step->children.push_back(Bind(child, type.children[i].type, matching));
      }
    } else if ((type.id == TypeId::kList && node.shape == Shape::kList) ||
               (type.id == TypeId::kMap && node.shape == Shape::kMap)) {
      for (size_t i = 0; i < node.children.size(); ++i) {
        step->children.push_back(Bind(&node.children[i], type.children.at(i).type, matching));
      }
    } else if (type.id == TypeId::kVariant && is_group) {
      const Type stored = file_->schema.NaturalStruct(node);
      if (!IsVariantStorage(stored)) ThrowTypeMismatch(*file_, node, type);
      BindParts(node, stored, Matching::kByName, step);
      step->variant = stored;
    } else {
      AddLeaf(node.leaf, BindScalar(*file_, node, type));
      step->scalar = true;
    }
  }

  std::shared_ptr<const File> file_;
  Plan& plan_;
};

class NestedReader final : public ColumnReader {
 public:
  NestedReader(std::shared_ptr<const Plan> plan, int row_group, bool sparse, ReadCounters* counters)
      : plan_(std::move(plan)), row_group_(row_group), claim_(account()) {
    cursors_.reserve(plan_->leaves.size());
    for (const auto& leaf : plan_->leaves) cursors_.emplace_back(leaf, row_group, sparse, counters);
  }

  void Read(const Selection& rows, Vector* out) override {
    auto* values = out->MakeFlat<std::string_view>(rows.size);
    uint8_t* valid = out->MakeValid();
    packed_.Truncate(0);
    ends_.clear();
    plan_->leaves[0]->Naming(row_group_, [&] {
      for (uint32_t i = 0; i < rows.size; ++i) {
        valid[i] = AppendRow(rows.row(i));
        ends_.push_back(packed_.size());
      }
    });
    out->arena.Clear();
    const char* bytes = out->arena.Copy(packed_.bytes()).data();
    size_t begin = 0;
    for (uint32_t i = 0; i < rows.size; begin = ends_[i++]) {
      values[i] = {bytes + begin, ends_[i] - begin};
    }
    out->adjacent = true;
    if (std::memchr(valid, 0, rows.size) == nullptr) out->valid = nullptr;
  }

  void LimitCaching(cache::Allowance& allowance) noexcept override {
    for (LeafCursor& cursor : cursors_) cursor.chunk().LimitCaching(allowance);
  }

 private:
  static constexpr uint32_t kEntriesPerCancelCheck = 1 << 16;
  static constexpr size_t kBytesPerSizeCheck = 4096;

  MemoryAccount* account() const { return plan_->leaves[0]->account(row_group_); }

  // False for NULL.
  bool AppendRow(uint32_t row) {
    row_begin_ = packed_.size();
    for (LeafCursor& cursor : cursors_) cursor.Seek(row);
    const Step& root = plan_->root;
    const bool valid = !ConsumeNull(root);
    if (valid && root.variant) {
      packed_.AppendBare(ReadVariant(root));
    } else if (valid) {
      AppendValue(root);
    }
    for (const LeafCursor& cursor : cursors_) cursor.CheckRowEnded();
    CheckSize();
    return valid;
  }

  // A NULL or an empty list takes one slot in every leaf under it.
  void AdvanceAll(const Step& step) {
    for (size_t i = step.begin_leaf; i < step.end_leaf; ++i) cursors_[i].Advance();
  }

  bool ConsumeNull(const Step& step) {
    if (step.always_null) return true;
    if (cursors_[step.begin_leaf].definition() >= step.node->definition) return false;
    AdvanceAll(step);
    return true;
  }

  void AppendScalar(LeafCursor& cursor, uint8_t definition) {
    const bool valid = cursor.definition() == definition;
    packed_.Append(valid);
    if (!valid) return cursor.Advance();
    cursor.TakeValue(packed_);
    CheckSize();
  }

  void AppendItem(const Step& step) {
    if (step.scalar) return AppendScalar(cursors_[step.begin_leaf], step.node->definition);
    const bool is_null = ConsumeNull(step);
    packed_.Append(!is_null);
    if (is_null) return;
    if (!step.variant) return AppendValue(step);
    const std::string json = ReadVariant(step);
    packed_.Append(std::string_view(json));
    CheckSize();
  }

  // Not for a scalar.
  void AppendValue(const Step& step) {
    const Shape shape = step.node->shape;
    if (shape == Shape::kList || shape == Shape::kMap) {
      AppendEntries(step);
    } else {
      AppendChildren(step, step.node->repetition);
    }
  }

  // `repetition` counts the lists around the children.
  void AppendChildren(const Step& step, int repetition) {
    for (const Step& child : step.children) AppendItem(child);
    if (!step.levels_only) return;
    LeafCursor& cursor = cursors_[step.begin_leaf];
    do {
      cursor.Advance();
    } while (cursor.repetition() > repetition);
  }

  void AppendEntries(const Step& step) {
    const size_t count_position = packed_.size();
    uint32_t count = 0;
    packed_.Append(count);
    LeafCursor& cursor = cursors_[step.begin_leaf];
    if (cursor.definition() == step.node->definition) return AdvanceAll(step);
    const int repetition = step.node->repetition + 1;
    const bool of_scalars = step.children.size() == 1 && step.children[0].scalar;
    const uint8_t definition = step.node->children[0].definition;
    do {
      if (of_scalars) {
        AppendScalar(cursor, definition);
      } else {
        AppendChildren(step, repetition);
      }
      CheckSize();
      if (++count % kEntriesPerCancelCheck == 0) CheckCancel();
    } while (cursor.repetition() == repetition);
    packed_.Overwrite(count_position, count);
  }

  std::string ReadVariant(const Step& step) {
    const size_t begin = packed_.size();
    AppendValue(step);
    std::string json = VariantToJson(packed_.bytes().substr(begin), *step.variant, account());
    packed_.Truncate(begin);
    return json;
  }

  // Dictionary codes and runs let a few bytes stand for any amount.
  void CheckSize() {
    if (packed_.size() > checked_bytes_) [[unlikely]]
      CheckLargerSize();
  }

  [[gnu::noinline]] void CheckLargerSize() {
    if (packed_.size() - row_begin_ > kMaxNestedValueBytes) {
      ThrowLimitExceeded("bytes in a nested value", kMaxNestedValueBytes);
    }
    checked_bytes_ = std::min(packed_.size() + kBytesPerSizeCheck, kMaxNestedValueBytes);
    claim_.Cover(2 * (packed_.size() + kBytesPerSizeCheck));  // The batch gets a copy.
  }

  std::shared_ptr<const Plan> plan_;
  int row_group_;
  MemoryClaim claim_;  // For `packed_`, which keeps its memory.
  size_t checked_bytes_ = 0;
  std::vector<LeafCursor> cursors_;  // One for each of the plan's leaves.
  PackedWriter packed_;              // The batch's values, end to end.
  std::vector<size_t> ends_;
  size_t row_begin_ = 0;
};

class NestedColumn final : public FileColumn {
 public:
  explicit NestedColumn(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  Bounds ChunkBounds(int) const override {
    return {.may_have_null = plan_->root.node->definition > 0};
  }

  std::shared_ptr<const std::vector<PageBounds>> Pages(int, ReadCounters*) const override {
    return nullptr;
  }

  uint32_t PageCount(int row_group) const override {
    uint64_t count = 0;
    for (const auto& leaf : plan_->leaves) count += CountPages(leaf->chunk(row_group));
    return std::min<uint64_t>(count, INT32_MAX);
  }

  bool MayContain(int, const Value&, ReadCounters*) const override { return true; }

  void ListIndexes(int row_group, bool, std::vector<ByteRange>* out) const override {
    for (const auto& leaf : plan_->leaves) {
      ChunkHandle(leaf, row_group, /*sparse=*/true, nullptr).ListIndexes(false, out);
    }
  }

  void ListPages(int row_group, std::span<const RowSpan> rows, std::vector<ByteRange>* out,
                 ReadCounters* counters) const override {
    for (const auto& leaf : plan_->leaves) {
      ChunkHandle(leaf, row_group, /*sparse=*/true, counters).ListPages(rows, out);
    }
  }

  std::unique_ptr<ColumnReader> Open(int row_group, bool sparse,
                                     ReadCounters* counters) const override {
    return std::make_unique<NestedReader>(plan_, row_group, sparse, counters);
  }

 private:
  std::shared_ptr<const Plan> plan_;
};

}  // namespace

std::unique_ptr<FileColumn> MakeNestedColumn(std::shared_ptr<const File> file,
                                             const SchemaNode& node, const Type& type,
                                             Matching matching) {
  auto plan = std::make_shared<Plan>();
  plan->root = Planner(std::move(file), plan.get()).Bind(&node, type, matching);
  return std::make_unique<NestedColumn>(std::move(plan));
}

}  // namespace carbonlake::parquet
