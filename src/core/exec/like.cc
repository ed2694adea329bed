#include "core/exec/like.h"

#include "core/base/error.h"

namespace carbonlake::exec {
namespace {

size_t NextCharacter(std::string_view text, size_t at) {
  do {
    ++at;
  } while (at < text.size() && (text[at] & 0xC0) == 0x80);
  return at;
}

}  // namespace

LikePattern::LikePattern(std::string_view pattern) {
  const auto last_is = [this](auto kind) {
    return !tokens_.empty() && tokens_.back().kind == kind;
  };
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '%') {
      if (!last_is(Token::kAnyString)) tokens_.push_back({Token::kAnyString});
    } else if (pattern[i] == '_') {
      tokens_.push_back({Token::kAnyCharacter});
    } else if (pattern[i] == '\\' && ++i == pattern.size()) {
      tokens_.push_back({Token::kBadEscape});
    } else {
      if (!last_is(Token::kLiteral)) tokens_.push_back({Token::kLiteral});
      tokens_.back().literal += pattern[i];
    }
  }
  if (fallible() || tokens_.empty()) return;
  for (const Token& token : tokens_) {
    if (token.literal.size() > longest_literal_.size()) longest_literal_ = token.literal;
  }
  prefix_ = tokens_.front().literal;
  if (!last_is(Token::kAnyString) || longest_literal_.empty()) return;
  only_prefix_ = tokens_.size() == 2;
  only_contains_ = tokens_.size() == 3 && tokens_.front().kind == Token::kAnyString;
}

// After a mismatch only the latest % needs to take more text, so nothing recurses.
bool LikePattern::Matches(std::string_view text) const {
  size_t at = 0;
  size_t next = 0;
  size_t retry_token = 0;  // The token after the latest %, or 0 if there was none.
  size_t retry_at = 0;
  for (;;) {
    if (next == tokens_.size()) {
      if (at == text.size() || (next > 0 && retry_token == next)) return true;
    } else if (const Token& token = tokens_[next++]; token.kind == Token::kAnyString) {
      if (at == text.size()) return next == tokens_.size();
      retry_token = next;
      retry_at = at;
      continue;
    } else if (at == text.size()) {
      return false;
    } else if (token.kind == Token::kBadEscape) {
      throw Error(ErrorCode::kInvalidEscape, "LIKE pattern must not end with escape character");
    } else if (token.kind == Token::kAnyCharacter) {
      at = NextCharacter(text, at);
      continue;
    } else if (next - 1 == retry_token && retry_token != 0) {
      retry_at = text.find(token.literal, at);
      if (retry_at == std::string_view::npos) return false;
      at = retry_at + token.literal.size();
      continue;
    } else if (text.substr(at).starts_with(token.literal)) {
      at += token.literal.size();
      continue;
    }
    if (retry_token == 0) return false;
    at = retry_at = NextCharacter(text, retry_at);
    next = retry_token;
  }
}

}  // namespace carbonlake::exec
