#pragma once

#include "core/exec/evaluator.h"

namespace carbonlake::exec {

// Offers a flat vector as whatever column is asked for. The vector outlives it.
class VectorColumn final : public Columns, private ColumnReader {
 public:
  explicit VectorColumn(const Vector& values) : values_(values) {}

  ColumnReader& reader(int /*column*/) override { return *this; }

 private:
  void Read(const Selection& rows, Vector* out) override {
    Vector slice;
    slice.View(values_);
    slice.size = rows.size;
    DispatchKind(slice.kind, [&]<typename T>(T) { slice.values = values_.data<T>() + rows.first; });
    if (slice.valid != nullptr) slice.valid += rows.first;
    if (rows.offsets != nullptr) {
      Gather(slice, rows.offsets, rows.size, out);
    } else {
      out->View(slice);
    }
  }

  const Vector& values_;
};

}  // namespace carbonlake::exec
