// Vectors of exact numbers. A decimal of over 18 digits is of kind kInt128, and one of over 38 of
// kind kBytes, as encoded Int256. Either may come as a narrower kind when a batch's values fit.
#pragma once

#include "core/exec/function.h"
#include "core/exec/int256.h"

namespace carbonlake::exec {

// Returns `in` if it is of `kind`, and otherwise `scratch`, set to its values in that wider kind.
const Vector& WithKind(const Vector& in, Kind kind, Vector* scratch);

// A value, not NULL, of a flat vector of exact numbers.
inline Int256 WideAt(const Vector& in, uint32_t i) {
  if (in.kind == Kind::kInt64) return in.data<int64_t>()[i];
  if (in.kind == Kind::kInt128) return in.data<Int128>()[i];
  return Int256::Decode(in.data<std::string_view>()[i]);
}

// As MapRows(), with a result of the narrowest kind that holds it. Throws if `type` is too narrow.
void MapWide(KernelCall& call, const Type& type, const std::function<Int256(uint32_t)>& function);

[[noreturn]] void ThrowOutOfRange(const Type& type);
[[noreturn]] void ThrowDivisionByZero();

// Throws if a kInt64 vector has a value that the integer `type` does not hold.
void CheckIntegers(const Type& type, const Vector& vector);

}  // namespace carbonlake::exec
