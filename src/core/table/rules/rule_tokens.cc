#include "core/table/rules/rule_tokens.h"

#include "core/base/error.h"
#include "core/table/rules/rule_expr.h"

namespace carbonlake::rules {
namespace {

// Longer ones come before their prefixes.
constexpr std::string_view kSymbols[] = {"<=>", "<=", ">=", "<>", "!=", "==", "::", "=", "<",
                                         ">",   "(",  ")",  ",",  "+",  "-",  "*",  "%"};

bool IsDigit(char letter) { return letter >= '0' && letter <= '9'; }

bool IsWordLetter(char letter) {
  return IsDigit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

std::string_view TakeBytes(std::string_view& text, size_t count) {
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return taken;
}

RuleToken TakeQuoted(std::string_view& text) {
  const char quote = text[0];
  const size_t end = text.find(quote, 1);
  if (end == std::string_view::npos) RefuseTerm("a quote that is not closed");
  const std::string_view inside = TakeBytes(text, end + 1).substr(1, end - 1);
  if (text.starts_with(quote) || inside.find('\\') != std::string_view::npos) {
    RefuseTerm("an escape within quotes");
  }
  return {quote == '`' ? RuleToken::kQuotedName : RuleToken::kString, std::string(inside)};
}

// A number takes any letters that follow it, and is then refused as a whole.
RuleToken TakeWordOrNumber(std::string_view& text) {
  const bool number = IsDigit(text[0]);
  size_t size = 0;
  for (; size < text.size(); ++size) {
    const char letter = text[size];
    const bool signs_exponent =
        (letter == '+' || letter == '-') && (text[size - 1] == 'e' || text[size - 1] == 'E');
    if (!IsWordLetter(letter) && !(number && (letter == '.' || signs_exponent))) break;
  }
  return {number ? RuleToken::kNumber : RuleToken::kWord, LowerAscii(TakeBytes(text, size))};
}

RuleToken TakeToken(std::string_view& text) {
  if (text[0] == '\'' || text[0] == '`') return TakeQuoted(text);
  if (IsWordLetter(text[0])) return TakeWordOrNumber(text);
  if (text.starts_with("--")) RefuseTerm("a comment");
  for (const std::string_view symbol : kSymbols) {
    if (text.starts_with(symbol)) {
      return {RuleToken::kSymbol, std::string(TakeBytes(text, symbol.size()))};
    }
  }
  RefuseTerm(text[0] > ' ' && text[0] <= '~' ? Cat("the character ", text[0])
                                             : "an unusual character outside quotes");
}

}  // namespace

std::vector<RuleToken> Tokenize(std::string_view text) {
  std::vector<RuleToken> tokens;
  for (;;) {
    TakeBytes(text, text.find_first_not_of(" \t\r\n"));
    if (text.empty()) break;
    tokens.push_back(TakeToken(text));
  }
  tokens.emplace_back();
  return tokens;
}

std::string LowerAscii(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace carbonlake::rules
