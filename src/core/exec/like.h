#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace carbonlake::exec {

// A LIKE pattern over UTF-8, with backslash as the escape. Immutable.
class LikePattern {
 public:
  explicit LikePattern(std::string_view pattern);

  bool Matches(std::string_view text) const;

  // What every match starts with, and the longest string that every match contains.
  const std::string& prefix() const { return prefix_; }
  const std::string& longest_literal() const { return longest_literal_; }

  // Whether starting with prefix(), or containing longest_literal(), is all that a match takes.
  bool only_prefix() const { return only_prefix_; }
  bool only_contains() const { return only_contains_; }

  // The pattern ends in a lone backslash. As in PostgreSQL, Matches() fails if it gets that far.
  bool fallible() const { return !tokens_.empty() && tokens_.back().kind == Token::kBadEscape; }

 private:
  struct Token {
    enum { kLiteral, kAnyCharacter, kAnyString, kBadEscape } kind;
    std::string literal;
  };

  std::vector<Token> tokens_;
  std::string prefix_;
  std::string longest_literal_;
  bool only_prefix_ = false;
  bool only_contains_ = false;
};

}  // namespace carbonlake::exec
