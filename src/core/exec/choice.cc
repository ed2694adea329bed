#include "core/exec/choice.h"

#include <algorithm>

#include "core/exec/casts.h"
#include "core/exec/decimal.h"
#include "core/exec/order.h"
#include "core/exec/wide_vector.h"

namespace carbonlake::exec {
namespace {

bool IsNullConstant(const ExprPtr& expr) {
  return expr->op == Op::kConstant && IsNull(expr->value);
}

bool IsResult(Op op, size_t i, size_t count) {
  return op != Op::kCase || i % 2 == 1 || i + 1 == count;
}

// NULLs are ignored, and the first of two equal values wins.
template <typename T>
void PickExtreme(bool greatest, const Vector& a, const Vector& b, Vector* out) {
  const T* left = a.data<T>();
  const T* right = b.data<T>();
  T* results = out->MakeFlat<T>(a.size);
  for (uint32_t i = 0; i < a.size; ++i) {
    const bool beats = greatest ? Less(left[i], right[i]) : Less(right[i], left[i]);
    results[i] = !a.IsValid(i) || (beats && b.IsValid(i)) ? right[i] : left[i];
  }
  if (a.valid == nullptr || b.valid == nullptr) return;
  uint8_t* valid = out->MakeValid();
  for (uint32_t i = 0; i < a.size; ++i) valid[i] = a.valid[i] | b.valid[i];
}

Kernel ExtremeKernel(bool greatest) {
  return [greatest](KernelCall& call) {
    const Kind kind = std::max(call.arg(0).kind, call.arg(1).kind);
    DispatchKind(kind, [&]<typename T>(T) {
      PickExtreme<T>(greatest, WithKind(call.arg(0), kind, &call.scratch[0]),
                     WithKind(call.arg(1), kind, &call.scratch[1]), &call.out);
    });
  };
}

// A numeric keeps the display scale of the operand that is chosen.
ExprPtr ChosenScale(const Expr& choice, const std::vector<ExprPtr>& given) {
  std::vector<ExprPtr> scales;
  for (size_t i = 0; i < given.size(); ++i) {
    const bool last = i + 1 == given.size();
    if (choice.op == Op::kCoalesce && !last) {
      scales.push_back(MakeCall(Op::kNot, {MakeCall(Op::kIsNull, {given[i]})}));
    } else if (choice.kernel != nullptr && !last) {
      scales.push_back(MakeCall(Op::kEqual, {FinishExpr(choice), choice.args[i]}));
    }
    scales.push_back(IsResult(choice.op, i, given.size()) ? DisplayScale(given[i]) : given[i]);
  }
  return MakeChoice(Op::kCase, std::move(scales));
}

}  // namespace

ExprPtr MakeChoice(Op op, std::vector<ExprPtr> args) {
  if (args.size() == 1) return args[0];
  if (op >= Op::kGreatest && args.size() > 2) {
    const auto middle = args.begin() + std::ssize(args) / 2;
    return MakeChoice(
        op, {MakeChoice(op, {args.begin(), middle}), MakeChoice(op, {middle, args.end()})});
  }
  std::optional<Type> type;
  bool scale_varies = false;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!IsResult(op, i, args.size()) || IsNullConstant(args[i])) continue;
    scale_varies |=
        args[i]->display_scale != nullptr || (type && type->scale != args[i]->type.scale);
    type = type ? CommonType(*type, args[i]->type) : args[i]->type;
  }
  Expr choice = {.op = op, .type = type.value_or(args.back()->type), .args = args};
  for (size_t i = 0; i < args.size(); ++i) {
    if (!IsResult(op, i, args.size())) continue;
    choice.args[i] = IsNullConstant(args[i]) ? MakeConstant({}, choice.type)
                                             : WithoutWidening(MakeCast(args[i], choice.type));
  }
  if (op >= Op::kGreatest) choice.kernel = ExtremeKernel(op == Op::kGreatest);
  if (scale_varies) choice.display_scale = ChosenScale(choice, args);
  return FinishExpr(std::move(choice));
}

}  // namespace carbonlake::exec
