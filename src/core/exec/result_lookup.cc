#include "core/exec/result_lookup.h"

#include <array>
#include <utility>

namespace carbonlake::exec {
namespace {

// Only how the values are held matters here.
Type TypeOfKind(Kind kind) {
  if (kind == Kind::kInt128) return Type::Decimal(kMaxDecimalDigits, 0);
  if (kind == Kind::kDouble) return Type::Of(TypeId::kDouble);
  return Type::Of(kind == Kind::kInt64 ? TypeId::kInt64 : TypeId::kBinary);
}

BuildLayout LayoutOf(const OwnedBatch& batch, size_t num_keys) {
  BuildLayout layout;
  for (const Vector& column : batch.columns) {
    (layout.keys.size() < num_keys ? layout.keys : layout.columns)
        .push_back(TypeOfKind(column.kind));
  }
  return layout;
}

}  // namespace

std::unique_ptr<ResultLookup> ResultLookup::Create(Query& query, int num_keys, int num_outputs) {
  auto lookup = std::make_unique<ResultLookup>();
  std::unique_ptr<JoinBuild>& rows = lookup->rows_;
  while (const uint32_t size = query.Next()) {
    OwnedBatch batch{.size = size};
    for (int i = 0; i < num_outputs; ++i) batch.Add(query.Output(i));
    if (rows == nullptr) rows = std::make_unique<JoinBuild>(LayoutOf(batch, num_keys));
    rows->Add(std::move(batch));
    if (rows->partitions() != nullptr) return nullptr;
  }
  if (rows == nullptr) return nullptr;
  rows->Finish();
  lookup->counters_ = query.counters();
  lookup->outputs_.resize(num_outputs);
  return lookup;
}

bool ResultLookup::Seek(const OwnedBatch& key) {
  std::array<uint32_t, 1 + Buffer::kPaddingBytes / sizeof(uint32_t)> position{};
  found_ = rows_->table()->index().Find(LeadingColumns(key, key.columns.size()), position.data(),
                                        &row_) != 0;
  return found_;
}

uint32_t ResultLookup::Next() { return std::exchange(found_, false) ? 1 : 0; }

const Vector& ResultLookup::Output(int index) {
  const int column = index - static_cast<int>(layout().keys.size());
  rows_->table()->Read(column, &row_, 1, &outputs_[index]);
  return outputs_[index];
}

}  // namespace carbonlake::exec
