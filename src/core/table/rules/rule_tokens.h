// Splits the Spark SQL of a constraint into tokens.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace carbonlake::rules {

struct RuleToken {
  enum Kind { kEnd, kWord, kQuotedName, kNumber, kString, kSymbol };

  Kind kind = kEnd;
  std::string text;  // Without quotes. A word is in lower case.
};

// The last token is kEnd. Throws kUnsupported for whatever engines or their settings read in
// different ways: double quotes, backslashes, doubled quotes, comments and suffixes of numbers.
std::vector<RuleToken> Tokenize(std::string_view text);

std::string LowerAscii(std::string_view text);

}  // namespace carbonlake::rules
