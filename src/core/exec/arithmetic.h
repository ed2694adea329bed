// Arithmetic and casts over flat vectors, with PostgreSQL's results and errors. A NULL argument
// gives NULL and never an error.
//
// A decimal of over 18 digits may come and go as a kInt64 vector, when its values fit.
#pragma once

#include "core/base/vector.h"
#include "core/exec/expr.h"

namespace carbonlake::exec {

// Returns `in` if it is of `kind`, and otherwise `scratch`, set to its values as kInt128.
const Vector& WithKind(const Vector& in, Kind kind, Vector* scratch);

// `op` is from kAdd to kModulo, and `type` is the result's.
void Arithmetic(Op op, const Type& type, const Vector& a, const Vector& b, Vector* out);

// `out` may borrow from `in`.
void Cast(const Type& from, const Type& to, const Vector& in, Vector* out);

// Sets `out` to `function` of each value that is not NULL.
template <typename From, typename To, typename Function>
void MapValues(const Vector& in, Vector* out, Function function) {
  const From* from = in.data<From>();
  To* to = out->MakeFlat<To>(in.size);
  const uint32_t size = in.size;
  if (in.valid == nullptr) {
    for (uint32_t i = 0; i < size; ++i) to[i] = function(from[i]);
    return;
  }
  out->valid = in.valid;
  for (uint32_t i = 0; i < size; ++i) to[i] = in.valid[i] != 0 ? function(from[i]) : To{};
}

[[noreturn]] void ThrowOutOfRange(const Type& type);

}  // namespace carbonlake::exec
