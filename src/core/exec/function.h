// What the builders and kernels of functions share.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/base/vector.h"
#include "core/exec/expr.h"

namespace carbonlake::exec {

// A kernel's operands, result and working memory. The operands are flat and of one size, which may
// exceed kBatchRows. The result may borrow from them, and from the rest of the call.
struct KernelCall {
  std::vector<const Vector*> args;
  Vector out;
  std::array<Vector, 2> scratch;
  std::string bytes;

  const Vector& arg(size_t i) const { return *args[i]; }
  uint32_t size() const { return args[0]->size; }

  // After out.MakeFlat(): makes the result NULL wherever an operand is, and returns out.valid.
  const uint8_t* PropagateNulls();
};

// Sets the result to `function(row)` for each row without a NULL operand.
template <typename To, typename Function>
void MapRows(KernelCall& call, Function function) {
  const uint32_t size = call.size();
  To* __restrict to = call.out.MakeFlat<To>(size);
  if (const uint8_t* valid = call.PropagateNulls()) {
    for (uint32_t i = 0; i < size; ++i) to[i] = valid[i] != 0 ? To(function(i)) : To{};
  } else {
    for (uint32_t i = 0; i < size; ++i) to[i] = function(i);
  }
}

// A kernel that applies `function` to each value of its one operand.
template <typename From, typename To, typename Function>
Kernel ValueKernel(Function function) {
  return [function](KernelCall& call) {
    const From* from = call.arg(0).data<From>();
    MapRows<To>(call, [from, function](uint32_t i) { return function(from[i]); });
  };
}

// Ends a result whose strings lie one after another in call.bytes, and so far have only sizes.
void FinishStrings(KernelCall& call);
// Throws if `size_bytes` is too much for the strings of a call.
void CheckStringsSize(size_t size_bytes);

// As MapRows(), for a `function(row, bytes)` that appends the row's string to `bytes`.
template <typename Function>
void BuildStrings(KernelCall& call, Function function) {
  call.bytes.clear();
  MapRows<std::string_view>(call, [&](uint32_t i) {
    const size_t start = call.bytes.size();
    function(i, call.bytes);
    if (call.bytes.size() >> 26 != 0) CheckStringsSize(call.bytes.size());
    return std::string_view(call.bytes).substr(start);
  });
  FinishStrings(call);
}

// Fills in what follows from the operands.
ExprPtr FinishExpr(Expr expr);

// Throws kUnsupported. Users see `reason` in EXPLAIN.
[[noreturn]] void RefuseExpr(const std::string& reason);

// The value of an integer constant that is not NULL.
std::optional<int64_t> ConstantInteger(const ExprPtr& expr);

}  // namespace carbonlake::exec
