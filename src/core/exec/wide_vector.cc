#include "core/exec/wide_vector.h"

#include <algorithm>

#include "core/base/error.h"

namespace carbonlake::exec {
namespace {

template <typename At>
void StoreAs(Kind kind, uint32_t size, const uint8_t* valid, Vector* out, At at) {
  if (kind == Kind::kInt64) {
    int64_t* values = out->MakeFlat<int64_t>(size);
    for (uint32_t i = 0; i < size; ++i) values[i] = static_cast<int64_t>(at(i).low());
  } else if (kind == Kind::kInt128) {
    Int128* values = out->MakeFlat<Int128>(size);
    for (uint32_t i = 0; i < size; ++i) values[i] = at(i).low();
  } else {
    // The bytes follow the views in the same buffer.
    constexpr size_t kViewsPerRow = 1 + Int256::kEncodedBytes / sizeof(std::string_view);
    out->value_buffer.Reserve<std::string_view>(size * kViewsPerRow);
    auto* values = out->MakeFlat<std::string_view>(size);
    char* next = reinterpret_cast<char*>(values + size);
    for (uint32_t i = 0; i < size; ++i, next += Int256::kEncodedBytes) {
      at(i).Encode(next);
      values[i] = {next, valid == nullptr || valid[i] != 0 ? Int256::kEncodedBytes : 0};
    }
  }
  out->valid = valid;
}

}  // namespace

const Vector& WithKind(const Vector& in, Kind kind, Vector* scratch) {
  if (in.kind == kind) return in;
  if (kind == Kind::kInt128) {
    std::copy_n(in.data<int64_t>(), in.size, scratch->MakeFlat<Int128>(in.size));
    scratch->valid = in.valid;
  } else {
    StoreAs(kind, in.size, in.valid, scratch, [&](uint32_t i) { return WideAt(in, i); });
  }
  return *scratch;
}

void MapWide(KernelCall& call, const Type& type, const std::function<Int256(uint32_t)>& function) {
  const uint32_t size = call.size();
  Int256* results = call.scratch[0].value_buffer.Reserve<Int256>(size);
  call.out.MakeFlat<int64_t>(size);
  const uint8_t* valid = call.PropagateNulls();
  Kind kind = Kind::kInt64;
  for (uint32_t i = 0; i < size; ++i) {
    const Int256& result = results[i] = valid == nullptr || valid[i] != 0 ? function(i) : Int256();
    if (!result.fits_64()) kind = std::max(kind, result.fits_128() ? Kind::kInt128 : Kind::kBytes);
  }
  if (kind > type.kind()) ThrowOutOfRange(type);
  StoreAs(kind, size, valid, &call.out, [=](uint32_t i) { return results[i]; });
}

void ThrowOutOfRange(const Type& type) {
  const char* message = "value overflows numeric format";
  if (type.id == TypeId::kInt16) message = "smallint out of range";
  if (type.id == TypeId::kInt32) message = "integer out of range";
  if (type.id == TypeId::kInt64) message = "bigint out of range";
  if (type.floating()) message = "value out of range: overflow";
  throw Error(ErrorCode::kNumericOutOfRange, message);
}

void ThrowDivisionByZero() { throw Error(ErrorCode::kDivisionByZero, "division by zero"); }

void CheckIntegers(const Type& type, const Vector& vector) {
  if (type.id != TypeId::kInt16 && type.id != TypeId::kInt32) return;
  const int bits = type.id == TypeId::kInt16 ? 16 : 32;
  const uint64_t* values = vector.data<uint64_t>();
  uint64_t all = 0;
  for (uint32_t i = 0; i < vector.size; ++i) all |= values[i] + (uint64_t{1} << (bits - 1));
  if (all >> bits != 0) ThrowOutOfRange(type);
}

}  // namespace carbonlake::exec
