#include <bit>

#include "core/base/error.h"
#include "core/exec/expr.h"

namespace carbonlake::exec {
namespace {

// With its length, so that no text can pass for other fields.
void AddText(std::string_view text, std::string& out) { out += Cat(text.size(), ':', text); }

void AddValue(const Value& value, std::string& out) {
  if (const auto* integer = std::get_if<Int128>(&value)) {
    out += Cat('i', static_cast<int64_t>(*integer >> 64), '.', static_cast<uint64_t>(*integer));
  } else if (const auto* real = std::get_if<double>(&value)) {
    out += Cat('d', std::bit_cast<uint64_t>(*real));
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    AddText(*text, out);
  }
  out += ',';
}

}  // namespace

std::string Fingerprint(const Expr& expr, const std::function<std::string(int column)>& name) {
  std::string out = Cat(static_cast<int>(expr.op), ' ', expr.type.ToString(), ' ');
  AddText(expr.op == Op::kColumn ? name(expr.column) : expr.signature, out);
  if (expr.op == Op::kConstant) AddValue(expr.value, out);
  if (expr.op == Op::kRange) {
    out += Cat(int{expr.range.low_inclusive}, int{expr.range.high_inclusive});
    AddValue(expr.range.low, out);
    AddValue(expr.range.high, out);
  }
  for (const Value& item : expr.list) AddValue(item, out);
  out += '(';
  for (const ExprPtr& arg : expr.args) out += Fingerprint(*arg, name);
  return out + ')';
}

}  // namespace carbonlake::exec
