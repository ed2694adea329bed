// Functions of UTF-8 text. Bytes that are not UTF-8 give some result, and never a bad access.
#pragma once

#include <functional>
#include <string>

#include "core/exec/expr.h"

namespace carbonlake::exec {

// `op` is from kLength to kSplitPart.
ExprPtr MakeTextFunction(Op op, std::vector<ExprPtr> args);

// lower or upper, under a collation.
struct LetterCase {
  bool upper = false;
  std::string name;  // Of the rules.
  // Appends the converted text, on any thread. Null if only ASCII letters change.
  std::function<void(std::string_view, std::string&)> convert;
  bool plain_ascii = true;  // Text that is all ASCII does not need `convert`.
};

ExprPtr MakeChangeCase(const ExprPtr& input, LetterCase letter_case);

}  // namespace carbonlake::exec
