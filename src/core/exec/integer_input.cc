#include "core/exec/integer_input.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/exec/function.h"

namespace carbonlake::exec {
namespace {

constexpr std::string_view kSpaces = " \t\n\v\f\r";

// 16 or more if it is no digit.
int DigitValue(char letter) {
  if (letter >= '0' && letter <= '9') return letter - '0';
  letter |= 0x20;
  return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : 16;
}

int TakeBase(std::string_view& digits) {
  if (digits.size() < 2 || digits[0] != '0') return 10;
  const int letter = digits[1] | 0x20;
  const int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
  if (base != 10) digits.remove_prefix(2);
  return base;
}

class IntegerParser {
 public:
  IntegerParser(TypeId type, bool extended)
      : name_(type == TypeId::kInt16   ? "smallint"
              : type == TypeId::kInt32 ? "integer"
                                       : "bigint"),
        limit_(Int128{1} << (type == TypeId::kInt16   ? 15
                             : type == TypeId::kInt32 ? 31
                                                      : 63)),
        extended_(extended) {}

  int64_t operator()(std::string_view text) const {
    std::string_view digits = text.substr(0, text.find_last_not_of(kSpaces) + 1);
    digits.remove_prefix(std::min(digits.find_first_not_of(kSpaces), digits.size()));
    const bool negative = digits.starts_with('-');
    if (negative || digits.starts_with('+')) digits.remove_prefix(1);
    const int base = extended_ ? TakeBase(digits) : 10;
    if (digits.empty()) ThrowSyntax(text);
    Int128 value = 0;
    for (size_t i = 0; i < digits.size(); ++i) {
      if (extended_ && digits[i] == '_' && (i > 0 || base != 10) && i + 1 < digits.size()) ++i;
      const int digit = DigitValue(digits[i]);
      if (digit >= base) ThrowSyntax(text);
      value = value * base + digit;
      if (value > limit_) ThrowRange(text);
    }
    if (!negative && value == limit_) ThrowRange(text);
    return static_cast<int64_t>(negative ? -value : value);
  }

 private:
  [[noreturn]] void ThrowSyntax(std::string_view text) const {
    throw Error(ErrorCode::kInvalidText,
                Cat("invalid input syntax for type ", name_, ": \"", text, '"'));
  }

  [[noreturn]] void ThrowRange(std::string_view text) const {
    throw Error(ErrorCode::kNumericOutOfRange,
                Cat("value \"", text, "\" is out of range for type ", name_));
  }

  std::string_view name_;
  Int128 limit_;
  bool extended_;
};

}  // namespace

ExprPtr MakeParseInteger(const ExprPtr& text, const Type& type, bool extended) {
  return FinishExpr(
      {.op = Op::kFunction,
       .type = type,
       .args = {text},
       .fallible = true,
       .kernel = ValueKernel<std::string_view, int64_t>(IntegerParser(type.id, extended)),
       .signature = "parse"});
}

}  // namespace carbonlake::exec
