#include "core/exec/function.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/memory.h"

namespace carbonlake::exec {

const uint8_t* KernelCall::PropagateNulls() {
  const uint32_t count = size();
  for (const Vector* operand : args) {
    const uint8_t* earlier = out.valid;
    const uint8_t* flags = operand->valid;
    if (flags == nullptr) continue;
    if (earlier == nullptr) {
      out.valid = flags;
      continue;
    }
    uint8_t* both = out.MakeValid();
    for (uint32_t i = 0; i < count; ++i) both[i] = earlier[i] & flags[i];
  }
  return out.valid;
}

void FinishStrings(KernelCall& call) {
  call.bytes.append(Buffer::kPaddingBytes, '\0');
  auto* strings = call.out.value_buffer.data<std::string_view>();
  const char* next = call.bytes.data();
  for (uint32_t i = 0; i < call.out.size; ++i) {
    strings[i] = {next, strings[i].size()};
    next += strings[i].size();
  }
  call.out.adjacent = true;
}

void CheckStringsSize(size_t size_bytes) {
  if (size_bytes <= std::max(MemoryLimit(), size_t{1} << 26)) return;
  throw Error(ErrorCode::kOutOfMemory, "the strings of one batch exceed carbonlake.memory_limit",
              "", "Raise it, or turn carbonlake.enable_pushdown off.");
}

ExprPtr FinishExpr(Expr expr) {
  expr.size = 1;
  for (const ExprPtr& arg : expr.args) {
    // To serve as a value, a predicate is run for true and again for false.
    expr.size += arg->size * (arg->predicate() && expr.op > Op::kNot ? 2 : 1);
    expr.fallible |= arg->fallible;
    if (arg->column == Expr::kNoColumn || arg->column == expr.column) continue;
    expr.column = expr.column == Expr::kNoColumn ? arg->column : Expr::kManyColumns;
  }
  return std::make_shared<const Expr>(std::move(expr));
}

void RefuseExpr(const std::string& reason) { throw Error(ErrorCode::kUnsupported, reason); }

std::optional<int64_t> ConstantInteger(const ExprPtr& expr) {
  if (expr->op != Op::kConstant || !expr->type.integer() || IsNull(expr->value)) return {};
  return static_cast<int64_t>(std::get<Int128>(expr->value));
}

}  // namespace carbonlake::exec
