// Offers values that are in memory already as a column.
#pragma once

#include "core/exec/owned_batch.h"

namespace carbonlake::exec {

// The vector outlives the reader, and may be refilled between reads.
class VectorReader final : public ColumnReader {
 public:
  explicit VectorReader(const Vector& values) : values_(values) {}

  void Read(const Selection& rows, Vector* out) override {
    if (rows.size == values_.size) return out->View(values_);
    auto* positions = positions_.Reserve<uint32_t>(rows.size);
    for (uint32_t i = 0; i < rows.size; ++i) positions[i] = rows.row(i);
    Gather(values_, positions, rows.size, out);
    DropValidityIfFull(*out);
  }

 private:
  const Vector& values_;
  Buffer positions_;
};

}  // namespace carbonlake::exec
